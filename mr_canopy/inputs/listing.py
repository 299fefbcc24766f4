"""From the paths that a user gives to the files that they stand for, each of them once."""

import os
import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from mr_canopy.core.threads import in_threads
from mr_canopy.errors import UsageError
from mr_canopy.formats.compression import suffix_for
from mr_canopy.formats.splits import InputFile
from mr_canopy.formats.tables.columns import listed
from mr_canopy.inputs import lake
from mr_canopy.results.parts import PART_NAME, VECTORS, kind_of, recognised
from mr_canopy.results.store import Store
from mr_canopy.storage import Entry, Storage, is_remote, join
from mr_canopy.storage.hadoop import escaped
from mr_canopy.storage.interface import CALLS_AT_ONCE, normalised, visible

_GLOB_MARK = re.compile(r"[*?\[{]")
# What compressors and editors add to a file's name, and what file managers add to its stem.
_BACKUP_END = re.compile(
    r"(?:\.(?:gz|bz2|xz|zip|zst|lz4|snappy|deflate|bak|backup|orig|old|save|~\d+~)|~)+$", re.I
)
_COPY_MARK = re.compile(r"(?: \(\d+\)|(?: -)? \(?copy(?: \d+)?\)?)(?=\.[^/]*$|$)", re.I)


@dataclass
class Listing:
    files: list[InputFile] = field(default_factory=list)  # in order of name
    roots: list[str] = field(default_factory=list)  # Hadoop globs for exactly these files, if any
    beside: list[str] = field(default_factory=list)  # results directly in a folder that was given
    notices: list[str] = field(default_factory=list)

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)


class _Match(NamedTuple):
    root: str  # a Hadoop glob for exactly these entries, if there is one
    folder: str  # which their names start from
    entries: list[Entry]
    skipped: Sequence[str] = ()


def list_input(
    store: Store,
    paths: Sequence[str],
    documents: bool = False,
    stdin: IO[bytes] | None = None,
) -> Listing:
    listing = Listing()
    paths = list(map(normalised, paths))
    stored = [path for path in paths if not (path == "-" or _is_pipe(path))]
    calls = CALLS_AT_ONCE if any(map(is_remote, stored)) else 1
    listed_at = dict(zip(stored, in_threads(partial(_matches, store), stored, calls), strict=True))
    for path in paths:
        if path not in listed_at:
            listing.files.append(_spooled(path, stdin, Path(tempfile.mkdtemp(dir=store.scratch))))
            continue
        storage = store.storages(path)
        for match in listed_at[path]:
            if match.skipped:
                names = listed(match.skipped)
                listing.notices.append(
                    f"Skipped, since their names start with _ or a dot: {names}."
                )
            root, folder, entries, _ = _without_results(storage, match, documents, listing)
            listing.roots.append(root)
            listing.files += (_described(entry, folder) for entry in entries)
    found = len(listing.files)
    listing.files = sorted(_each_once(listing), key=lambda file: os.fsencode(file.path))
    _refuse_copies(listing.files)
    if len(listing.files) > 1:
        _refuse_parts_of_tables(store, listing, set(stored))
    if len({file.name for file in listing.files}) < len(listing.files):
        listing.files = _named_apart(listing.files)
    if keys := list(dict.fromkeys(key for file in listing.files for key in file.partition)):
        listing.notices.append(f"The folders' names give labels: {listed(keys)}.")
    if len(listing.files) != found or not all(listing.roots):
        listing.roots = []
    store.spare([*listing.beside, *(file.path for file in listing.files)])
    return listing


def _matches(store: Store, path: str) -> list[_Match]:
    """A path is literal if it exists, else a glob, else (as in Hadoop) a list with commas."""
    entries = store.entries(path)
    if entries is not None:
        lake.refuse_tables([entry.path for entry in entries])
        return [
            _Match(
                escaped(path), path, visible(entries, path) or [], lake.skipped_in(path, entries)
            )
        ]
    if _GLOB_MARK.search(path) and (entries := store.storages(path).glob(path)):
        return [_Match(path, _GLOB_MARK.split(path)[0].rpartition("/")[0], entries)]
    if "," in path:
        return [match for part in path.split(",") for match in _matches(store, normalised(part))]
    raise UsageError(f"the input {path} does not exist")


