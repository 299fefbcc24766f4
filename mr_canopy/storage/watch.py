"""Notices if files on this machine are replaced while they are in use.

A reader takes no lock, so it could read half of an old result or input and half of a new one. Files
on other file systems are not watched, since each look at them is slow.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from mr_canopy.errors import input_changed
from mr_canopy.storage.interface import is_remote, normalised


class Watch:
    """As a context it checks on the way out, since a change is the true cause of any error too."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._stamps = {path: _stamp(path) for path in paths if not is_remote(path)}

    @classmethod
    def of_parts(cls, *folders: str | None) -> "Watch":
        """The part files in and below these folders."""
        local = [normalised(folder) for folder in folders if folder and not is_remote(folder)]
        parts = (part for folder in local for part in Path(folder).absolute().rglob("part-*"))
        return cls(map(str, parts))

    def changed(self) -> str | None:
        """One of the files that is not as it was, if there is any."""
        stamps = self._stamps.items()
        return next((path for path, stamp in stamps if not stamp or stamp != _stamp(path)), None)

    def check(self) -> None:
        if path := self.changed():
            raise input_changed(f"{path} was rewritten or removed") from None

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None or issubclass(kind, Exception):
            self.check()


def _stamp(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
