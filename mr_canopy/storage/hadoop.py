"""HDFS, and whatever else `hadoop fs` reaches. Each call starts a JVM, so they take lists."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

from mr_canopy.errors import UsageError
from mr_canopy.storage.interface import HEAD_BYTES, Entry, Sized, Storage, StorageError, is_hidden

_GLOB_MARKS = re.compile(r"[\\*?\[\]{}]")
_LISTING = re.compile(r"([-d])\S+ +\S+ +.*? (\d+) \d{4}-\d\d-\d\d \d\d:\d\d (.+)")
# With permissions on, HDFS words it the second way for a path below a file.
_ABSENT = re.compile("No such file or directory|is not a directory")
_ROOT = re.compile(r"^[^/]+//[^/]*")
_HOMES = ("HADOOP_HOME", "HADOOP_COMMON_HOME", "HADOOP_PREFIX")
_ARGUMENT_BYTES = 100_000
_SMALL_FILE_BYTES = 4 << 20


def escaped(path: str) -> str:
    """Hadoop takes every path that it reads as a glob."""
    return _GLOB_MARKS.sub(r"\\\g<0>", path)


def file_system_of(path: str) -> str:
    root = _ROOT.match(path)
    return root[0] if root else ""


def java_environment(base: Mapping[str, str] = os.environ) -> dict[str, str]:
    # Outside a UTF-8 locale, Java turns every non-ASCII character of a path into `?`. And a client
    # ends long before the optimising compiler would repay its work.
    options = f"-XX:TieredStopAtLevel=1 {base.get('HADOOP_CLIENT_OPTS', '')}"
    return {**base, "LC_ALL": "C.UTF-8", "HADOOP_CLIENT_OPTS": options.strip()}


class HadoopStorage(Storage):
    def __init__(self, command: str | Sequence[str] | None, jobconf: Mapping[str, Any]) -> None:
        self._configured = shlex.split(command) if isinstance(command, str) else command
        self._settings = [f"-D{key}={value}" for key, value in jobconf.items() if value is not None]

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
        return [entry for entry in listing if entry.folder in folders]

    def heads(self, files: Sequence[Entry]) -> list[bytes]:
        small = [file for file in files if file.size <= _SMALL_FILE_BYTES]
        large = [file for file in files if file.size > _SMALL_FILE_BYTES]
        with tempfile.TemporaryDirectory() as folder:
            copies = self.fetch(small, Path(folder))
            starts = [copy.read_bytes()[:HEAD_BYTES] for copy in copies] + super().heads(large)
        return list(map(dict(zip(small + large, starts, strict=True)).__getitem__, files))

    def open(self, path: str) -> AbstractContextManager[IO[bytes]]:
        return self._cat([escaped(path)])

    def lines_of(self, folder: str, pattern: str) -> Iterator[bytes]:
        with suppress(FileNotFoundError), self._cat([f"{escaped(folder)}/{pattern}"]) as file:
            yield from file

    def fetch(self, files: Sequence[Sized], folder: Path) -> list[Path]:
        """As one stream, since `-get` could not take two files of one name."""
        folder.mkdir(parents=True, exist_ok=True)
        copies = [folder / f"{at}{Path(file.path).suffix}" for at, file in enumerate(files)]
        for batch in _batches([file.path for file in files]):
            with self._cat([escaped(file.path) for file in files[batch]]) as stream:
                missing = sum(map(_copy, [stream] * len(files), files[batch], copies[batch]))
                if missing or stream.read(1):
                    raise StorageError(
                        f"{files[batch][0].path} or a file beside it has changed size"
                    )
        return copies

    def write(self, path: str, content: bytes) -> None:
        self._run("-put", "-", path, input=content)

    def put(self, source: Path, path: str) -> None:
        if source.is_file():
            with source.open("rb") as file:  # only from standard input does it create the folder
                self._run("-put", "-f", "-", path, stdin=file)
            return
        try:
            self._run("-put", quote(str(source)), path)
        except FileNotFoundError:
            self._run("-mkdir", "-p", path.rpartition("/")[0])
            self._run("-put", quote(str(source)), path)

    def upload(self, sources: Sequence[Path], folder: str) -> None:
        self._run("-put", "-f", *(quote(str(source)) for source in sources), escaped(folder))

    def remove(self, paths: Sequence[str]) -> None:
        for batch in _batches(paths):
            self._run("-rm", "-r", "-f", "-skipTrash", *map(escaped, paths[batch]))

    def promote(self, paths: Sequence[str], folder: str) -> None:
        for batch in _batches(paths):
            self._run("-mv", *map(escaped, paths[batch]), escaped(folder))

    def moves_at_once(self, folder: str) -> bool:
        return folder.startswith(("hdfs:", "viewfs:", "webhdfs:"))

    def resolved(self, path: str) -> str:
        # With or without its host, a path may name the same file. It is safer to assume so.
        place = os.path.normpath(_ROOT.sub("", path))
        return f"hdfs://{place}" if path.startswith(("hdfs:", "webhdfs:")) else path

    def check_writable(self, folder: str) -> None:
        if found := _GLOB_MARKS.search(folder):
            raise UsageError(
                f"`hadoop fs` cannot create a folder with {found[0]} in its name: {folder}"
            )

    def _list(self, path: str, *arguments: str) -> tuple[list[Entry], bool]:
        """What there is, and whether all the paths exist."""
        done = self._attempt("-ls", *arguments)
        error = _failure("-ls", done.stderr)
        if done.returncode and not isinstance(error, FileNotFoundError):
            raise error
        lines, root = done.stdout.decode().split("\n"), file_system_of(path)
        # Hadoop spells the start of a path its own way, and callers expect theirs.
        return [
            Entry(root + _ROOT.sub("", place), int(size), "file" if kind == "-" else "folder")
            for kind, size, place in (row.groups() for row in map(_LISTING.fullmatch, lines) if row)
        ], not done.returncode

    @contextmanager
    def _cat(self, patterns: Sequence[str]) -> Iterator[IO[bytes]]:
        command, env = [*self.command, "fs", *self._settings, "-cat", *patterns], java_environment()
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
                    raise _failure("-cat", complaints.read())

    def _run(self, verb: str, *arguments: str, **given: Any) -> None:
        done = self._attempt(verb, *arguments, **given)
        if done.returncode:
            raise _failure(verb, done.stderr)

    def _attempt(self, *arguments: str, **given: Any) -> subprocess.CompletedProcess[bytes]:
        command, given = [*self.command, "fs", *self._settings, *arguments], given or {"input": b""}
        return subprocess.run(command, capture_output=True, env=java_environment(), **given)


def _batches(paths: Sequence[str]) -> Iterator[slice]:
    """As many as are sure to fit on a command line."""
    size = _ARGUMENT_BYTES // max(map(len, paths), default=1) + 1
    return (slice(start, start + size) for start in range(0, len(paths), size))


def _copy(stream: IO[bytes], file: Sized, target: Path) -> int:
    """Gives the number of bytes that the stream fell short by."""
    left = file.size
    with target.open("wb") as copy:
        while left and (piece := stream.read(min(left, 1 << 20))):
            left -= copy.write(piece)
    return left


def _failure(verb: str, stderr: bytes) -> Exception:
    """The shell starts its own complaints with the verb. The rest is the noise of libraries."""
    lines = stderr.decode(errors="replace").splitlines()
    own = [line for line in lines if line.removeprefix("-").startswith(f"{verb[1:]}: ")]
    own = own or [line for line in lines if re.search("Exception|Error|ERROR", line)] or lines[-1:]
    serious = [line for line in own if not _ABSENT.search(line)]
    if own and not serious:
        return FileNotFoundError(own[0])
    if serious and serious[0].endswith("File exists"):
        return FileExistsError(serious[0])
    return StorageError(f"hadoop fs failed: {serious[0] if serious else 'it gave no reason'}")
