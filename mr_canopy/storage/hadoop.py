"""HDFS, and whatever else `hadoop fs` reaches. Each call starts a JVM, so they take lists."""

import io
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

from mr_canopy.errors import UsageError
from mr_canopy.storage.interface import HEAD_BYTES, Entry, Storage, StorageError, is_hidden

_GLOB_MARKS = re.compile(r"[\\*?\[\]{}]")
_LISTING = re.compile(r"([-d])\S+ +\S+ +.*? (\d+) \d{4}-\d\d-\d\d \d\d:\d\d (.+)")
_ROOT = re.compile(r"^[^/]+//[^/]*")
_HOMES = ("HADOOP_HOME", "HADOOP_COMMON_HOME", "HADOOP_PREFIX")
_PATHS_AT_ONCE = 500
_SMALL_FILE_BYTES = 4 << 20


def escaped(path: str) -> str:
    """Hadoop takes every path that it reads as a glob."""
    return _GLOB_MARKS.sub(r"\\\g<0>", path)


def java_environment() -> dict[str, str]:
    """Outside a UTF-8 locale, Java turns every non-ASCII character of a path into `?`."""
    return {**os.environ, "LC_ALL": "C.UTF-8"}


class HadoopStorage(Storage):
    def __init__(self, command: str | Sequence[str] | None = None) -> None:
        self._configured = shlex.split(command) if isinstance(command, str) else command

    @cached_property
    def command(self) -> list[str]:
        if self._configured:
            return list(self._configured)
        homes = [os.path.join(os.environ[name], "bin") for name in _HOMES if name in os.environ]
        found = shutil.which("hadoop", path=os.pathsep.join([*homes, *os.get_exec_path()]))
        if found is None:
            raise UsageError("there is no `hadoop` command; put it on the PATH or set HADOOP_HOME")
        return [found]

    def files(self, path: str) -> list[Entry] | None:
        listing, exists = self._list(path, "-R", escaped(path))
        return [entry for entry in listing if entry.kind == "file"] if exists else None

    def glob(self, pattern: str) -> list[Entry]:
        depth = pattern.count("/")
        return [
            entry
            for entry in self._list(pattern, "-R", pattern)[0]
            if entry.kind == "file" and not is_hidden(entry.path.split("/", depth)[-1])
        ]

    def children(self, folders: Sequence[str]) -> list[Entry]:
        listing = self._list(folders[0], *map(escaped, folders))[0] if folders else []
        return [entry for entry in listing if entry.path.rpartition("/")[0] in folders]

    def heads(self, files: Sequence[Entry]) -> list[bytes]:
        small = [file for file in files if file.size <= _SMALL_FILE_BYTES]
        paths = [escaped(file.path) for file in small]
        joined = io.BytesIO(self._run("-cat", *paths) if small else b"")
        found = {file: joined.read(file.size)[:HEAD_BYTES] for file in small}
        large = [file for file in files if file not in found]
        found |= zip(large, super().heads(large), strict=True)
        return [found[file] for file in files]

    def open(self, path: str) -> AbstractContextManager[IO[bytes]]:
        return self._cat(escaped(path))

    def lines_of(self, folder: str, pattern: str) -> Iterator[bytes]:
        with suppress(FileNotFoundError), self._cat(f"{escaped(folder)}/{pattern}") as file:
            yield from file

    @contextmanager
    def _cat(self, pattern: str) -> Iterator[IO[bytes]]:
        command, env = [*self.command, "fs", "-cat", pattern], java_environment()
        with (
            tempfile.TemporaryFile() as complaints,
            subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=complaints, env=env
            ) as process,
        ):
            assert process.stdout is not None
            try:
                yield process.stdout
            finally:
                if process.stdout.read(1):
                    process.terminate()
                elif process.wait():
                    complaints.seek(0)
                    raise _failure(complaints.read())

    def fetch(self, paths: Sequence[str], folder: Path) -> list[Path]:
        batches: list[dict[str, str]] = []  # each of files with different names
        copies = []
        for path in paths:
            name = path.rpartition("/")[2]
            if not batches or name in batches[-1] or len(batches[-1]) == _PATHS_AT_ONCE:
                batches.append({})
            batches[-1][name] = path
            copies.append(folder / str(len(batches) - 1) / name)
        for number, batch in enumerate(batches):
            (folder / str(number)).mkdir(parents=True)
            self._run("-get", *map(escaped, batch.values()), quote(str(folder / str(number))))
        return copies

    def write(self, path: str, content: bytes) -> None:
        self._run("-put", "-", path, input=content)

    def put(self, source: Path, path: str) -> None:
        with source.open("rb") as file:  # only from standard input does it create the folder
            self._run("-put", "-f", "-", path, stdin=file)

    def make_folder(self, folder: str) -> None:
        self._run("-mkdir", "-p", folder)

    def upload(self, source: Path, folder: str) -> None:
        self._run("-put", "-f", quote(str(source)), escaped(folder))

    def remove(self, paths: Sequence[str]) -> None:
        if paths:
            self._run("-rm", "-r", "-f", "-skipTrash", *map(escaped, paths))

    def promote(self, paths: Sequence[str], folder: str) -> None:
        if not folder.startswith(("hdfs:", "viewfs:")):
            self.copy(paths, folder)
        elif paths:
            self._run("-mv", *map(escaped, paths), escaped(folder))

    def copy(self, paths: Sequence[str], folder: str) -> None:
        if paths:
            self._run("-cp", "-f", *map(escaped, paths), escaped(folder))

    def remove_if_empty(self, folder: str) -> None:
        with suppress(FileNotFoundError):
            self._run("-rmdir", "--ignore-fail-on-non-empty", escaped(folder))

    def resolved(self, path: str) -> str:
        # With or without its host, a path may name the same file. It is safer to assume so.
        place = os.path.normpath(_ROOT.sub("", path))
        return f"hdfs://{place}" if path.startswith("hdfs:") else path

    def check_writable(self, folder: str) -> None:
        if found := _GLOB_MARKS.search(folder):
            raise UsageError(
                f"`hadoop fs` cannot create a folder with {found[0]} in its name: {folder}"
            )

    def _list(self, path: str, *arguments: str) -> tuple[list[Entry], bool]:
        """What there is, and whether all the paths exist."""
        done = self._attempt("-ls", *arguments)
        if done.returncode and not isinstance(error := _failure(done.stderr), FileNotFoundError):
            raise error
        root = _ROOT.match(path)
        assert root is not None
        lines = done.stdout.decode().split("\n")
        # Hadoop spells the start of a path its own way, and callers expect theirs.
        return [
            Entry(root[0] + _ROOT.sub("", place), int(size), "file" if kind == "-" else "folder")
            for kind, size, place in (row.groups() for row in map(_LISTING.fullmatch, lines) if row)
        ], not done.returncode

    def _run(self, *arguments: str, **given: Any) -> bytes:
        done = self._attempt(*arguments, **given)
        if done.returncode:
            raise _failure(done.stderr)
        return done.stdout

    def _attempt(self, *arguments: str, **given: Any) -> subprocess.CompletedProcess[bytes]:
        command, given = [*self.command, "fs", *arguments], given or {"input": b""}
        return subprocess.run(command, capture_output=True, env=java_environment(), **given)


def _failure(stderr: bytes) -> Exception:
    lines = stderr.decode(errors="replace").splitlines()
    own = [line for line in lines if re.match(r"-?\w+: ", line) and not line.startswith("WARN")]
    message = (own or lines or ["it gave no reason"])[0]
    if message.endswith("No such file or directory"):
        return FileNotFoundError(message)
    if message.endswith("File exists"):
        return FileExistsError(message)
    return StorageError(f"hadoop fs failed: {message}")
