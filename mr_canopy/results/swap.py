"""Puts a new result in place of the old, and finishes doing so if a run died on the way.

A journal names only the new result. What to remove is always worked out from the folder itself.
On HDFS each call is a JVM, so the folder is listed only when what is known of it will not do.
"""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from mr_canopy.errors import CanopyError, UsageError
from mr_canopy.results.parts import (
    PART_NAME,
    Part,
    is_folder,
    manifest_last,
    recognised,
    replaced_by,
)
from mr_canopy.storage import Storage, is_remote, join

WORK, JOURNAL = "_mr_canopy", "swap"
_LOCK, _CLEARED = "lock", "cleared"
_RUN = re.compile("run-[0-9a-f]{12}")
_OURS = re.compile(rf"{_RUN.pattern}|(?:{JOURNAL}|{_LOCK})(?:\.draft|\._COPYING_)?")


class Swap:
    def __init__(self, storage: Storage, folder: str) -> None:
        self.storage, self.folder, self._work = storage, folder, join(folder, WORK)
        self._runs: list[str] = []
        self._may_be_half_done = True

    @classmethod
    @contextmanager
    def locked(cls, storage: Storage, folder: str) -> Iterator[Self]:
        """Hold the folder, with no swap half done before or after, and no work left behind."""
        swap = cls(storage, folder)
        work = swap._work
        if not is_remote(work) and os.path.lexists(work) and not _is_plain_folder(work):
            raise UsageError(
                f"{work} is a link or a file, where a run needs a folder; move it away"
            )
        with storage.lock(folder, join(work, _LOCK)):
            try:
                swap._recover()
                try:
                    yield swap
                except BaseException:
                    if swap._may_be_half_done:
                        swap._recover()
                    raise
            finally:
                swap._release()

    def new_run(self) -> str:
        self._runs.append(join(self._work, f"run-{os.urandom(6).hex()}"))
        return self._runs[-1]

    def parts(self, new_names: Sequence[str]) -> list[Part]:
        """The parts in the folder. Refuses a new name that someone else's file already has."""
        taken = {entry.name for entry in self._entries} - {part.name for part in self._parts}
        if clashes := taken.intersection(new_names):
            raise UsageError(
                f"{join(self.folder, min(clashes))} is not part of a result, but the new result "
                "needs its name; move it, or choose another output folder"
            )
        return self._parts

    def make(self, run: Path, names: list[str]) -> None:
        """`run` holds what the driver wrote. For a remote folder, it has yet to be uploaded."""
        if self._parts or not is_remote(self.folder):
            self._look()  # someone may have added files of their own since
        old, journal = self.parts(names), {"run": run.name, "names": names}
        self._may_be_half_done = True
        if is_remote(self.folder) and not old:
            # One call sends both. The sizes show if the first failed and the second did not.
            files = filter(Path.is_file, (run / "new").rglob("*"))
            sizes = {str(file.relative_to(run)): file.stat().st_size for file in files}
            run.with_name(JOURNAL).write_text(json.dumps(journal | {"sizes": sizes}))
            self.storage.upload([run, run.with_name(JOURNAL)], self._work)
        else:
            if is_remote(self.folder):
                self.storage.upload([run], self._work)
            self.storage.write(join(self._work, JOURNAL), json.dumps(journal).encode())
        self._clear_way(join(self._work, run.name), names, old)
        self._move_in(join(self._work, run.name), names, {p.name for p in old if p.is_shared})
        self._may_be_half_done = False

    def _look(self) -> None:
        listing = self.storage.children([self.folder, self._work])
        self._left = [entry for entry in listing if entry.folder == self._work]
        self._entries = [entry for entry in listing if entry.folder != self._work]
        self._parts = recognised(self.storage, self._entries)

    def _recover(self) -> None:
        """Finish any swap that was begun, and clear away what dead runs left."""
        self._look()
        has_journal = any(entry.name == JOURNAL for entry in self._left)
        if has_journal:
            self._finish()
        left = [
            entry for entry in self._left if _OURS.fullmatch(entry.name) and entry.name != _LOCK
        ]
        self.storage.remove([e.path for e in sorted(left, key=lambda e: e.name != JOURNAL)])
        if has_journal:
            self._look()
        self._may_be_half_done = False

    def _release(self) -> None:
        """The journal goes first, since it must never outlast the result that it names."""
        lock, journal = (join(self._work, name) for name in (_LOCK, JOURNAL))
        if self._may_be_half_done:
            self.storage.remove([lock])  # the rest is for the next run to finish
        elif all(_OURS.fullmatch(entry.name) for entry in self._left):
            self.storage.remove([journal, self._work])
        else:
            self.storage.remove([journal, *self._runs, lock])

    def _finish(self) -> None:
        storage, path = self.storage, join(self._work, JOURNAL)
        damaged = CanopyError(
            f"{path} is damaged, so the result in {self.folder} may be only partly replaced; "
            f"nothing was changed. Check that result, and then remove {self._work}"
        )
        try:
            journal = json.loads(storage.read(path))
            names, sizes = list(journal["names"]), dict(journal.get("sizes", {}))
            is_sound = (
                _RUN.fullmatch(journal["run"]) and names and all(map(PART_NAME.fullmatch, names))
            )
        except (ValueError, TypeError, KeyError, RecursionError):
            raise damaged from None
        run = join(self._work, str(journal["run"]))
        new = join(run, "new")
        if not is_sound or not (is_remote(new) or all(map(_is_plain_folder, (run, new)))):
            raise damaged
        entries, old = storage.children([new]), self.parts(names)
        in_place = {part.name for part in old if part.own}.intersection(names)
        is_marked = _CLEARED in storage.names(run)
        waiting = {part.name for part in recognised(storage, entries) if part.own}
        if is_marked:  # a folder may be half moved, and its manifest gone ahead
            waiting |= in_place.intersection(e.name for e in entries if e.kind == "folder")
        arrived = in_place - waiting
        is_cleared = is_marked or arrived  # nothing moves in until the old result has gone
        if sizes and not is_cleared and not self._is_uploaded(run, sizes):
            return
        if len(waiting) != len(entries) or {*waiting, *arrived} != set(names):
            raise damaged
        if not is_cleared:
            self._clear_way(run, names, old)
        self._move_in(run, sorted(waiting), set(storage.names(self.folder)))

    def _is_uploaded(self, run: str, sizes: dict[str, int]) -> bool:
        found = {entry.path: entry.size for entry in self.storage.files(run) or ()}
        return all(found.get(join(run, name)) == size for name, size in sizes.items())

    def _clear_way(self, run: str, names: Sequence[str], old: Sequence[Part]) -> None:
        """Remove the old result. Leave a mark, if the folder could not show that this is done."""
        replaced = replaced_by(names, old)
        self.storage.remove([path for part in replaced for path in part.own])
        if any(part.is_shared for part in old) or not self.storage.moves_at_once(self.folder):
            self.storage.write(join(run, _CLEARED), b"")

    def _move_in(self, run: str, names: Sequence[str], standing: set[str]) -> None:
        """A folder may be `standing` already: for someone else's files, or half moved."""
        storage, new = self.storage, join(run, "new")
        whole = [name for name in names if not (name in standing and is_folder(name))]
        storage.remove([join(self.folder, name) for name in whole if name in standing])
        storage.promote([join(new, name) for name in whole], self.folder)
        for name in sorted(set(names).difference(whole)):
            files, folder = (
                manifest_last(storage.children([join(new, name)])),
                join(self.folder, name),
            )
            storage.remove([join(folder, os.path.basename(file)) for file in files])
            storage.promote(files[::-1], folder)


def _is_plain_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)
