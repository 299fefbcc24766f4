"""A distance function of the user's own."""

from typing import Any

import numpy as np

from mr_canopy.core.measures.measure import Measure
from mr_canopy.core.points import (
    Floats,
    Points,
    from_rows,
    is_sparse,
)
from mr_canopy.core.user_code import UserFunction
from mr_canopy.errors import UsageError

_MOST_DIMENSIONS = 10_000_000


class Custom(Measure):
    """A user's function of two points, named as `module:name`.

    It gets two one-dimensional numpy arrays, dense even when the input is sparse.
    """

    order = None
    treats_columns_alike = False
    _is_trusted = True

    def __init__(self, reference: str) -> None:
        self.reference = reference
        self._function = UserFunction("measure", reference, self._is_trusted)

    def user_code(self) -> list[str]:
        self._function.check()
        return [self.reference]

    @property
    def name(self) -> str:
        return self.reference

    def check_dimensions(self, dimensions: int) -> None:
        if dimensions > _MOST_DIMENSIONS:
            raise UsageError(
                f"your own measure gets dense points, so it takes at most "
                f"{_MOST_DIMENSIONS:,} dimensions, not {dimensions:,}"
            )

    def between(self, a: Points, b: Points) -> Floats:
        pairs = ((self._row(a, row), self._row(b, row)) for row in range(a.shape[0]))
        distances = np.array([self._function.says(float, *pair) for pair in pairs])
        wrong = distances[~(np.isfinite(distances) & (distances >= 0))]
        if wrong.size:
            raise UsageError(
                f"the measure {self.reference} returned {wrong[0]}; "
                "a distance must be finite and not negative"
            )
        return distances

    @staticmethod
    def _row(points: Points, row: int) -> Floats:
        if not is_sparse(points):
            return points[row]
        entries = slice(*points.indptr[row : row + 2])
        values = points.data[entries]
        alone = from_rows(values, points.indices[entries], [0, len(values)], points.shape[1])
        return alone.toarray()[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.reference,)  # a copy loads the function again by its name


class Untrusted(Custom):
    """A user's measure that only a stored result names. Data must not choose what code runs."""

    _is_trusted = False
