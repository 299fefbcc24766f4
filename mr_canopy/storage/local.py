"""This machine's files."""

import fcntl
import glob
import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from mr_canopy.errors import CanopyError, UsageError
from mr_canopy.storage.interface import Entry, Sized, Storage, is_hidden, join


class LocalStorage(Storage):
    def files(self, path: str) -> list[Entry] | None:
        if not os.path.lexists(path):
            return None
        return list(_walk(path, ()))

    def glob(self, pattern: str) -> list[Entry]:
        matches = glob.glob(pattern, recursive=True)
        visible = (match for match in matches if not is_hidden(os.path.basename(match)))
        entries = (entry for match in visible for entry in _walk(match, ()))
        return [entry for entry in entries if not is_hidden(entry.name)]

    def children(self, folders: Sequence[str]) -> list[Entry]:
        paths = (
            join(folder, name)
            for folder in filter(os.path.isdir, folders)
            for name in os.listdir(folder)
        )
        return [entry for entry in map(_entry, paths) if entry]

    def open(self, path: str) -> IO[bytes]:
        return open(path, "rb")

    def fetch(self, files: Sequence[Sized], folder: Path) -> list[Path]:
        return [Path(file.path) for file in files]

    def write(self, path: str, content: bytes) -> None:
        draft = Path(path + ".draft")
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.unlink(missing_ok=True)
        with draft.open("xb") as file:
            file.write(content)
        draft.replace(path)

    def put(self, source: Path, path: str) -> None:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        (shutil.move if source.is_file() else shutil.copytree)(source, path)

    def remove(self, paths: Sequence[str]) -> None:
        for path in map(Path, paths):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)

    def promote(self, paths: Sequence[str], folder: str) -> None:
        for path in map(Path, paths):
            path.rename(Path(folder, path.name))

    def moves_at_once(self, folder: str) -> bool:
        return True

    @contextmanager
    def replacement(self, path: str, scratch: Path) -> Iterator[Path]:
        target = Path(path)
        if target.exists() and not target.is_file():  # such as /dev/stdout
            yield target
            return
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{os.getpid()}-{target.name}")
        try:
            yield draft
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    def resolved(self, path: str) -> str:
        return os.path.realpath(path)

    def check_writable(self, folder: str) -> None:
        if os.path.lexists(folder) and not os.path.isdir(folder):
            raise UsageError(f"the output {folder} is not a folder")

    @contextmanager
    def lock(self, folder: str, marker: str) -> Iterator[None]:
        """Locks the folder itself, so the lock cannot outlive its process."""
        is_new = not os.path.isdir(folder)
        os.makedirs(folder, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            raise CanopyError(f"another run is writing to {folder}") from None
        try:
            yield
        finally:
            if is_new:
                with suppress(OSError):
                    os.rmdir(folder)  # succeeds only if the run left nothing
            os.close(descriptor)


def _entry(path: str) -> Entry | None:
    try:
        status = os.lstat(path)
    except FileNotFoundError:  # since its folder was listed
        return None
    if stat.S_ISDIR(status.st_mode):
        return Entry(path, 0, "folder")
    return Entry(path, status.st_size, "file" if stat.S_ISREG(status.st_mode) else "other")


def _walk(path: str, ancestors: tuple[int, ...]) -> Iterator[Entry]:
    status = os.stat(path)
    if not stat.S_ISDIR(status.st_mode):
        yield Entry(path, status.st_size)
    elif status.st_ino not in ancestors:  # a link may lead back up
        for name in os.listdir(path):
            if is_hidden(name):  # it may be large, or another run's and vanish, so stay out
                yield Entry(os.path.join(path, name), 0, "other")
            else:
                yield from _walk(os.path.join(path, name), (*ancestors, status.st_ino))
