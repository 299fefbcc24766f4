"""The points nearest to each centre: exact counts for canopies, and one step of k-means."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mr_canopy.core.assignment import NO_CLUSTER, Assigner, Nearest
from mr_canopy.core.moments import Batch, Moments, batches
from mr_canopy.core.points import Points
from mr_canopy.formats.block import Block
from mr_canopy.passes.task import Pass, Task


class Members(NamedTuple):
    sums: list[Batch]
    cost: float  # the sum of the points' squared lengths to their centres
    zero_vectors: int
    rejected: int  # as outliers

    @classmethod
    def of(cls, assigner: Assigner, points: Points, nearest: Nearest) -> "Members":
        placed = np.flatnonzero(nearest.positions != NO_CLUSTER)
        return cls(
            batches(assigner.measure.summands(points), placed, nearest.positions[placed]),
            float(np.sum(assigner.measure.length(nearest.distances[placed]) ** 2)),
            points.shape[0] - len(placed),
            int(nearest.rejected.sum()),
        )


class Census:
    """A running total of `Members`."""

    def __init__(self, assigner: Assigner, parts: Iterable[Members] = ()) -> None:
        """The assigner's centres must be dense or sparse as the points are."""
        self.moments = Moments(assigner.centers, assigner.measure)
        self.cost, self.zero_vectors, self.rejected = 0.0, 0, 0
        for members in parts:
            self.add(members)

    def add(self, members: Members) -> None:
        for batch in members.sums:
            self.moments.absorb(batch)
        self.cost += members.cost
        self.zero_vectors += members.zero_vectors
        self.rejected += members.rejected

    def total(self) -> Members:
        return Members([self.moments.as_batch()], self.cost, self.zero_vectors, self.rejected)


@dataclass(frozen=True)
class CountMembers(Pass[Members]):
    assigner: Assigner  # whose centres are dense or sparse as the points are
    title: str = "Assigning points"

    def summarise(self, task: Task) -> Members:
        census = Census(self.assigner)
        for points, members in task.input.map(self._members):
            census.add(members)
            if task.keep:
                task.keep(Block(points))
        return census.total()

    def merge(self, summaries: Iterator[Members]) -> Members:
        return Census(self.assigner, summaries).total()

    def _members(self, block: Block) -> tuple[Points, Members]:
        points = block.points
        return points, Members.of(self.assigner, points, self.assigner.nearest(points))
