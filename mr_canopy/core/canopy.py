"""Mahout's canopy algorithm, after McCallum, Nigam and Ungar (KDD 2000).

`CanopyPass` is the whole sequential method and what a mapper does. `CanopyMerge` is the reducer.
"""

from typing import NamedTuple

import numpy as np

from mr_canopy.core.clusters import Clusters
from mr_canopy.core.moments import Batch, Moments, batches
from mr_canopy.core.points import Points, is_sparse, squares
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


class CanopyMerge:
    """The pass again, over canopies' centres. Each counts once towards a merged centre, as in
    Mahout, while counts and spreads are pooled over the points behind them."""

    def __init__(self, seeds: Seeds, model: Points) -> None:
        self._seeds = seeds
        self._counts = np.zeros(0, dtype=np.int64)
        self._centers, self._between, self._within = (Moments(model) for _ in range(3))

    def observe(self, canopies: Clusters) -> None:
        measurable = self._seeds.measure.measurable(canopies.centers)
        if not measurable.all():
            canopies = canopies[np.flatnonzero(measurable)]
        centers, counts = canopies.centers, canopies.counts.astype(float)
        for rows, groups, _ in Visit(self._seeds, centers).finish():
            self._centers.add(centers, rows, groups)
            missing = max(groups.max(initial=-1) + 1 - len(self._counts), 0)
            self._counts = np.pad(self._counts, (0, missing))
            np.add.at(self._counts, groups, canopies.counts[rows])
            if canopies.radii is not None:
                self._between.add(centers, rows, groups, counts)
                self._within.add(squares(canopies.radii), rows, groups, counts)
        if is_sparse(centers):
            self._seeds.limit.check_memory(self._centers.nbytes, len(self._seeds))

    def canopies(self) -> Clusters:
        count = len(self._seeds)
        variances = squares(self._between.deviations(count)) + self._within.means(count)
        return Clusters(
            ids=np.arange(count),
            counts=self._counts,
            centers=self._centers.means(count),
            radii=variances**0.5,
            merged=self._centers.counts(count).astype(np.int64),
        )
