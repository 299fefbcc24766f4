"""Thresholds from a sample.

Lower T2 step by step and count canopies. While T2 is wider than a cluster but narrower than the
gaps between clusters, the count stands still and canopies share no points. The finest such
plateau is the recommendation.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mr_canopy.core.measures import Measure
from mr_canopy.core.moments import Moments
from mr_canopy.core.points import Floats, Points
from mr_canopy.core.sampling import Sample
from mr_canopy.core.search import Search
from mr_canopy.core.seeds import CanopyLimit, Seeds, Thresholds
from mr_canopy.errors import TooManyCanopiesError

# Ratios are between lengths, so that they mean the same under squared and plain measures.
_T1_OVER_T2 = 1.25
_STEP = 2 ** (1 / 8)
_MOST_CANOPIES = 6_000


class Level(NamedTuple):
    """The sample's canopies at one T2, taking T1 = T2."""

    t2: float
    canopies: int  # expected of the whole input
    overlap: float  # the share of points in more than one canopy
    singletons: float  # the share of canopies with a single point
    groups: int  # the sample's canopies that are not singletons
    entangled: float  # the share of those that have a tenth of their points in another too
    grouped: float  # the share of points in those, less the share in the largest


@dataclass(frozen=True)
class Suggestion:
    t1: float
    t2: float
    canopies: int  # expected
    found_structure: bool
    reason: str
    levels: list[Level]  # by falling T2


def paired(measure: Measure, t1: float | None, t2: float | None) -> Thresholds:
    """Both thresholds, deriving either that is missing from the other."""
    if t1 is not None and t2 is not None:
        return Thresholds.checked(t1, t2)
    if t2 is not None:
        Thresholds.checked(t2, t2, ("T2", "T2"))
        return Thresholds(max(_rounded(_scaled(measure, t2, _T1_OVER_T2)), t2), t2)
    assert t1 is not None
    Thresholds.checked(t1, t1)
    return Thresholds(t1, _rounded(_scaled(measure, t1, 1 / _T1_OVER_T2)))


def suggest(measure: Measure, sample: Sample, k: int | None = None) -> Suggestion:
    """Thresholds that find the sample's clusters or, given `k`, about that many canopies."""
    levels = list(_levels(measure, sample))
    plateau = None if k else next(_plateaus(measure, sample, levels), None)
    if plateau:
        level = _best_of(measure, sample, plateau)
        widest = max(plateau[0].t2, _scaled(measure, level.t2, 1.02))
        t1 = _rounded(min(paired(measure, None, level.t2).t1, widest))
        reason = (
            f"from T2 {plateau[-1].t2:g} to {plateau[0].t2:g} the sample falls into about "
            f"{level.groups:,} canopies that share almost no points, so T2 is wider than a cluster "
            "and narrower than the gaps between them"
        )
        return Suggestion(t1, level.t2, level.canopies, True, reason, levels)
    wanted = k or round(min(np.sqrt(len(sample) / 2), 100)) or 1
    level = _level(measure, sample, _rounded(t2_for(measure, sample.points, wanted)), len(sample))
    reason = f"it comes nearest to {wanted:,} canopies in the sample"
    if k is None:
        reason = (
            "found no cluster structure: at no T2 do the canopies stand apart, so there is no "
            f"natural number of them. This pair only divides the data, into about {level.canopies:,}"
        )
    return Suggestion(
        paired(measure, None, level.t2).t1, level.t2, level.canopies, False, reason, levels
    )


def t2_for(measure: Measure, points: Points, wanted: int, tolerance: float = 0) -> float:
    """A T2 that gives about `wanted` canopies, and no fewer if that is possible."""
    wide, narrow = _widest(measure, points), None
    floor = smallest_threshold(measure)
    for _ in range(60):
        middle = _scaled(measure, wide, 1 / 4) if narrow is None else float(np.sqrt(wide * narrow))
        middle = max(middle, floor)
        count = count_seeds(measure, points, middle, 2 * wanted)
        if (
            wanted <= count <= wanted * (1 + tolerance)
            or count == points.shape[0] <= wanted
            or middle == floor
        ):
            return middle
        wide, narrow = (middle, narrow) if count < wanted else (wide, middle)
        if narrow and wide < 1.002 * narrow:
            break
    return narrow or floor


def smallest_threshold(measure: Measure) -> float:
    """Points nearer than this are, within rounding, at distance 0."""
    return 2 * measure.noise


def count_seeds(measure: Measure, points: Points, t2: float, most: int) -> int:
    """How many seeds there are, or `most + 1` if more."""
    try:
        return len(seeds_at(measure, points, t2, most))
    except TooManyCanopiesError:
        return most + 1


def seeds_at(measure: Measure, points: Points, t2: float, most: int) -> Seeds:
    seeds = Seeds(measure, Thresholds(t2, t2), CanopyLimit(most))
    seeds.extend(points)
    return seeds


def expected_canopies(measure: Measure, sample: Sample, t2: float) -> int:
    return _level(measure, sample, t2, len(sample)).canopies


