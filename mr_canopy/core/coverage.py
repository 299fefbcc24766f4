"""How a sample's canopies change as T2 falls."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mr_canopy.core.limits import CanopyLimit
from mr_canopy.core.measures import Measure
from mr_canopy.core.moments import Moments
from mr_canopy.core.points import Floats, Ints, Points, totals_by
from mr_canopy.core.sampling import Sample
from mr_canopy.core.search import Search
from mr_canopy.core.seeds import Seeds, Visit
from mr_canopy.core.thresholds import Thresholds, rounded, scaled, smallest_threshold
from mr_canopy.errors import TooManyCanopiesError

_STEP = 2 ** (-1 / 8)
_MOST_CANOPIES = 6_000


class Level(NamedTuple):
    """The sample's canopies at one T2, taking T1 = T2."""

    t2: float
    canopies: int  # expected of the whole input
    overlap: float  # the share of points in more than one canopy
    singletons: float  # the share of canopies with a single point
    groups: int  # how many of the sample's canopies have more
    entangled: float  # the share of those that have a tenth of their points in another too
    alone: float  # the share of points in singletons
    largest: float  # the share of points in the largest canopy
    pointlike: float  # the share of groups that are one point, repeated


class Cover(NamedTuple):
    """The memberships of a sample at one T2."""

    t2: float
    seeds: Search
    rows: Ints
    canopies: Ints
    distances: Floats | None = None

    @classmethod
    def of(cls, measure: Measure, sample: Sample, t2: float, most: int | None = None) -> "Cover":
        seeds = Seeds(measure, Thresholds(t2, t2), CanopyLimit(most or len(sample)))
        found = list(Visit(seeds, sample.points).finish())
        assert seeds.search is not None
        rows, canopies, _ = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(rows, kind="stable")
        return cls(t2, seeds.search, rows[order], canopies[order])

    def narrowed(self, sample: Sample, t2: float, most: int) -> "Cover":
        """The cover at a smaller T2. Seeds that still reach every point stay the seeds."""
        distances = self.distances
        if distances is None and len(self.rows) < 1.5 * len(sample):
            distances = self.seeds.between(sample.points, self.rows, self.canopies)
        if distances is not None:
            kept = distances < t2
            if np.bincount(self.rows[kept], minlength=len(sample)).all():
                return Cover(t2, self.seeds, self.rows[kept], self.canopies[kept], distances[kept])
        return Cover.of(self.seeds.measure, sample, t2, most)

    def centers(self, sample: Sample) -> Points:
        moments = Moments(sample.points, self.seeds.measure)
        moments.add(sample.points, self.rows, self.canopies, sample.counts)
        return self.seeds.measure.measurable_rows(moments.means(self.seeds.count))

    def level(self, sample: Sample) -> Level:
        weights, total = sample.counts[self.rows], sample.counts.sum()
        overlaps = np.bincount(self.rows) > 1
        sizes = totals_by(self.canopies, weights)
        shared = totals_by(self.canopies, weights * overlaps[self.rows])
        is_group = sizes > 1
        groups = max(is_group.sum(), 1)
        return Level(
            t2=self.t2,
            canopies=_extrapolated(sizes, sample.share),
            overlap=float(sample.counts[overlaps].sum() / total),
            singletons=float(1 - is_group.mean()),
            groups=int(is_group.sum()),
            entangled=float((shared > 0.1 * sizes)[is_group].sum() / groups),
            alone=float((~is_group).sum() / total),
            largest=float(sizes.max() / total),
            pointlike=float((np.bincount(self.canopies) == 1)[is_group].sum() / groups),
        )


def levels(measure: Measure, sample: Sample) -> Iterator[Level]:
    """The levels from a T2 that gives one canopy, down to one that leaves a few points in each."""
    most = int(min(max(sample.counts.sum() / 2, 2), _MOST_CANOPIES))
    cover, all_apart = Cover.of(measure, sample, rounded(_widest(measure, sample.points))), 0
    while all_apart < 8 and cover.t2 > smallest_threshold(measure):
        yield cover.level(sample)
        all_apart += cover.seeds.count == len(sample)
        try:
            cover = cover.narrowed(sample, rounded(scaled(measure, _reach(cover), _STEP)), most)
        except TooManyCanopiesError:
            return


def t2_for(measure: Measure, points: Points, wanted: int, tolerance: float = 0) -> float:
    """A T2 that gives about `wanted` canopies, and no fewer if that is possible."""
    wide, narrow, floor = _widest(measure, points), None, smallest_threshold(measure)
    wanted = min(wanted, points.shape[0])
    while narrow is None or wide > 1.002 * narrow:
        middle = max(
            scaled(measure, wide, 1 / 4) if narrow is None else wide**0.5 * narrow**0.5, floor
        )
        count = count_seeds(measure, points, middle, 2 * wanted)
        if wanted <= count <= wanted * (1 + tolerance) or middle == floor:
            return middle
        wide, narrow = (middle, narrow) if count < wanted else (wide, middle)
    return narrow


def count_seeds(measure: Measure, points: Points, t2: float, most: int) -> int:
    """How many seeds there are, or `most + 1` if more."""
    try:
        return len(seed_rows(measure, points, t2, most))
    except TooManyCanopiesError:
        return most + 1


def seed_rows(measure: Measure, points: Points, t2: float, most: int) -> Ints:
    return Seeds(measure, Thresholds(t2, t2), CanopyLimit(most)).extend(points)


def _reach(cover: Cover) -> float:
    """The cover's T2, or less if the next steps would change nothing."""
    if cover.distances is None or not cover.distances.any():
        return cover.t2
    measure = cover.seeds.measure
    unchanged_to = scaled(measure, float(cover.distances.max()), 4)
    return min(cover.t2, max(unchanged_to, scaled(measure, cover.t2, 1 / 16)))


def _widest(measure: Measure, points: Points) -> float:
    """A T2 at which the first point covers all."""
    farthest = float(Search(measure, points[:1]).nearest(points)[1].max())
    return scaled(measure, farthest, 1.05) if farthest > smallest_threshold(measure) else 1.0


def _extrapolated(sizes: Floats, share: float) -> int:
    """Canopies with one or two members show how many the sample missed (Chao's estimator)."""
    once, twice = (sizes == 1).sum(), (sizes == 2).sum()
    unseen = once * (once - 1) / (2 * (twice + 1))
    if unseen == 0:
        return len(sizes)
    return round(len(sizes) - unseen * np.expm1(-(1 / share - 1) * once / unseen))
