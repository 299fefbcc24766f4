"""A few rows, and the nearest earlier row of each: what `dedupe` shows when given no distance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mr_canopy.core.duplicates.rows import Rows
from mr_canopy.core.measures import Measure
from mr_canopy.core.points import Floats, Ints, take
from mr_canopy.core.search import Search
from mr_canopy.formats.block import Block
from mr_canopy.formats.json_values import cell_text
from mr_canopy.passes.carried import cells_of_points
from mr_canopy.passes.rows import measurable_rows
from mr_canopy.passes.table import Numbering
from mr_canopy.passes.task import Pass, Summary, Task

_LONGEST_TEXT = 80


class Caption(NamedTuple):
    """What lets a person recognise a row."""

    name: str | None
    text: str  # the start of its other columns


Captions = dict[int, Caption]  # by the row's position in the input


class Fetched(NamedTuple):
    parts: list[Rows]
    captions: Captions


class Neighbours(NamedTuple):
    """For each probe. The distance is infinite if no row comes before it."""

    positions: Ints
    distances: Floats
    captions: Captions


@dataclass(frozen=True)
class Probing(Pass[Summary]):
    measure: Measure
    numbering: Numbering
    shown: Sequence[str]  # the columns for captions

    reads_cells = True

    def captions(self, block: Block, positions: Ints) -> Captions:
        positions = np.unique(positions)
        rows = self.numbering.positions(block).searchsorted(positions)
        cells = {name: block.cells[name] for name in self.shown if name in block.cells}
        columns = cells_of_points(replace(block, cells=cells)).values()

        def caption(row: int) -> Caption:
            text = ", ".join(cell_text(column[row]) for column in columns)
            return Caption(block.names[row] if block.names else None, text[:_LONGEST_TEXT])

        return dict(zip(positions.tolist(), map(caption, rows.tolist()), strict=True))


@dataclass(frozen=True)
class FetchRows(Probing[Fetched]):
    positions: Ints

    title = "Sampling"

    def summarise(self, task: Task) -> Fetched:
        return self.merge(map(self._in_block, task.input.blocks()))

    def merge(self, summaries: Iterator[Fetched]) -> Fetched:
        whole = Fetched([], {})
        for parts, captions in summaries:
            whole.parts.extend(filter(len, parts))
            whole.captions.update(captions)
        return whole

    def _in_block(self, block: Block) -> Fetched:
        rows = measurable_rows(block, self.measure, self.numbering)
        rows = rows[np.flatnonzero(np.isin(rows.positions, self.positions))]
        return Fetched([rows], self.captions(block, rows.positions))


@dataclass(frozen=True)
class NearestEarlier(Probing[Neighbours]):
    probes: Rows

    title = "Measuring"

    def summarise(self, task: Task) -> Neighbours:
        return self.merge(task.input.map(self._in_block))

    def merge(self, summaries: Iterator[Neighbours]) -> Neighbours:
        best = self._none_yet()
        for positions, distances, captions in summaries:
            is_nearer = distances < best.distances
            best.positions[is_nearer] = positions[is_nearer]
            best.distances[is_nearer] = distances[is_nearer]
            best.captions.update({at: captions[at] for at in positions[is_nearer].tolist()})
        return best

    def _in_block(self, block: Block) -> Neighbours:
        rows, best = measurable_rows(block, self.measure, self.numbering), self._none_yet()
        counts = rows.positions.searchsorted(self.probes.positions)  # of the rows before each
        for count in np.unique(counts[counts > 0]).tolist():
            asking = np.flatnonzero(counts == count)
            search = Search(self.measure, rows.packed[:count])
            nearest, best.distances[asking] = search.nearest(take(self.probes.packed, asking))
            best.positions[asking] = rows.positions[nearest]
        return best._replace(captions=self.captions(block, best.positions[counts > 0]))

    def _none_yet(self) -> Neighbours:
        count = len(self.probes)
        return Neighbours(np.zeros(count, np.int64), np.full(count, np.inf), {})
