"""An output folder whose result is replaced as a whole or not at all.

A run builds its result in `OUT/_mr_canopy/RUN/new`. When that is complete it writes a journal,
`OUT/_mr_canopy/swap`, and only then touches the old result. Whoever next finds the journal
finishes the swap before doing anything else. A journal names only the new result: what to remove
is always worked out from the folder itself.
"""

import json
import logging
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from mr_canopy.core.clusters import Clusters
from mr_canopy.errors import CanopyError, UsageError
from mr_canopy.formats.results.cluster_records import cluster_records
from mr_canopy.formats.results.manifest import MANIFEST_NAME, Manifest
from mr_canopy.results.parts import PART_NAME, Part, recognised, replaced_by
from mr_canopy.storage import Entry, Storage, is_remote, join

log = logging.getLogger(__name__)

_WORK, _JOURNAL, _LOCK = "_mr_canopy", "swap", "lock"
_RUN = re.compile("run-[0-9a-f]{12}")


class Destination(NamedTuple):
    """Two places for a folder of records. Either will do."""

    in_place: str  # on the output's own file system
    here: Path  # on this machine


class Output:
    """A result in the making. Jobs write below `new`, and the driver below `local`."""

    def __init__(self, storage: Storage, folder: str, scratch: Path, sources: list[str]) -> None:
        self.folder = folder
        self.sources = sources  # the kinds of result in the folder that this one is made from
        self._storage, self._run = storage, f"run-{os.urandom(6).hex()}"
        self.work = join(folder, _WORK, self._run)
        self.new = join(self.work, "new")
        self.local = scratch / self._run / "new" if is_remote(folder) else Path(self.new)
        self.written: set[str] = set()  # the names that tasks wrote

    def write_clusters(self, name: str, clusters: Clusters, manifest: Manifest) -> None:
        folder = self.local / name
        folder.mkdir()
        with (folder / "part-00000").open("wb") as file:
            file.writelines(cluster_records(clusters))
        (folder / MANIFEST_NAME).write_bytes(manifest.encode(self.sources))

    def destination(self, name: str) -> Destination:
        """For the part of this name, which tasks are to write. With none, for the folder itself."""
        self.written.update(filter(None, [name]))
        return Destination(join(self.new, name).removesuffix("/"), self.local / name)

    def commit(self) -> None:
        storage, work = self._storage, join(self.folder, _WORK)
        names = sorted({*self.written, *os.listdir(self.local)})
        old = _parts_in(storage, self.folder, names)
        if is_remote(self.folder):
            storage.upload(self.local.parent, work)
        storage.write(join(work, _JOURNAL), json.dumps({"run": self._run, "names": names}).encode())
        _remove(storage, replaced_by(names, old))
        _move_in(storage, self.folder, self.new, names, old)


@contextmanager
def replacing(
    storage: Storage,
    folder: str,
    names: Sequence[str],
    inputs: Iterable[str],
    scratch: Path,
    overwrite: bool,
) -> Iterator[Output]:
    """Give an `Output`, and make it the folder's result if the block ends without an error.

    `names` are parts that the result is sure to have, and `inputs` the files that it must spare.
    """
    storage.check_writable(folder)
    with _locked(storage, folder):
        old = _parts_in(storage, folder, names)
        replaced, read = replaced_by(names, old), _names_read(storage, folder, inputs)
        for name in (_WORK, *(part.name for part in replaced)):
            if name in read:
                raise UsageError(
                    f"the input {read[name]} lies in {join(folder, name)}, which this run's result "
                    "would replace; choose another output folder"
                )
        if replaced and not overwrite:
            raise UsageError(
                f"{folder} already holds a result ({replaced[-1].name}); pass -ow to replace it"
            )
        sources = sorted({part.kind for part in old if part.name in read})
        output = Output(storage, folder, scratch, sources)
        output.local.mkdir(parents=True)
        yield output
        output.commit()


def finish_interrupted_swap(storage: Storage, path: str) -> None:
    """Call before reading `path`, which may be a result folder or a part of one."""
    inside = re.match(f"(.*)/(?:{PART_NAME.pattern}|clusters-.*)(?:/|$)", storage.resolved(path))
    folder = inside[1] if inside else path
    if folder and _JOURNAL in storage.names(join(folder, _WORK)):
        with _locked(storage, folder):
            log.info("Finished replacing the result in %s, which a run had left half done", folder)