def _without_results(storage: Storage, match: _Match, documents: bool, listing: Listing) -> _Match:
    """A result among the input would repeat its points, so it is read only if it is asked for:
    by its name, or by there being nothing else."""
    results = _results_in(storage, match)
    direct = [path for path in results if os.path.dirname(path) == match.folder.rstrip("/")]
    vectors = join(match.folder, VECTORS)
    if vectors in direct and match.root == escaped(match.folder) and not documents:
        return _Match(escaped(vectors), vectors, results[vectors])
    others = set(match.entries).difference(*results.values())
    if not results or (not others and len(set(map(os.path.basename, results))) == 1):
        return match
    if not others:
        raise UsageError(
            f"the input holds only results; name the one to read: {listed([*results])}"
        )
    listing.notices.append(f"Left out of the input, since they are results: {listed([*results])}.")
    listing.beside += direct
    return _Match("", match.folder, list(others))


def _results_in(storage: Storage, match: _Match) -> dict[str, list[Entry]]:
    """The files of each part of a result that was matched without being named."""
    named, candidates = Path(match.root).parts, defaultdict(list)
    for entry in match.entries:
        for place in (Entry(os.path.dirname(entry.path), 0, "folder"), entry):
            name = place.name
            if PART_NAME.fullmatch(name) and name not in named and kind_of(name) != "export":
                candidates[place].append(entry)
    ours = {part.path for part in recognised(storage, candidates) if part.own}
    return {place.path: files for place, files in candidates.items() if place.path in ours}


def _refuse_parts_of_tables(store: Store, listing: Listing, given: set[str]) -> None:
    folders = {path if is_remote(path) else os.path.abspath(path) for path in given}
    by_storage = defaultdict(list)
    for file in listing.files:
        by_storage[store.storages(file.path)].append(file.path)
    for storage, paths in by_storage.items():
        lake.refuse_parts_of_tables(storage, paths, folders)


def _named_apart(files: list[InputFile]) -> list[InputFile]:
    """Files from several folders go by their paths from the folder that holds them all."""
    paths = [file.path.split("/") for file in files]
    steps = enumerate(zip(*paths, strict=False))
    shared = next((at for at, parts in steps if len(set(parts)) > 1), 0)
    names = (_as_text("/".join(["", *parts[shared:]])) for parts in paths)
    return [file._replace(name=name) for file, name in zip(files, names, strict=True)]


def _as_text(path: str) -> str:
    return os.fsencode(path).decode(errors="replace")


def _each_once(listing: Listing) -> list[InputFile]:
    """Links, and paths that overlap, can lead to one file in several ways."""
    spellings: defaultdict[Hashable, list[InputFile]] = defaultdict(list)
    for file in listing.files:
        spellings[_identity(file.path)].append(file)
    kept, repeats = [], []
    for files in spellings.values():
        if len(files) > 1:
            files.sort(key=lambda file: (os.path.realpath(file.path) != file.path, file.path))
        kept.append(files[0])
        repeats += [file.label for file in files[1:]]
    if repeats:
        listing.notices.append(
            f"Read only once, though the input leads to it again: {listed(repeats)}."
        )
    return kept


def _identity(path: str) -> Hashable:
    if is_remote(path):
        return path
    status = os.stat(path)
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)


def _refuse_copies(files: Sequence[InputFile]) -> None:
    """Refuse a file beside what looks like its copy, since only the user knows which to read."""
    seen: dict[Hashable, InputFile] = {}
    for file in files:
        folder, _, name = file.path.rpartition("/")
        original = _BACKUP_END.sub("", re.sub("^#(.*)#$", r"\1", name))
        # Downloads of different data are numbered alike, so such a copy must have the same size.
        for key in ((folder, original), (folder, _COPY_MARK.sub("", name), file.size)):
            if file.size and (other := seen.setdefault(key, file)) is not file:
                raise UsageError(
                    f"{other.label} and {file.label} look like copies of one file, whose rows "
                    "would count twice; leave one out of the input, or rename it if they do differ"
                )


def _described(entry: Entry, folder: str) -> InputFile:
    name = entry.path[len(folder) :].lstrip("/") or entry.name
    place = entry.path
    if not is_remote(place):
        place = os.path.join(os.getcwd(), place.removeprefix("./"))
    return InputFile(place, entry.size, _as_text(entry.path), "/" + _as_text(name))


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
        suffix = suffix_for(file.read(16))
    copy = copy.rename(copy.with_suffix(suffix))
    label = "standard input" if path == "-" else _as_text(path)
    return InputFile(str(copy), copy.stat().st_size, label, "/-")
