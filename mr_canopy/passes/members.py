"""The points nearest to each centre: their counts, their cost, and one step of k-means."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mr_canopy.core import quality
from mr_canopy.core.assignment import NO_CLUSTER, Assigner, Nearest
from mr_canopy.core.moments import Batch, Moments, batches
from mr_canopy.core.points import Floats, Points, totals_by
from mr_canopy.core.sampling import Sample, Sampler
from mr_canopy.formats.block import Block
from mr_canopy.formats.fields import FLOAT, INT, Columns
from mr_canopy.formats.results.clustered_points import CLUSTER, DISTANCE
from mr_canopy.formats.results.table_files import IDS
from mr_canopy.passes.table import TablePass
from mr_canopy.passes.task import Pass, Task

_CANOPIES = "canopies"


class Members(NamedTuple):
    sums: list[Batch]
    costs: Floats  # for each centre, the sum of its points' squared lengths to it
    zero_vectors: int
    rejected: int  # as outliers, or as too far
    sample: Sample | None


class Census:
    """A running total of `Members`."""

    def __init__(
        self, assigner: Assigner, parts: Iterable[Members] = (), samples: bool = True
    ) -> None:
        """The assigner's centres must be dense or sparse as the points are."""
        self.assigner, self.moments = assigner, Moments(assigner.centers, assigner.measure)
        self.costs, self.zero_vectors, self.rejected = np.zeros(len(assigner.ids)), 0, 0
        self._sampler = Sampler(
            assigner.centers, quality.SAMPLE_ROWS, quality.SAMPLE_VALUES, is_quick=True
        )
        self._samples = samples
        for members in parts:
            self.add(members)

    def members(self, points: Points, nearest: Nearest) -> Members:
        """For `add`. Safe in threads."""
        measure, placed = self.assigner.measure, np.flatnonzero(nearest.positions != NO_CLUSTER)
        positions, lengths = nearest.positions[placed], measure.length(nearest.distances[placed])
        return Members(
            batches(measure.summands(points), placed, positions),
            totals_by(positions, lengths**2, len(self.costs)),
            int(np.isnan(nearest.distances).sum()) if len(self.costs) else 0,
            int(nearest.rejected.sum()),
            self._sampler.draw(points) if self._samples else None,
        )

    def add(self, members: Members) -> None:
        for batch in members.sums:
            self.moments.absorb(batch)
        self.costs += members.costs
        self.zero_vectors += members.zero_vectors
        self.rejected += members.rejected
        if members.sample is not None:
            self._sampler.absorb(members.sample)

    def total(self) -> Members:
        sums, sample = [self.moments.as_batch()], self._sampler.of(())
        return Members(sums, self.costs, self.zero_vectors, self.rejected, sample)

    def silhouette(self) -> float | None:
        sizes = self.moments.counts(len(self.costs))
        return quality.silhouette(self.assigner, self._sampler.of(()), sizes, self.costs)


@dataclass(frozen=True)
class CountMembers(Pass[Members]):
    assigner: Assigner  # whose centres are dense or sparse as the points are
    title: str = "Assigning points"
    samples: bool = True  # for the silhouette

    def summarise(self, task: Task) -> Members:
        census = Census(self.assigner, samples=self.samples)

        def counted(block: Block) -> tuple[Points, Members]:
            return block.points, census.members(block.points, self.assigner.nearest(block.points))

        for points, members in task.input.map(counted):
            census.add(members)
            if task.keep:
                task.keep(Block(points))
        return census.total()

    def merge(self, summaries: Iterator[Members]) -> Members:
        return Census(self.assigner, summaries).total()


@dataclass(frozen=True)
class AssignRows(TablePass[Members], CountMembers):
    @staticmethod
    def kinds(assigner: Assigner) -> dict[str, str]:
        return {CLUSTER: INT, DISTANCE: FLOAT} | ({_CANOPIES: IDS} if assigner.overlap else {})

    def summarise(self, task: Task) -> Members:
        assigner, census = self.assigner, Census(self.assigner)

        def assigned(block: Block) -> tuple[Columns, Members]:
            nearest = assigner.nearest(block.points)
            ids = assigner.ids_of(nearest)
            results = {
                CLUSTER: ids,
                DISTANCE: np.where(ids == NO_CLUSTER, np.nan, nearest.distances),
            }
            more = {_CANOPIES: self._canopies(block, nearest)} if assigner.overlap else {}
            return results | more, census.members(block.points, nearest)

        for members in self.write_rows(task, assigned):
            census.add(members)
        return census.total()

    def _canopies(self, block: Block, nearest: Nearest) -> list[list[int]]:
        labels = self.assigner.labels(block.points, nearest)
        rows, ids, _ = map(np.concatenate, zip(*labels, strict=True))
        starts = np.searchsorted(rows[ids != NO_CLUSTER], np.arange(len(block) + 1)).tolist()
        listed = ids[ids != NO_CLUSTER].tolist()
        return [listed[start:stop] for start, stop in pairwise(starts)]
