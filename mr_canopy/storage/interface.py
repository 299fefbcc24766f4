"""What every storage can do. Paths are literal, except those given to `glob`."""

import io
import os
import re
import socket
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO, Literal, NamedTuple, Protocol

from mr_canopy.errors import CanopyError
from mr_canopy.storage.seeking import Rewindable

HEAD_BYTES = 4096
CALLS_AT_ONCE = 4
_URI = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*://")


class StorageError(CanopyError):
    """A remote file system refused or failed."""


class Entry(NamedTuple):
    path: str
    size: int
    kind: Literal["file", "folder", "other"] = "file"  # a link is of another kind

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def folder(self) -> str:
        return self.path.rpartition("/")[0]


class Sized(Protocol):
    @property
    def path(self) -> str: ...
    @property
    def size(self) -> int: ...


def is_remote(path: str) -> bool:
    return _URI.match(path) is not None


def join(folder: str, *names: str) -> str:
    return "/".join([folder.removesuffix("/"), *names])


def normalised(path: str | os.PathLike[str]) -> str:
    """`file://` paths become plain, and a remote one loses doubled and final slashes."""
    path = re.sub(r"^file:(//)?(?=/)", "", os.fspath(path))
    path = re.sub(r"^hdfs:/(?!/)", "hdfs:///", path)
    if scheme := _URI.match(path):
        return scheme[0] + re.sub(r"/(\.?/)+", "/", path[scheme.end() :]).removesuffix("/")
    return path


def is_hidden(relative_path: str) -> bool:
    """Markers such as `_SUCCESS`, checksums, and folders of work in progress."""
    return any(part.startswith(("_", ".")) for part in relative_path.split("/"))


def visible(entries: list[Entry] | None, path: str) -> list[Entry] | None:
    return entries and sorted(
        entry for entry in entries if not is_hidden(entry.path[len(path) :].lstrip("/"))
    )


class Storage:
    def files(self, path: str) -> list[Entry] | None:
        """The file at `path`, or all those below it, or None if nothing is there."""
        raise NotImplementedError

    def glob(self, pattern: str) -> list[Entry]:
        """The visible files at or below the paths that match."""
        raise NotImplementedError

    def children(self, folders: Sequence[str]) -> list[Entry]:
        """What is directly in these folders, hidden or not. An absent one holds nothing."""
        raise NotImplementedError

    def open(self, path: str) -> AbstractContextManager[IO[bytes]]:
        """A stream, which need not be seekable and may be left unfinished."""
        raise NotImplementedError

    def fetch(self, files: Sequence[Sized], folder: Path) -> list[Path]:
        """Local copies of these files, made in `folder` if copies are needed."""
        raise NotImplementedError

    def write(self, path: str, content: bytes) -> None:
        """Create a small file, and its folder, all at once or not at all."""
        raise NotImplementedError

    def put(self, source: Path, path: str) -> None:
        """Give a local file or tree this path, whose folder need not exist. It may be used up."""
        raise NotImplementedError

    def upload(self, sources: Sequence[Path], folder: str) -> None:
        """Copy local files or trees, in order, into a folder that exists, beside what is there."""
        for source in sources:
            self.put(source, join(folder, source.name))

    def remove(self, paths: Sequence[str]) -> None:
        """Remove these files or trees, in order, if they exist."""
        raise NotImplementedError

    def promote(self, paths: Sequence[str], folder: str) -> None:
        """Move or copy these into `folder`, which has nothing of their names."""
        raise NotImplementedError

    def moves_at_once(self, folder: str) -> bool:
        """Whether `promote` can never leave a folder half moved."""
        return False

    @contextmanager
    def open_seekable(self, path: str) -> Iterator[IO[bytes]]:
        with self.open(path) as stream, tempfile.TemporaryFile() as kept:
            yield stream if stream.seekable() else io.BufferedReader(Rewindable(stream, kept))

    def visible_files(self, path: str) -> list[Entry] | None:
        """The file at `path`, or those below it but for markers and hidden ones."""
        return visible(self.files(path), path)

    def names(self, folder: str) -> list[str]:
        return [entry.name for entry in self.children([folder])]

    def heads(self, files: Sequence[Entry]) -> list[bytes]:
        """The first `HEAD_BYTES` of each."""

        def head(entry: Entry) -> bytes:
            with self.open(entry.path) as file:
                return file.read(HEAD_BYTES)

        with ThreadPoolExecutor(CALLS_AT_ONCE) as pool:
            return list(pool.map(head, files))

    def read(self, path: str) -> bytes:
        with self.open(path) as file:
            return file.read()

    def lines_of(self, folder: str, pattern: str) -> Iterator[bytes]:
        """The lines of those files in a folder whose names match a glob."""
        for entry in self.children([folder]):
            if fnmatchcase(entry.name, pattern):
                with self.open(entry.path) as file:
                    yield from file

    @contextmanager
    def replacement(self, path: str, scratch: Path) -> Iterator[Path]:
        """A local draft, which takes the place of the file `path` if the block succeeds."""
        draft = scratch / path.rpartition("/")[2]
        yield draft
        self.put(draft, path)

    def resolved(self, path: str) -> str:
        """A spelling that any two names of one file share."""
        return path

    def check_writable(self, folder: str) -> None:
        """Refuse an output folder that cannot work."""

    @contextmanager
    def lock(self, folder: str, marker: str) -> Iterator[None]:
        """Keep other runs out of `folder`, until the caller removes the file `marker`."""
        host = socket.gethostname()
        claim = f"{os.getpid()} {host}".encode()
        try:
            self.write(marker, claim)
        except FileExistsError:
            process, _, place = self.read(marker).decode().partition(" ")
            if place != host or is_running(process):
                raise CanopyError(
                    f"another run (process {process} on {place}) is writing to {folder}; "
                    f"if it has died, remove {marker}"
                ) from None
            self.remove([marker])
            self.write(marker, claim)
        yield


def is_running(process: str) -> bool:
    try:
        os.kill(int(process), 0)
    except (ProcessLookupError, ValueError, OverflowError):
        return False
    except PermissionError:
        pass
    return True