@contextmanager
def _locked(storage: Storage, folder: str) -> Iterator[None]:
    """Hold the folder, with no swap half done before or after, and no work left behind."""
    work = join(folder, _WORK)
    if not is_remote(work) and os.path.lexists(work) and not _is_plain_folder(work):
        raise UsageError(f"{work} is a link or a file, where a run needs a folder; move it away")
    with storage.lock(folder, join(work, _LOCK)):
        try:
            _recover(storage, folder)
            try:
                yield
            except BaseException:
                _recover(storage, folder)
                raise
            _clear(storage, storage.children([work]))
        finally:
            storage.remove([join(work, _LOCK)])
            storage.remove_if_empty(work)


def _recover(storage: Storage, folder: str) -> None:
    """Finish any swap that was begun, and clear away what dead runs left."""
    left = storage.children([join(folder, _WORK)])
    if any(entry.name == _JOURNAL for entry in left):
        _finish_swap(storage, folder)
    _clear(storage, left)


def _finish_swap(storage: Storage, folder: str) -> None:
    work = join(folder, _WORK)
    damaged = CanopyError(
        f"{join(work, _JOURNAL)} is damaged, so the result in {folder} may be only partly "
        f"replaced; nothing was changed. Check that result, and then remove {work}"
    )
    try:
        journal = json.loads(storage.read(join(work, _JOURNAL)))
        run, names = journal["run"], list(journal["names"])
        is_sound = _RUN.fullmatch(run) and names and all(map(PART_NAME.fullmatch, names))
    except (ValueError, TypeError, KeyError, RecursionError):
        raise damaged from None
    new = join(work, str(run), "new")
    if not is_sound or not (is_remote(new) or all(map(_is_plain_folder, (join(work, run), new)))):
        raise damaged
    entries, old = storage.children([new]), _parts_in(storage, folder, names)
    waiting = [part.name for part in recognised(storage, entries) if part.own]
    arrived = {part.name for part in old}.intersection(names).difference(waiting)
    if len(waiting) != len(entries) or {*waiting, *arrived} != set(names):
        raise damaged
    if not arrived:  # nothing moves in until all of the old result has gone
        _remove(storage, replaced_by(names, old))
    _move_in(storage, folder, new, waiting, old)


def _parts_in(storage: Storage, folder: str, new_names: Sequence[str]) -> list[Part]:
    entries = storage.children([folder])
    parts = recognised(storage, entries)
    taken = {entry.name for entry in entries} - {part.name for part in parts}
    if clashes := taken.intersection(new_names):
        raise UsageError(
            f"{join(folder, min(clashes))} is not part of a result, but the new result needs its "
            "name; move it, or choose another output folder"
        )
    return parts


def _remove(storage: Storage, parts: Sequence[Part]) -> None:
    storage.remove([path for part in parts for path in part.own])


def _move_in(
    storage: Storage, folder: str, new: str, names: Sequence[str], old: Sequence[Part]
) -> None:
    """A folder that stays for someone else's files gets a copy, which is safe to repeat."""
    shared = {part.name for part in old if part.is_shared}
    storage.copy([join(new, name) for name in names if name in shared], folder)
    storage.promote([join(new, name) for name in names if name not in shared], folder)


def _clear(storage: Storage, work: Sequence[Entry]) -> None:
    """The journal goes first, since it must never outlast the result that it names."""
    journals = [entry.path for entry in work if entry.name in (_JOURNAL, f"{_JOURNAL}.draft")]
    storage.remove(journals + [entry.path for entry in work if _RUN.fullmatch(entry.name)])


def _is_plain_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _names_read(storage: Storage, folder: str, inputs: Iterable[str]) -> dict[str, str]:
    """The names in `folder` that some input lies in, by whatever path, each with such an input."""
    home, read = join(storage.resolved(folder), ""), {}
    of_folder = cache(partial(_spellings, storage))  # there may be very many files in each
    for path in inputs:
        parent, own_name = os.path.split(path)
        if is_remote(path) or os.path.islink(path) or own_name in ("", ".", ".."):
            spellings = _spellings(storage, path)
        else:
            spellings = {join(place, own_name) for place in of_folder(parent or ".")}
        for spelling in spellings:
            if spelling.startswith(home):
                read[spelling.removeprefix(home).partition("/")[0]] = path
    return read


def _spellings(storage: Storage, path: str) -> set[str]:
    """Where a path leads, and where each link along it stands, since either would be lost."""
    if is_remote(path):
        return {storage.resolved(path)}
    steps = [Path(path).absolute(), *Path(path).absolute().parents]
    links = (
        join(storage.resolved(str(step.parent)), step.name) for step in steps if step.is_symlink()
    )
    return {storage.resolved(path), *links}