def _levels(measure: Measure, sample: Sample) -> Iterator[Level]:
    """From one canopy down to a few points each, striding over long stretches with no change."""
    most = int(min(max(sample.counts.sum() / 2, 2), _MOST_CANOPIES, len(sample)))
    last, steps, unchanged = (
        _level(measure, sample, _rounded(_widest(measure, sample.points)), len(sample)),
        1,
        0,
    )
    yield last
    while last.t2 > smallest_threshold(measure) and (last.canopies < len(sample) or unchanged < 4):
        try:
            level = _level(
                measure, sample, _rounded(_scaled(measure, last.t2, _STEP**-steps)), most
            )
        except TooManyCanopiesError:
            level = None
        is_flat = level is not None and abs(level.canopies - last.canopies) <= 0.01 * last.canopies
        if steps > 1 and not is_flat:
            steps, unchanged = steps // 2, 0
            continue
        if level is None:
            return
        unchanged = unchanged + 1 if is_flat else 0
        steps *= 2 if unchanged > 1 and steps < 64 else 1
        last = level
        yield level


def _level(measure: Measure, sample: Sample, t2: float, most: int) -> Level:
    search, weights = seeds_at(measure, sample.points, t2, most).search, sample.counts
    assert search is not None
    sizes, shared = np.zeros(search.count), np.zeros(search.count)
    overlapping = 0.0
    for rows, canopies, _ in search.within(sample.points, t2):
        homes = np.bincount(rows, minlength=len(sample))
        sizes += np.bincount(canopies, weights[rows], search.count)
        shared += np.bincount(canopies, weights[rows] * (homes[rows] > 1), search.count)
        overlapping += weights[homes > 1].sum()
    is_group, total = sizes > 1, weights.sum()
    return Level(
        t2=t2,
        canopies=_extrapolated(sizes, total, sample.share),
        overlap=float(overlapping / total),
        singletons=float(1 - is_group.mean()),
        groups=int(is_group.sum()),
        entangled=float((shared > 0.1 * sizes)[is_group].sum() / max(is_group.sum(), 1)),
        grouped=float(((total - (~is_group).sum()) - sizes.max()) / total),
    )


def _extrapolated(sizes: Floats, sampled: float, share: float) -> int:
    """Canopies with one or two members show how many the sample missed (Chao's estimator)."""
    once, twice = (sizes == 1).sum(), (sizes == 2).sum()
    unseen = once * max(once - 1, 0) / (2 * (twice + 1))
    if unseen == 0:
        return len(sizes)
    return round(len(sizes) - unseen * np.expm1(-(1 / share - 1) * once / unseen))


def _plateaus(measure: Measure, sample: Sample, levels: list[Level]) -> Iterator[list[Level]]:
    """Runs of levels at which the same canopies stand apart, finest first."""
    total = sample.counts.sum()

    def stands_apart(level: Level) -> bool:
        alone = level.groups * level.singletons / max(1 - level.singletons, 1e-9) / total
        return level.groups > 1 and level.entangled < 0.1 and level.grouped > 0.02 and alone < 0.2

    stop = len(levels)
    while stop:
        finest, start = levels[stop - 1], stop
        while (
            start
            and stands_apart(levels[start - 1])
            and abs(levels[start - 1].groups - finest.groups) < 0.1 * finest.groups
        ):
            start -= 1
        run = levels[start:stop]
        # A few canopies can stand apart by luck, on the two sides of one cloud.
        if run and (finest.groups > 20 or _has_valleys(measure, sample, run[len(run) // 2].t2)):
            yield run
        stop = min(start, stop - 1)


def _best_of(measure: Measure, sample: Sample, plateau: list[Level]) -> Level:
    """Well clear of the fine end, since the input has longer tails than the sample, yet fine
    enough that the merge of mappers' canopies, whose centres lie closer than seeds, keeps them."""
    fine, coarse = (float(measure.length(level.t2)) for level in (plateau[-1], plateau[0]))
    target = min(np.sqrt(fine * coarse) * 1.01, 3 * fine)
    best = min(plateau, key=lambda level: abs(np.log(measure.length(level.t2) / target)))
    for level in plateau[plateau.index(best) :]:
        centers = _centers(measure, sample, level.t2)
        if count_seeds(measure, centers, level.t2, centers.shape[0]) >= 0.97 * centers.shape[0]:
            return level
    return plateau[-1]


def _has_valleys(measure: Measure, sample: Sample, t2: float) -> bool:
    """Whether few points are about as near to their second centre as to their first."""
    centers = _centers(measure, sample, t2)[:256]
    lengths = measure.length(
        np.sort(Search(measure, centers).distances(sample.points[:4000]), axis=1)
    )
    return lengths.shape[1] > 1 and bool((lengths[:, 0] > 0.8 * lengths[:, 1]).mean() < 0.015)


def _centers(measure: Measure, sample: Sample, t2: float) -> Points:
    search, moments = (
        seeds_at(measure, sample.points, t2, len(sample)).search,
        Moments(sample.points),
    )
    assert search is not None
    for rows, canopies, _ in search.within(sample.points, t2):
        moments.add(sample.points, rows, canopies, sample.counts)
    return measure.measurable_rows(moments.means(search.count))


def _widest(measure: Measure, points: Points) -> float:
    """A T2 at which the first point covers all."""
    farthest = Search(measure, points[:1]).nearest(points)[1].max()
    return (
        _scaled(measure, float(farthest), 1.05) if farthest > smallest_threshold(measure) else 1.0
    )


def _scaled(measure: Measure, distance: float, ratio: float) -> float:
    return float(measure.distance(measure.length(distance) * ratio))


def _rounded(threshold: float) -> float:
    return float(f"{threshold:.3g}")
