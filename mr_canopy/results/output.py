"""An output folder whose result is replaced as a whole or not at all.

A run builds its result in `OUT/_mr_canopy/RUN/new`. When that is complete it writes a journal,
`OUT/_mr_canopy/swap`, and only then touches the old result. Whoever next finds the journal
finishes the swap before doing anything else.
"""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from mr_canopy.core.clusters import Clusters
from mr_canopy.errors import UsageError
from mr_canopy.formats.results.cluster_records import cluster_records
from mr_canopy.formats.results.manifest import MANIFEST_NAME, Manifest
from mr_canopy.results.parts import PART_NAME, SUCCESS, UNFINISHED, is_folder, kind_of, replaced_by
from mr_canopy.results.swap import JOURNAL, WORK, Swap
from mr_canopy.storage import Storage, is_remote, join

log = logging.getLogger(__name__)


class Destination(NamedTuple):
    """Two places for a folder of records. Either will do."""

    in_place: str  # on the output's own file system
    here: Path  # on this machine


class Output:
    """A result in the making. Tasks write below `new`, and the driver below `local`."""

    def __init__(self, swap: Swap, scratch: Path, sources: list[str]) -> None:
        self.sources = sources  # the kinds of result in the folder that this one is made from
        self._swap, self._scratch, self.folder = swap, scratch, swap.folder
        self._begin()

    def write_clusters(self, name: str, clusters: Clusters, manifest: Manifest) -> None:
        folder = self.local / name
        folder.mkdir()
        with (folder / "part-00000").open("wb") as file:
            file.writelines(cluster_records(clusters))
        (folder / MANIFEST_NAME).write_bytes(manifest.encode(self.sources))

    def destination(self, name: str) -> Destination:
        """Where tasks are to write the part of this name. An empty name means the whole result."""
        self.written.update(filter(None, [name]))
        return Destination(join(self.new, name).removesuffix("/"), self.local / name)

    def new_workspace(self) -> str:
        """A path beside the result, for files that go when the run ends."""
        return self._swap.new_run()

    def keep_unfinished(self, iteration: int, clusters: Clusters, manifest: Manifest) -> str:
        """Give up the result, but leave these clusters beside the old one. Gives their folder."""
        self._begin()
        self.write_clusters(name := f"clusters-{iteration}-{UNFINISHED}", clusters, manifest)
        self.commit()
        return name

    def commit(self) -> None:
        names = sorted({*self.written, *os.listdir(self.local)})
        for name in filter(is_folder, names):
            (self.local / name).mkdir(exist_ok=True)
            (self.local / name / SUCCESS).touch()
        self._swap.make(self.local.parent, names)
        if kind_of(names[0]) == "export":  # its parts lie in the folder itself
            (self._scratch / SUCCESS).touch()
            self._swap.storage.put(self._scratch / SUCCESS, join(self.folder, SUCCESS))

    def _begin(self) -> None:
        run = self._swap.new_run()
        self.new = join(run, "new")
        self.local = (self._scratch / Path(run).name if is_remote(run) else Path(run)) / "new"
        self.local.mkdir(parents=True)
        self.written: set[str] = set()  # the names that tasks wrote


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
    with Swap.locked(storage, folder) as swap:
        old = swap.parts(names)
        replaced, read = replaced_by(names, old), _names_read(storage, folder, inputs)
        for name in (WORK, *(part.name for part in replaced)):
            if name in read:
                raise UsageError(
                    f"the input {read[name]} lies in {join(folder, name)}, which this run's result "
                    "would replace; choose another output folder"
                )
        if replaced and not overwrite:
            raise UsageError(
                f"{folder} already holds a result ({replaced[-1].name}); pass -ow to replace it"
            )
        used = [part for part in old if part.name in read]
        output = Output(swap, scratch, sorted({part.kind for part in used} - {UNFINISHED}))
        yield output
        output.commit()
        if kind_of(names[0]) == "clusters":  # they supersede what a stopped k-means left
            stale = [part for part in (old if overwrite else used) if part.kind == UNFINISHED]
            storage.remove([path for part in stale for path in part.own])


def finish_interrupted_swap(storage: Storage, path: str) -> None:
    """Call before reading `path`, which may be a result folder or a part of one."""
    inside = re.match(
        f"(.*)/(?:{PART_NAME.pattern}|clusters-.*)(?:/|$)",
        path if is_remote(path) else storage.resolved(path),
    )
    folders = {join(folder, WORK): folder for folder in (path, inside and inside[1]) if folder}
    for entry in storage.children(list(folders)):
        if entry.name == JOURNAL:
            with Swap.locked(storage, folder := folders[entry.folder]):
                log.info("Finished replacing the result in %s, which was left half done", folder)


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
