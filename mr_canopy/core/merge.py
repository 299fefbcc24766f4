"""The reducer's half of the algorithm: the canopy pass again, over the mappers' centres."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mr_canopy.core.canopy import CanopySettings
from mr_canopy.core.clusters import Clusters
from mr_canopy.core.limits import CanopyLimit
from mr_canopy.core.measures import Measure
from mr_canopy.core.moments import Moments
from mr_canopy.core.points import Points, is_sparse, squares
from mr_canopy.core.sampling import Sample, Sampler
from mr_canopy.core.search import Search
from mr_canopy.core.seeds import Seeds, Visit
from mr_canopy.core.thresholds import Thresholds, rounded, scaled, smallest_threshold

# These are shares of the spread among the mappers' centres. Once a merge has lost too much, it aims
# well below that line, since just under the line most clusters are still joined to another.
_LOSES_TOO_MUCH, _LOSES_LITTLE = 1 / 2, 1 / 3
_STEP = 0.9
_SAMPLED_CENTERS = 4_000


class Merged(NamedTuple):
    canopies: Clusters
    thresholds: Thresholds  # T3 and T4, as used


def merge(settings: CanopySettings, mapped: Iterable[Clusters]) -> Merged | None:
    """Merge the mappers' canopies, which may be read several times. None if there are none.

    Centres lie closer together than seeds, so in many dimensions the mappers' own thresholds
    would join nearly all of them. If they may, the thresholds fall until that stops.
    """
    measure, thresholds = settings.measure, settings.merge_thresholds
    limit, allowed, sample = CanopyLimit(settings.limit.most), _LOSES_TOO_MUCH, None
    while True:
        found = None
        for canopies in mapped:
            found = found or CanopyMerge(Seeds(measure, thresholds, limit), canopies.centers)
            found.observe(canopies)
        if found is None:
            return None
        merged = Merged(found.canopies(), thresholds)
        # Joining the copies that several mappers made of one canopy is no loss.
        if not settings.may_lower or len(merged.canopies) >= found.most_from_one_mapper:
            return merged
        sample = sample or _sample(measure, merged.canopies.centers, mapped)
        is_lowest = thresholds.t2 <= smallest_threshold(measure)
        if is_lowest or spread_lost(measure, sample, merged.canopies.centers) <= allowed:
            return merged
        allowed, thresholds = _LOSES_LITTLE, _lowered(measure, thresholds)


def spread_lost(measure: Measure, sample: Sample, centers: Points) -> float:
    """The sample's squared lengths to `centers`, as a share of those to its own mean."""
    moments, rows = Moments(sample.points, measure), np.arange(len(sample))
    moments.add(sample.points, rows, np.zeros_like(rows), sample.counts)

    def cost(of: Points) -> float:
        usable = measure.measurable_rows(of)  # opposite directions have a mean with none
        search = Search(measure, usable if usable.shape[0] else sample.points[:1])
        return float(measure.length(search.nearest(sample.points)[1]) ** 2 @ sample.counts)

    whole = cost(moments.means(1)) if len(sample) > 1 else 0
    return cost(centers) / whole if whole else 0


def _sample(measure: Measure, model: Points, mapped: Iterable[Clusters]) -> Sample:
    sampler = Sampler(model, _SAMPLED_CENTERS)
    return sampler.of(sampler.draw(measure.measurable_rows(some.centers)) for some in mapped)


def _lowered(measure: Measure, thresholds: Thresholds) -> Thresholds:
    pair = thresholds.t1, thresholds.t2
    return Thresholds(*(rounded(scaled(measure, threshold, _STEP)) for threshold in pair))


class CanopyMerge:
    """Merges the mappers' canopies with one pair of thresholds.

    Each canopy counts once towards a merged centre, as in Mahout. Counts and radii are pooled over
    the points behind the canopies.
    """

    def __init__(self, seeds: Seeds, model: Points) -> None:
        self.most_from_one_mapper = 0
        self._seeds = seeds
        self._counts = np.zeros(0, dtype=np.int64)
        self._centers, self._between = (Moments(model, seeds.measure) for _ in range(2))
        self._within = Moments(model)

    def observe(self, canopies: Clusters) -> None:
        # Each mapper numbers its canopies from 0, so the highest id says how many it found.
        self.most_from_one_mapper = max(self.most_from_one_mapper, int(canopies.ids.max()) + 1)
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
