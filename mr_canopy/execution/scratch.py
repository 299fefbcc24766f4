"""Temporary folders that the next run clears away if their own run is killed."""

import fcntl
import os
import re
import shutil
import socket
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mr_canopy.storage import Storage, join
from mr_canopy.storage.interface import is_running

_PREFIX, _CLAIM = "mr_canopy-", "claim"


@contextmanager
def local_folder(parent: str | None) -> Iterator[Path]:
    """A run holds a lock on a file in its folder, and the lock ends when the run does."""
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent)).absolute()
    try:
        with (folder / "draft").open("wb") as claim:
            fcntl.flock(claim, fcntl.LOCK_EX)
            (folder / "draft").rename(folder / _CLAIM)
            for other in folder.parent.glob(f"{_PREFIX}????????"):
                _remove_if_abandoned(other)
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


class HeldFolder:
    """A folder that lasts as long as this object, or else until Python exits."""

    def __init__(self, parent: str | None) -> None:
        self.path = tempfile.mkdtemp(prefix=f"{_PREFIX}result-", dir=parent)
        weakref.finalize(self, _remove_own, self.path, os.getpid())


def _remove_own(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # a fork may collect its copy of the object
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def remote_folder(storage: Storage, parent: str) -> Iterator[str]:
    """There are no such locks there, so the name of the folder says whose it is."""
    start = _PREFIX + re.sub(r"[^\w.]", "_", socket.gethostname())
    folder = join(parent, f"{start}-{os.getpid()}-{os.urandom(6).hex()}")
    try:
        yield folder
    finally:
        others = (
            re.fullmatch(rf"{re.escape(start)}-(\d+)-\w{{12}}", name)
            for name in storage.names(parent)
        )
        abandoned = [
            join(parent, other[0]) for other in others if other and not is_running(other[1])
        ]
        storage.remove([folder, *abandoned])


def _remove_if_abandoned(folder: Path) -> None:
    with suppress(OSError):
        if folder.lstat().st_uid == os.getuid():
            with (folder / _CLAIM).open("r+b") as claim:
                fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(folder)  # which refuses a link
