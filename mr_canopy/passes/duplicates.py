"""The passes of `dedupe`: find the close pairs, settle any crowds, and write the table."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from mr_canopy.core.duplicates import keeping
from mr_canopy.core.duplicates.blocking import Blocking
from mr_canopy.core.duplicates.pairs import MOST_PAIRS, Found, close_pairs, too_many_pairs
from mr_canopy.core.duplicates.rows import Links, Rows, Rule, in_pieces, packed
from mr_canopy.core.points import Ints, slices, values_per_row
from mr_canopy.formats.block import Block
from mr_canopy.formats.fields import Columns, Field, fitted
from mr_canopy.formats.layout import Layout
from mr_canopy.formats.packing import replayable
from mr_canopy.formats.results.assignments import DUPLICATE_OF, KEEP, TablePlan
from mr_canopy.formats.results.clustered_points import DISTANCE
from mr_canopy.formats.results.table_files import plain
from mr_canopy.passes.shuffle import Groups, ShufflePass
from mr_canopy.passes.table import Numbering, TablePass
from mr_canopy.passes.task import ZERO_VECTORS, Summary, Task

_HELD_VALUES, _SENT_VALUES = 4 << 20, 1 << 19  # by a mapper
_PIECE_VALUES, _RECEIVED_VALUES = 3 << 20, 16 << 20  # by a reducer, in memory


@dataclass(frozen=True)
class _RowsPass(ShufflePass[Summary]):
    rule: Rule
    numbering: Numbering

    @property
    def reads_cells(self) -> bool:
        return self.rule.confirm is not None

    def rows_of(self, block: Block, layout: Layout) -> Rows:
        records = _records(block, layout) if self.reads_cells else None
        names = None if block.names is None else list(block.names)
        return Rows(self.numbering.positions(block), block.points, names, records)

    def send_rows(
        self, task: Task, key: int, rows: Rows, chosen: Ints, canopies: Ints | None = None
    ) -> None:
        for part in slices(len(chosen), _SENT_VALUES // (values_per_row(rows.packed) + 16)):
            some = rows[chosen[part]]
            if canopies is not None:
                some = replace(
                    some, canopies=canopies[part], is_home=some.canopies == canopies[part]
                )
            self.send(task, key, some)


@dataclass(frozen=True)
class FindPairs(_RowsPass[Found]):
    blocking: Blocking
    buckets: int  # of canopies, each of which a reducer can hold
    reducer_count: int
    lists_all: bool

    title = "Finding close pairs"

    @property
    def reducers(self) -> int:
        return self.reducer_count

    def summarise(self, task: Task) -> Found:
        held, size = [], 0
        for rows, members, canopies, zeros in task.input.map(
            lambda block: self._routed(block, task.input.layout)
        ):
            task.input.count(ZERO_VECTORS, zeros)
            held.append((rows, members, canopies))
            if (size := size + rows.packed.size + 16 * len(members)) > _HELD_VALUES:
                self._flush(task, held)
                held, size = [], 0
        if held:
            self._flush(task, held)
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

    def _routed(self, block: Block, layout: Layout) -> tuple[Rows, Ints, Ints, int]:
        """The rows, with their homes as their canopies; and all their memberships."""
        rows, measurable = self.rows_of(block, layout), self.rule.measure.measurable(block.points)
        rows = rows if measurable.all() else rows[np.flatnonzero(measurable)]
        sketches, screen = self.blocking.sketcher(rows.packed), self.blocking.screen
        members, canopies, homes = self.blocking.memberships(sketches)
        short = sketches[:, : screen[0]].astype(np.int16) if screen else None
        rows = replace(rows, packed=packed(rows.packed), sketches=short, canopies=homes)
        return rows, members, canopies, len(block) - len(rows)

    def _flush(self, task: Task, held: list[tuple[Rows, Ints, Ints]]) -> None:
        parts, members, lists = zip(*held, strict=True)
        firsts = np.cumsum([0, *map(len, parts)])
        chosen, canopies = np.concatenate(list(map(np.add, members, firsts))), np.concatenate(lists)
        order, rows = np.argsort(canopies, kind="stable"), Rows.joined(parts)
        buckets = canopies[order] * self.buckets // len(self.blocking.canopies)
        for bucket, own in enumerate(
            np.split(order, np.searchsorted(buckets, range(1, self.buckets)))
        ):
            self.send_rows(task, bucket, rows, chosen[own], canopies[own])

    def _of_bucket(self, task: Task, values: Iterator[Rows]) -> Iterator[Found]:
        with _rereadable(values, _RECEIVED_VALUES) as received:
            for canopy in sorted(
                {c for rows in received for c in np.unique(rows.canopies).tolist()}
            ):
                parts = (
                    (rows, slice(*rows.canopies.searchsorted([canopy, canopy + 1])))
                    for rows in received
                )
                own = (rows[part] for rows, part in parts if part.start < part.stop)
                with _rereadable(in_pieces(own, _PIECE_VALUES), 2 * _PIECE_VALUES) as pieces:
                    yield close_pairs(self.rule, pieces, self.blocking.screen, self.lists_all)
                task.input.count("canopies searched", 1)


@dataclass(frozen=True)
class SettleCrowds(_RowsPass[Links | None]):
    """Gives the originals of all the rows that are dropped."""

    links: Links
    crowded: Ints | None  # None for all the rows

    title, reducers = "Settling crowded rows", 1

    def summarise(self, task: Task) -> None:
        for block in task.input.blocks():
            rows, is_sent = (
                self.rows_of(block, task.input.layout),
                self.rule.measure.measurable(block.points),
            )
            task.input.count(ZERO_VECTORS, (~is_sent).sum())
            if self.crowded is not None:
                found = self.crowded.take(self.crowded.searchsorted(rows.positions), mode="clip")
                is_sent &= found == rows.positions
            if is_sent.any():
                self.send_rows(
                    task, 0, replace(rows, packed=packed(rows.packed)), np.flatnonzero(is_sent)
                )

    def receive(self, task: Task, groups: Groups) -> Links:
        def received() -> Iterator[Rows]:
            for rows in in_pieces(
                (rows for _, values in groups for rows in values), _SENT_VALUES // 2
            ):
                task.input.count("crowded rows", len(rows))
                yield rows

        return keeping.originals(self.rule, self.links, received())

    def merge(self, summaries: Iterator[Links | None]) -> Links | None:
        return next(filter(None, summaries), None)


@dataclass(frozen=True)
class MarkRows(TablePass[None]):
    originals: Links

    title = "Writing the table"

    def summarise(self, task: Task) -> None:
        for _ in self.write_rows(task, self._marks):
            pass

    def merge(self, summaries: Iterator[None]) -> None:
        return None

    def _marks(self, block: Block) -> tuple[Columns, None]:
        links, positions = self.originals, self.numbering.positions(block)
        first, last = (
            links.later.searchsorted([positions[0], positions[-1] + 1]) if len(block) else (0, 0)
        )
        dropped, keep = positions.searchsorted(links.later[first:last]), np.ones(len(block), bool)
        keep[dropped], distances = False, np.full(len(block), np.nan)
        distances[dropped] = links.distances[first:last]
        columns: Columns = {KEEP: keep, DISTANCE: distances}
        for name, values in identities(
            DUPLICATE_OF, links.earlier[first:last], links, self.plan, self.numbering
        ).items():
            spread = np.full(len(block), None)
            spread[dropped] = values
            columns[name] = spread.tolist()
        return columns, None


def identities(
    name: str, positions: Ints, links: Links, plan: TablePlan, numbering: Numbering
) -> Columns:
    """Columns that name these rows as the table does."""
    if plan.id_field is not None:
        return {name: plan.as_ids(list(map(links.names.get, positions.tolist())))}
    files, rows = numbering.located(positions)
    return dict(zip(plan.reference_kinds(name), (rows.tolist(), files), strict=False))


def _records(block: Block, layout: Layout) -> list[str]:
    columns = {
        name: plain(fitted(cells, layout.fields.get(name, Field()))[0])
        for name, cells in block.cells.items()
    }
    lists = {
        name: cells if type(cells) is list else cells.tolist() for name, cells in columns.items()
    }
    rows = block.point_rows().tolist()
    return [json.dumps({name: cells[row] for name, cells in lists.items()}) for row in rows]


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
