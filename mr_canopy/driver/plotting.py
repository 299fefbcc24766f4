"""What the commands with `--plot` share. matplotlib is imported only when it is wanted."""

from pathlib import Path
from types import ModuleType
from typing import Any

from mr_canopy.driver.options import PathLike
from mr_canopy.driver.session import Session
from mr_canopy.errors import UsageError

_KINDS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def prepare(path: PathLike) -> ModuleType:
    """The module that draws. Called before the work, so that a mistake costs nothing."""
    if Path(path).suffix.lower() not in _KINDS:
        raise UsageError(f"--plot takes a file name that ends in {', '.join(_KINDS)}")
    try:
        from mr_canopy.formats.results import pictures
    except ModuleNotFoundError as error:
        raise UsageError(f"--plot needs {error.name}: pip install matplotlib") from None
    return pictures


def save(session: Session, figure: Any, path: PathLike) -> None:
    with session.store.single_file(path) as draft:
        figure.savefig(draft, dpi=130)
