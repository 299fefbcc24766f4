"""A few rows, and the nearest earlier row of each: what `dedupe` shows when given no distance."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mr_canopy.core.duplicates.rows import Links, Rows
from mr_canopy.core.measures import Measure
from mr_canopy.core.points import Ints, take
from mr_canopy.core.search import Search
from mr_canopy.formats.block import Block
from mr_canopy.passes.rows import measurable_rows
from mr_canopy.passes.table import Numbering
from mr_canopy.passes.task import Pass, Task


@dataclass(frozen=True)
class FetchRows(Pass[list[Rows]]):
    measure: Measure
    numbering: Numbering
    positions: Ints

    title = "Sampling"

    def summarise(self, task: Task) -> list[Rows]:
        blocks = (
            measurable_rows(block, self.measure, self.numbering) for block in task.input.blocks()
        )
        found = (rows[np.flatnonzero(np.isin(rows.positions, self.positions))] for rows in blocks)
        return list(filter(len, found))

    def merge(self, summaries: Iterator[list[Rows]]) -> list[Rows]:
        return [rows for some in summaries for rows in some]


@dataclass(frozen=True)
class NearestEarlier(Pass[Links]):
    """A link for each probe. It has an infinite distance if no row comes before."""

    measure: Measure
    numbering: Numbering
    probes: Rows

    title = "Measuring"

    def summarise(self, task: Task) -> Links:
        return self.merge(task.input.map(self._in_block))

    def merge(self, summaries: Iterator[Links]) -> Links:
        best = self._nothing()
        for links in summaries:
            is_nearer = links.distances < best.distances
            best.earlier[is_nearer] = links.earlier[is_nearer]
            best.distances[is_nearer] = links.distances[is_nearer]
            best.names.update({at: links.names.get(at) for at in links.earlier[is_nearer].tolist()})
        return best

    def _in_block(self, block: Block) -> Links:
        rows, links = measurable_rows(block, self.measure, self.numbering), self._nothing()
        counts = rows.positions.searchsorted(self.probes.positions)  # of the rows before each
        for count in np.unique(counts[counts > 0]).tolist():
            asking = np.flatnonzero(counts == count)
            search = Search(self.measure, rows.packed[:count])
            best, links.distances[asking] = search.nearest(take(self.probes.packed, asking))
            links.earlier[asking] = rows.positions[best]
            links.names.update({int(rows.positions[at]): rows.name(at) for at in best.tolist()})
        return links

    def _nothing(self) -> Links:
        later = self.probes.positions
        return Links(np.zeros_like(later), later, np.full(len(later), np.inf), {})
