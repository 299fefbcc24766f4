"""Mahout's canopy algorithm, after McCallum, Nigam and Ungar (KDD 2000).

`CanopyPass` is the whole sequential method and what a mapper does. The reducer is in `merge.py`.
"""

from typing import NamedTuple

from mr_canopy.core.clusters import Clusters
from mr_canopy.core.moments import Batch, Moments, batches
from mr_canopy.core.points import Points, is_sparse
from mr_canopy.core.seeds import Seeds, Visit


class Prepared(NamedTuple):
    visit: Visit
    batches: list[Batch]
    unmeasurable: int


class CanopyPass:
    """Canopies over a stream of blocks, in memory that depends on the canopies alone."""

    def __init__(self, seeds: Seeds, model: Points) -> None:
        self.seeds = seeds
        self.moments = Moments(model)
        self.unmeasurable = 0

    def observe(self, points: Points) -> None:
        self.commit(self.prepare(points))

    def prepare(self, points: Points) -> Prepared:
        """The bulk of `observe`, which threads may do for several blocks ahead."""
        total, points = points.shape[0], self.seeds.measure.measurable_rows(points)
        visit = Visit(self.seeds, points)
        found = [
            b for pairs in visit.catch_up() for b in batches(points, pairs.rows, pairs.centers)
        ]
        return Prepared(visit, found, total - points.shape[0])

    def commit(self, prepared: Prepared) -> None:
        """The rest of `observe`, for one block at a time, in input order."""
        points = prepared.visit.points
        self.unmeasurable += prepared.unmeasurable
        for batch in prepared.batches:
            self.moments.absorb(batch)
        for pairs in prepared.visit.finish():
            self.moments.add(points, pairs.rows, pairs.centers)
        if is_sparse(points):
            self.seeds.limit.check_memory(self.moments.nbytes, len(self.seeds))

    def canopies(self, spreads: bool = True) -> Clusters:
        return Clusters.of(self.moments, len(self.seeds), spreads)
