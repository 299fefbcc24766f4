"""Temporary folders that the next run clears away if their own run is killed."""

import fcntl
import os
import re
import shutil
import socket
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from mr_canopy.storage import Storage, join
from mr_canopy.storage.interface import is_running

_PREFIX, _CLAIM = "mr_canopy-", "claim"


class LocalFolder:
    """It lasts until it is closed or collected, or Python exits.

    Its process holds a lock on a file in it. So a folder whose lock is free has been abandoned.
    """

    def __init__(self, parent: str | None) -> None:
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent)).absolute()
        resources = ExitStack()
        resources.callback(_remove_own, self.path, os.getpid())
        self.close = weakref.finalize(self, resources.close)
        claim = resources.enter_context((self.path / "draft").open("wb"))
        fcntl.flock(claim, fcntl.LOCK_EX)
        (self.path / "draft").rename(self.path / _CLAIM)
        for other in self.path.parent.glob(f"{_PREFIX}????????"):
            _remove_if_abandoned(other)


_homes = weakref.WeakValueDictionary[tuple[int, str], LocalFolder]()  # by process and parent


class HeldFolder:
    """For a result with no output folder. It lasts as long as this object.

    A process may hold thousands, so they share one `LocalFolder`, and its one open file.
    """

    def __init__(self, parent: str | None) -> None:
        key = os.getpid(), parent or tempfile.gettempdir()
        home = _homes.get(key)
        if home is None or not home.path.is_dir():  # the system may clear old temporary files
            home = _homes[key] = LocalFolder(parent)
        self.path = tempfile.mkdtemp(prefix="result-", dir=home.path)
        weakref.finalize(self, _remove_own, self.path, os.getpid(), home)


def _remove_own(folder: str | Path, owner: int, *kept_until_then: object) -> None:
    """Inner folders go first, so that the claim is still there if this is cut short."""
    if os.getpid() == owner:  # a fork may collect its copy of the object
        with suppress(FileNotFoundError):  # the lock is free, so another run may be clearing it
            for path in [*Path(folder).glob("*/"), folder]:
                shutil.rmtree(path, ignore_errors=True)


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
