"""The last passes of `dedupe`: settle any crowds, and write the table."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from mr_canopy.core.duplicates import keeping
from mr_canopy.core.duplicates.rows import Links, Rows, in_pieces, packed
from mr_canopy.core.points import Ints
from mr_canopy.formats.block import Block
from mr_canopy.formats.fields import Columns
from mr_canopy.formats.results.assignments import DUPLICATE_OF, KEEP, TablePlan
from mr_canopy.formats.results.clustered_points import DISTANCE
from mr_canopy.passes.rows import SENT_VALUES, Route, RowsPass
from mr_canopy.passes.shuffle import Groups
from mr_canopy.passes.table import Numbering, TablePass
from mr_canopy.passes.task import Task


@dataclass(frozen=True)
class SettleCrowds(RowsPass[Links | None]):
    """Gives the originals of all the rows that are dropped."""

    links: Links
    crowded: Ints | None  # None for all the rows

    title = "Settling crowded rows"

    def route(self, rows: Rows) -> Route:
        if self.crowded is not None:
            found = self.crowded.take(self.crowded.searchsorted(rows.positions), mode="clip")
            rows = rows[np.flatnonzero(found == rows.positions)]
        chosen = np.arange(len(rows))
        return Route(replace(rows, packed=packed(rows.packed)), chosen, np.zeros_like(chosen))

    def summarise(self, task: Task) -> None:
        self.send_all(task)

    def receive(self, task: Task, groups: Groups) -> Links:
        def received() -> Iterator[Rows]:
            sent = (rows for _, values in groups for rows in values)
            for rows in in_pieces(sent, SENT_VALUES // 2):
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
        earlier = links.earlier[first:last]
        originals = identities(DUPLICATE_OF, earlier, links, self.plan, self.numbering)
        for name, values in originals.items():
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
