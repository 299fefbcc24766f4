"""What the passes of `dedupe` share: their mappers send rows on to reducers."""

import json
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mr_canopy.core.duplicates.rows import Rows, Rule
from mr_canopy.core.measures import Measure
from mr_canopy.core.points import Ints, slices, values_per_row
from mr_canopy.formats.block import Block
from mr_canopy.formats.fields import Field, fitted
from mr_canopy.formats.layout import Layout
from mr_canopy.formats.results.table_files import plain
from mr_canopy.passes.shuffle import ShufflePass
from mr_canopy.passes.table import Numbering
from mr_canopy.passes.task import ZERO_VECTORS, Summary, Task

_HELD_VALUES, SENT_VALUES = 4 << 20, 1 << 19  # by a mapper: in all, and in one message


class Route(NamedTuple):
    rows: Rows
    chosen: Ints  # which of the rows are sent; one may be sent several times
    places: Ints  # where each of those goes


def measurable_rows(
    block: Block, measure: Measure, numbering: Numbering, records: list[str] | None = None
) -> Rows:
    names = None if block.names is None else list(block.names)
    rows = Rows(numbering.positions(block), block.points, names, records)
    measurable = measure.measurable(block.points)
    return rows if measurable.all() else rows[np.flatnonzero(measurable)]


@dataclass(frozen=True)
class RowsPass(ShufflePass[Summary]):
    rule: Rule
    numbering: Numbering
    reducer_count: int

    @property
    def reducers(self) -> int:
        return self.reducer_count

    @property
    def reads_cells(self) -> bool:
        return self.rule.confirm is not None

    def route(self, rows: Rows) -> Route:
        raise NotImplementedError

    def keys_of(self, places: Ints) -> Ints:
        return places

    def send_all(self, task: Task) -> None:
        """What a mapper does."""

        def routed(block: Block) -> tuple[Route, int]:
            records = _records(block, task.input.layout) if self.reads_cells else None
            rows = measurable_rows(block, self.rule.measure, self.numbering, records)
            return self.route(rows), len(block) - len(rows)

        held, size = [], 0
        for (rows, chosen, places), zeros in task.input.map(routed):
            task.input.count(ZERO_VECTORS, zeros)
            held.append(Route(rows, chosen, places))
            if (size := size + rows.packed.size + 16 * len(chosen) + 1000) > _HELD_VALUES:
                self._flush(task, held)
                held, size = [], 0
        if held:
            self._flush(task, held)

    def _flush(self, task: Task, held: list[Route]) -> None:
        parts, members, lists = zip(*held, strict=True)
        firsts, rows = np.cumsum([0, *map(len, parts)]), Rows.joined(parts)
        chosen, places = np.concatenate(list(map(np.add, members, firsts))), np.concatenate(lists)
        order = np.argsort(places, kind="stable")
        room = SENT_VALUES // (values_per_row(rows.packed) + 16)
        keys, starts = np.unique(self.keys_of(places[order]), return_index=True)
        for key, group in zip(keys.tolist(), np.split(order, starts[1:]), strict=False):
            for own in (group[part] for part in slices(len(group), room)):
                some = rows[chosen[own]]
                if some.canopies is not None:  # until now, each row's home canopy
                    some = replace(some, canopies=places[own], is_home=some.canopies == places[own])
                self.send(task, key, some)


def _records(block: Block, layout: Layout) -> list[str]:
    """Each point's columns as a JSON object, for the user's function."""
    columns = {
        name: plain(fitted(cells, layout.fields.get(name, Field()))[0])
        for name, cells in block.cells.items()
    }
    lists = {
        name: cells if type(cells) is list else cells.tolist() for name, cells in columns.items()
    }
    rows = block.point_rows().tolist()
    return [json.dumps({name: cells[row] for name, cells in lists.items()}) for row in rows]
