"""An output folder whose result is replaced as a whole or not at all.

A run builds its result in `OUT/_mr_canopy/RUN/new`. When that is complete it writes a journal,
`OUT/_mr_canopy/swap`, and only then touches the old result. Whoever next finds the journal
finishes the swap before doing anything else.
"""

import json
import logging
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

from mr_canopy.errors import UsageError
from mr_canopy.storage.base import Storage, is_remote, join

log = logging.getLogger(__name__)

VECTORS, DICTIONARY = "tfidf-vectors", "dictionary"
CLUSTERED_POINTS, SCORED_POINTS = "clusteredPoints", "scoredPoints"
RESULT_NAMES = (
    rf"clusters-.*|{CLUSTERED_POINTS}|{SCORED_POINTS}|density-model\.json|{VECTORS}|{DICTIONARY}"
)
_WORK, _JOURNAL, _LOCK = "_mr_canopy", "swap", "lock"


class Output:
    """A result in the making. Jobs write below `new`, and the driver below `local`."""

    def __init__(self, storage: Storage, folder: str, scratch: Path, replaces: str) -> None:
        self.folder = folder
        self._storage, self._replaces = storage, replaces
        run = f"run-{os.urandom(6).hex()}"
        self.work = join(folder, _WORK, run)
        self.new = join(self.work, "new")
        self.local = scratch / run / "new" if is_remote(folder) else Path(self.new)
        self.written: set[str] = set()  # the names that jobs wrote straight into `new`

    def commit(self) -> None:
        storage, work = self._storage, join(self.folder, _WORK)
        names = sorted({*self.written, *os.listdir(self.local)})
        if is_remote(self.folder):
            storage.upload(self.local.parent, work)
        journal = {"run": self.work.rpartition("/")[2], "names": names, "replaces": self._replaces}
        storage.write(join(work, _JOURNAL), json.dumps(journal).encode())
        _swap(storage, self.folder, self.new, names, names, self._replaces)


@contextmanager
def replacing(
    storage: Storage, folder: str, scratch: Path, overwrite: bool, replaces: str = RESULT_NAMES
) -> Iterator[Output]:
    """Give an `Output`, and make it the folder's result if the block ends without an error."""
    storage.check_writable(folder)
    with _locked(storage, folder):
        if not overwrite and (existing := _results(storage, folder, replaces)):
            raise UsageError(
                f"{folder} already holds a result ({existing[0]}); pass -ow to replace it"
            )
        output = Output(storage, folder, scratch, replaces)
        output.local.mkdir(parents=True)
        yield output
        output.commit()


def check_inputs_survive(
    storage: Storage, folder: str, inputs: Iterable[str], replaces: str = RESULT_NAMES
) -> None:
    """Refuse a run whose result would replace its own input, by whatever name."""
    home = join(storage.resolved(folder), "")
    of_folder = cache(partial(_spellings, storage))  # there may be very many files in each
    for path in inputs:
        parent, own_name = os.path.split(path)
        if is_remote(path) or os.path.islink(path) or own_name in ("", ".", ".."):
            spellings = _spellings(storage, path)
        else:
            spellings = {join(place, own_name) for place in of_folder(parent or ".")}
        for spelling in spellings:
            name = spelling.removeprefix(home).partition("/")[0]
            if spelling.startswith(home) and re.fullmatch(f"{replaces}|{_WORK}", name):
                raise UsageError(
                    f"the input {path} lies in {join(folder, name)}, which this run's result would "
                    "replace; choose another output folder"
                )


def finish_interrupted_swap(storage: Storage, path: str) -> None:
    """Call before reading `path`, which may be a result folder or a part of one."""
    inside = re.match(f"(?:(.*)/)?(?:{RESULT_NAMES})(?:/|$)", storage.resolved(path))
    folder = inside[1] if inside else path
    if folder and _JOURNAL in storage.names(join(folder, _WORK)):
        with _locked(storage, folder):
            log.info("Finished replacing the result in %s, which a run had left half done", folder)


@contextmanager
def _locked(storage: Storage, folder: str) -> Iterator[None]:
    """Hold the folder, with no swap half done before or after, and no work left behind."""
    work = join(folder, _WORK)
    with storage.lock(folder, join(work, _LOCK)):
        try:
            _recover(storage, folder)
            yield
        except BaseException:
            try:
                _recover(storage, folder)
            except BaseException:
                storage.remove([join(work, _LOCK)])  # the journal must stay, for the next run
                raise
            storage.remove([work])
            raise
        storage.remove([join(work, _JOURNAL), work])


def _recover(storage: Storage, folder: str) -> None:
    """Finish any swap that was begun, and clear away what dead runs left."""
    work = join(folder, _WORK)
    left = [name for name in storage.names(work) if name != _LOCK]
    if _JOURNAL in left:
        journal = json.loads(storage.read(join(work, _JOURNAL)))
        new = join(work, journal["run"], "new")
        _swap(storage, folder, new, journal["names"], storage.names(new), journal["replaces"])
    storage.remove([join(work, name) for name in sorted(left, key=lambda name: name != _JOURNAL)])


def _swap(
    storage: Storage, folder: str, new: str, names: list[str], waiting: list[str], replaces: str
) -> None:
    """Safe to repeat: a name that no longer waits in `new` has arrived, and is left alone."""
    arrived = set(names) - set(waiting)
    storage.remove(
        [join(folder, name) for name in _results(storage, folder, replaces) if name not in arrived]
    )
    storage.promote([join(new, name) for name in waiting], folder)


def _results(storage: Storage, folder: str, replaces: str) -> list[str]:
    return sorted(name for name in storage.names(folder) if re.fullmatch(replaces, name))


def _spellings(storage: Storage, path: str) -> set[str]:
    """Where a path leads, and where each link along it stands, since either would be lost."""
    if is_remote(path):
        return {storage.resolved(path)}
    steps = [Path(path).absolute(), *Path(path).absolute().parents]
    links = (
        join(storage.resolved(str(step.parent)), step.name) for step in steps if step.is_symlink()
    )
    return {storage.resolved(path), *links}
