"""The passes of `dedupe` that find the close pairs.

Narrow and sparse rows go whole to their canopies. Of wide rows only sketches go, and a second pass
measures the few pairs that those leave.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from mr_canopy.core.duplicates.blocking import Blocking
from mr_canopy.core.duplicates.pairs import MOST_PAIRS, Found, close_pairs, measured, too_many_pairs
from mr_canopy.core.duplicates.rows import Links, Rows, Rule, in_pieces, packed
from mr_canopy.core.measures import Euclidean
from mr_canopy.core.points import Ints, distinct
from mr_canopy.formats.packing import replayable
from mr_canopy.passes.rows import Route, RowsPass
from mr_canopy.passes.shuffle import Groups
from mr_canopy.passes.task import Task

_PIECE_VALUES, _RECEIVED_VALUES = 3 << 20, 16 << 20  # that a reducer holds in memory


@dataclass(frozen=True)
class FindPairs(RowsPass[Found]):
    """If the blocking has a screen, it finds the pairs whose sketches are close."""

    blocking: Blocking
    buckets: int  # of canopies, each of which a reducer can hold
    lists_all: bool

    title = "Finding close pairs"

    @property
    def reads_cells(self) -> bool:
        return super().reads_cells and not self.blocking.screen

    def route(self, rows: Rows) -> Route:
        sketches = self.blocking.sketcher(rows.packed)
        members, canopies, homes = self.blocking.memberships(sketches)
        if self.blocking.screen:
            sent = Rows(rows.positions, sketches.astype(np.int16), None, None, homes)
        else:
            sent = replace(rows, packed=packed(rows.packed), canopies=homes)
        return Route(sent, members, canopies)

    def keys_of(self, places: Ints) -> Ints:
        return places * self.buckets // len(self.blocking.canopies)

    def summarise(self, task: Task) -> Found:
        self.send_all(task)
        return self.merge(iter(()))

    def receive(self, task: Task, groups: Groups) -> Found:
        return self.merge(found for _, values in groups for found in self._of_bucket(task, values))

    def merge(self, summaries: Iterator[Found]) -> Found:
        parts, count = [], 0
        for found in summaries:
            parts.append(found)
            if (count := count + len(found.links.later)) > 2 * MOST_PAIRS and self.lists_all:
                raise too_many_pairs("there are")
        crowded = np.unique(np.concatenate([np.empty(0, np.int64), *(p.crowded for p in parts)]))
        comparisons = sum(part.comparisons for part in parts)
        return Found(Links.joined(part.links for part in parts), crowded, comparisons)

    def _of_bucket(self, task: Task, values: Iterator[Rows]) -> Iterator[Found]:
        width, rule = None, self.rule
        if screen := self.blocking.screen:
            width, rule = screen.width, Rule(Euclidean(), screen.reach)
        with _rereadable(values, _RECEIVED_VALUES) as received:
            for canopy in np.unique(np.concatenate([rows.canopies for rows in received])).tolist():
                ends = [canopy, canopy + 1]
                parts = ((rows, slice(*rows.canopies.searchsorted(ends))) for rows in received)
                own = (rows[part] for rows, part in parts if part.start < part.stop)
                with _rereadable(in_pieces(own, _PIECE_VALUES), 2 * _PIECE_VALUES) as pieces:
                    yield close_pairs(rule, pieces, width, self.lists_all)
                task.input.count("canopies searched", 1)


@dataclass(frozen=True)
class MeasurePairs(RowsPass[Links]):
    """Gives those of some pairs that are close. Each reducer's key stands for a run of them."""

    earlier: Ints
    later: Ints
    run: int
    needs: tuple[Ints, Ints]  # from `needs_of`

    title = "Measuring pairs"

    def route(self, rows: Rows) -> Route:
        positions, keys = self.needs
        first, last = (
            positions.searchsorted(rows.positions[[0, -1]] + [0, 1]) if len(rows) else (0, 0)
        )
        wanted, members = distinct(rows.positions.searchsorted(positions[first:last]))
        rows = rows[wanted]
        return Route(replace(rows, packed=packed(rows.packed)), members, keys[first:last])

    def summarise(self, task: Task) -> Links:
        self.send_all(task)
        return self.merge(iter(()))

    def receive(self, task: Task, groups: Groups) -> Links:
        found = []
        for key, values in groups:
            rows, part = Rows.joined(list(values)), slice(key * self.run, (key + 1) * self.run)
            own, theirs = (
                rows.positions.searchsorted(end[part]) for end in (self.earlier, self.later)
            )
            found.append(measured(self.rule, rows, own, rows, theirs))
            task.input.count("pairs measured", len(own))
        return self.merge(iter(found))

    def merge(self, summaries: Iterator[Links]) -> Links:
        return Links.joined(summaries)

    @staticmethod
    def needs_of(links: Links, run: int) -> tuple[Ints, Ints]:
        """The positions of the pairs' rows, in order, each with a key that needs it."""
        count, keys = len(links.later) // run + 1, np.arange(len(links.later)) // run
        needs = np.sort(np.concatenate([links.earlier * count + keys, links.later * count + keys]))
        return np.divmod(needs[np.diff(needs, prepend=-1) > 0], count)


@contextmanager
def _rereadable(parts: Iterator[Rows], room: int) -> Iterator[Iterable[Rows]]:
    """In memory if they have few enough values, and else on disk."""
    held = []
    for part in parts:
        held.append(part)
        if (room := room - part.packed.size - 16 * len(part)) < 0:
            with replayable(chain((held.pop(0) for _ in range(len(held))), parts)) as kept:
                yield kept
            return
    yield held
