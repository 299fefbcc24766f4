"""A function of the user's, named as `module:name`. Data must never choose what code runs."""

import pkgutil
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

from mr_canopy.errors import UsageError

Answer = TypeVar("Answer")


class UserFunction:
    """A function that is not `trusted` was named only by a file, and is never loaded."""

    def __init__(self, role: str, reference: str, trusted: bool = True) -> None:
        self.role, self.reference, self._trusted = role, reference, trusted

    def check(self) -> None:
        if not callable(self._function):
            raise UsageError(f"{self} is not a function")

    def says(self, kind: Callable[[Any], Answer], *arguments: Any) -> Answer:
        """Call the function, and turn its answer into a `kind`."""
        function = self._function
        try:
            return kind(function(*arguments))
        except Exception as error:
            raise UsageError(f"{self} failed: {error!r}") from error

    @cached_property
    def _function(self) -> Any:
        if not self._trusted:
            raise UsageError(f"{self} was named only by a file, so it is not loaded")
        try:
            found = pkgutil.resolve_name(self.reference)
        except (ImportError, AttributeError, ValueError) as error:
            raise UsageError(f"cannot load {self}: {error}; is its module on PYTHONPATH?") from None
        return found() if isinstance(found, type) else found

    def __str__(self) -> str:
        return f"the {self.role} {self.reference}"
