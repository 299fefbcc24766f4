"""From the paths that a user gives to the files that they stand for."""

import os
import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO

from mr_canopy.errors import UsageError
from mr_canopy.formats.splits import InputFile
from mr_canopy.runners.engine import Engine
from mr_canopy.storage import Entry, Storage, is_remote, join
from mr_canopy.storage.base import is_hidden, normalised
from mr_canopy.storage.hadoop import escaped
from mr_canopy.storage.output import RESULT_NAMES, VECTORS, finish_interrupted_swap


def list_input(
    engine: Engine, paths: Sequence[str], stdin: IO[bytes] | None = None
) -> tuple[list[InputFile], list[str]]:
    """The files in order of name, and the Hadoop globs that stand for them, if any do."""
    found: list[InputFile] = []
    roots = []
    for path in map(normalised, paths):
        if path == "-" or _is_pipe(path):
            found.append(_spooled(path, stdin, engine.new_local_folder()))
            continue
        storage = engine.storages(path)
        if not is_remote(path) or re.search(RESULT_NAMES, path):
            finish_interrupted_swap(storage, path)
        for root, files in _matches(storage, path):
            roots.append(root)
            found += files
    # Several paths may lead to one file, which must not be read twice.
    identity: Callable[[str], str] = os.path.realpath if len(paths) > 1 else str
    unique = {file.path if is_remote(file.path) else identity(file.path): file for file in found}
    ordered = sorted(unique.values(), key=lambda file: os.fsencode(file.path))
    return ordered, roots if len(unique) == len(found) else []


def visible_files(storage: Storage, path: str) -> list[Entry] | None:
    """The file at `path`, or those below it but for markers and hidden ones."""
    entries = storage.files(path)
    return entries and sorted(
        entry for entry in entries if not is_hidden(entry.path[len(path) :].lstrip("/"))
    )


def _matches(storage: Storage, path: str) -> list[tuple[str, list[InputFile]]]:
    """A path is literal if it exists, else a glob, else (as in Hadoop) a list with commas."""
    entries, root, folder = visible_files(storage, path), escaped(path), path
    if entries is None and re.search(r"[*?\[{]", path):
        entries, root = storage.glob(path) or None, path
        folder = re.split(r"[*?\[{]", path)[0].rpartition("/")[0]
    if entries is None and "," in path:
        return [match for part in path.split(",") for match in _matches(storage, normalised(part))]
    if entries is None:
        raise UsageError(f"the input {path} does not exist")
    vectors = join(path, VECTORS)
    if any(entry.path.startswith(vectors + "/") for entry in entries):
        return _matches(storage, vectors)  # the rest of such a result is its dictionary

    def described(entry: Entry) -> InputFile:
        name = entry.path[len(folder) :].lstrip("/") or entry.path.rpartition("/")[2]
        place = (
            entry.path
            if is_remote(entry.path)
            else os.path.join(os.getcwd(), entry.path.removeprefix("./"))
        )
        return InputFile(
            place, entry.size, entry.path, "/" + os.fsencode(name).decode(errors="replace")
        )

    return [(root, list(map(described, entries)))]


def _is_pipe(path: str) -> bool:
    return not is_remote(path) and (
        Path(path).is_fifo() or Path(path).is_char_device() or path == "/dev/stdin"
    )


def _spooled(path: str, stdin: IO[bytes] | None, folder: Path) -> InputFile:
    """A copy of a stream, since the input is read more than once."""
    copy = folder / "stream"
    with copy.open("w+b") as file:
        if path == "-" and stdin is not None:
            shutil.copyfileobj(stdin, file)
        else:
            with open(0 if path == "-" else path, "rb", closefd=path != "-") as stream:
                shutil.copyfileobj(stream, file)
        file.seek(0)
        suffix = {b"\x1f\x8b\x08": ".gz", b"BZh": ".bz2"}.get(file.read(3), "")
    copy = copy.rename(copy.with_suffix(suffix))
    return InputFile(
        str(copy), copy.stat().st_size, "standard input" if path == "-" else path, "/-"
    )
