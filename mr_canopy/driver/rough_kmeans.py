"""K-means for many clusters. Its iterations are approximate, and the same on every runner."""

import logging
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mr_canopy.core import coarse, many_centers
from mr_canopy.core.clusters import Clusters
from mr_canopy.core.kmeans import either, settled_within
from mr_canopy.core.lattice import Lattice, Snapped
from mr_canopy.core.measures import Measure
from mr_canopy.core.points import Floats, Points, squared_norms, to_dense
from mr_canopy.core.sampling import Sample
from mr_canopy.driver import sampling
from mr_canopy.driver.session import Input
from mr_canopy.passes.rough_step import RoughStep, Totals

log = logging.getLogger(__name__)

_ALWAYS = 1000  # clusters; for fewer, down to `MANY_CENTERS`, the work decides
_MUCH_WORK = 2e10  # values visited in one exact iteration
_STRAY = 9  # times the mean cost
# An iteration that lowers the cost by a smaller share is the last.
_LEAST_GAIN, _LEAST_GAIN_IF_SMALL = 0.015, 0.0002


class Progress(NamedTuple):
    number: int
    clusters: Clusters
    delta: float
    is_settled: bool


class RoughKMeans:
    def __init__(
        self, data: Input, sample: Sample, seed: int, start: tuple[Lattice, Floats, float]
    ) -> None:
        self._data, self._seed = data, seed
        self._sample: Sample | None = sample  # until the seeds are sure
        self._centers: Snapped
        self._canopies: Snapped
        self._begin(*start)

    @classmethod
    def suiting(
        cls, data: Input, measure: Measure, sample: Sample, k: int, seed: int
    ) -> "RoughKMeans | None":
        """None where exact iterations are quick enough, or the only ones possible."""
        work = data.points * (k + 300) * (data.layout.dimensions + 16)
        is_many = k >= _ALWAYS or (k >= sampling.MANY_CENTERS and work > _MUCH_WORK)
        if not (is_many and Lattice.suits(measure, sample.points)):
            return None
        points, weights = to_dense(sample.points), sample.counts / sample.share
        start = many_centers.select(measure, points, weights, k, seed, data.session.site.cores)
        return start and cls(data, sample, seed, start)

    def iterations(self, most: int, given_delta: float | None = None) -> Iterator[Progress]:
        """Gives those whose centres are known in the data's own units, as the last one's are."""
        is_small = self._sample is not None and self._sample.is_complete
        least_gain = _LEAST_GAIN_IF_SMALL if is_small else _LEAST_GAIN
        totals = self._step(1, most == 1, seeks_strays=not is_small)
        if self._reseeded(totals.strays):
            totals = self._step(1, most == 1)
        lattice, measure = self._lattice, self._lattice.measure
        number, cost, is_settled = 1, math.inf, False
        while True:
            old, sizes = self._centers, np.maximum(totals.counts, 1)[:, None]
            means = np.where(totals.counts[:, None] > 0, totals.sums / sizes, old)
            self._centers = np.rint(means).astype(old.dtype)
            shifts = measure.distance(squared_norms(self._centers - old) ** 0.5 / lattice.scale)
            mean_cost = totals.cost / lattice.scale**2 / totals.counts.sum()
            log.info("Iteration %d: the mean cost is about %.4g", number, mean_cost)
            delta = settled_within(measure, mean_cost) if given_delta is None else given_delta
            has_stalled = given_delta is None and totals.cost > (1 - least_gain) * cost
            is_settled |= has_stalled or bool((shifts <= delta).all())
            if (centers := self._true_centers(totals, means)) is not None:
                clusters = replace(
                    Clusters.at(centers), counts=totals.counts, converged=shifts <= delta
                )
                yield Progress(number, clusters, delta, is_settled)
                if is_settled or number == most:
                    break
            number, cost = number + 1, totals.cost
            totals = self._step(number, is_settled or number == most, totals.at_edge)
        self._data.drop_cache(RoughStep.cache)

    def _step(
        self, number: int, is_last: bool, at_edge: int = 1, seeks_strays: bool = False
    ) -> Totals:
        lattice, lists = self._lattice, coarse.centers_by_canopy(self._canopies, self._centers)
        stray_cost = _STRAY * self._mean_cost * lattice.scale**2 if seeks_strays else None
        sums_truly = is_last and (lattice.offset is None or at_edge > 0)
        title = f"K-means, iteration {number}"
        step = RoughStep(
            lattice, self._canopies, self._centers, lists, stray_cost, sums_truly, title
        )
        return self._data.run(step, cached=not sums_truly).summary

    def _true_centers(self, totals: Totals, means: Floats) -> Points | None:
        """Means on the lattice serve if it is only shifted and scaled, and reaches every point."""
        lattice, measure = self._lattice, self._lattice.measure
        if totals.true_sums is not None:
            centers = measure.centers(totals.true_sums / np.maximum(totals.counts, 1)[:, None])
            return either((totals.counts > 0) & measure.measurable(centers), centers, self.seeds)
        if lattice.offset is None or totals.at_edge:
            return None
        return means / lattice.scale + lattice.offset

    def _begin(self, lattice: Lattice, seeds: Floats, mean_cost: float) -> None:
        self._lattice, self.seeds, self._mean_cost = lattice, seeds, mean_cost
        self._centers = lattice.snapped(seeds).astype(lattice.floats)
        self._canopies = coarse.canopies_of(self._centers, round(math.sqrt(2 * len(seeds))))

    def _reseeded(self, strays: Sample) -> bool:
        """A cluster that is small or far away may have escaped the sample."""
        measure, sample, self._sample = self._lattice.measure, self._sample, None
        assert sample is not None
        if len(strays) == 0 or not sampling.matter(
            measure, strays, self.seeds, self._mean_cost * self._data.points
        ):
            return False
        points, weights = sampling.widened(sample.points, sample.counts / sample.share, strays)
        cores = self._data.session.site.cores
        start = many_centers.select(
            measure, to_dense(points), weights, len(self.seeds), self._seed, cores
        )
        if start is None:
            raise TooFarApartError
        self._data.drop_cache(RoughStep.cache)
        self._begin(*start)
        return True


class TooFarApartError(Exception):
    """Some points are so far from the rest that no lattice holds both."""
