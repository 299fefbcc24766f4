"""How many clusters a sample has, and thresholds for them.

While T2 is wider than a cluster but narrower than the gaps between clusters, the canopies do not
overlap, and their number stays the same as T2 changes. Such a range of T2 is a *plateau*. It can
show thousands of clusters, but only if they are well apart. `counting.py` finds up to some
hundreds, even if they touch.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from mr_canopy.core import coverage
from mr_canopy.core.canopy import CanopyPass
from mr_canopy.core.counting import Count, counts_of, unrounded
from mr_canopy.core.coverage import Cover, Level
from mr_canopy.core.limits import CanopyLimit
from mr_canopy.core.measures import Measure
from mr_canopy.core.points import Floats, Points, is_sparse, take, to_dense, values_per_row
from mr_canopy.core.sampling import Sample
from mr_canopy.core.search import Search
from mr_canopy.core.seeds import Seeds
from mr_canopy.core.thresholds import Thresholds, rounded, scaled

_MOST_TRIALS = 5
_TRIAL_WORK = 50_000_000
_SLIGHT_ERROR = 0.01
_MOST_SPARSE_VALUES = 1_000_000
_MANY = 100  # a plateau of more canopies is beyond doubt, and counting them would be slow
_FEW = 20  # this few canopies can be apart by luck, on the sides of one cloud
_WELL_APART = 0.6  # a point's length to its centre, over that to the next, on average


@dataclass(frozen=True)
class Suggestion:
    t1: float
    t2: float
    canopies: int  # expected
    found_structure: bool
    reason: str  # whole sentences
    levels: list[Level]  # by falling T2
    counts: list[Count] = field(default_factory=list)  # the best few numbers of clusters
    thresholds_suffice: bool = True  # if not, only the first count's centres give the answer

    @property
    def counted(self) -> Count | None:
        """The count that has the suggested number of clusters, if there is one."""
        return next((count for count in self.counts if count.clusters == self.canopies), None)

    def centers(self, measure: Measure, sample: Sample) -> Points:
        count = self.counted
        return count.centers if count else Cover.of(measure, sample, self.t2).centers(sample)


def suggest(measure: Measure, sample: Sample, k: int | None = None, seed: int = 0) -> Suggestion:
    """Thresholds that find the sample's clusters or, given `k`, about that many canopies."""
    levels = list(coverage.levels(measure, sample))
    plateau = _finest_plateau(measure, sample, levels)
    if k is not None:
        pair = _pair_for(measure, sample, k)
        canopies = Cover.of(measure, sample, pair.t2).level(sample).canopies
        reason = f"This T2 comes nearest to giving {k:,} canopies in the sample."
        return Suggestion(pair.t1, pair.t2, canopies, plateau is not None, reason, levels)

    is_many = plateau is not None and plateau[0].groups > _MANY
    counts = [] if is_many else counts_of(measure, sample, seed)
    is_structured = any(count.is_clear for count in counts)
    if plateau:
        error, level, pair = _best_of(measure, sample, plateau)
        counted = counts[0].clusters if is_structured else 0
        if level.canopies == counted or level.groups > 1.1 * counted:
            reason = (
                f"For any T2 from {plateau[-1].t2:g} to {plateau[0].t2:g}, the sample falls into "
                f"about {level.groups:,} canopies that share almost no points. Such a T2 is wider "
                "than a cluster, and narrower than the gaps between clusters."
            )
            suffice = error <= _SLIGHT_ERROR or level.canopies != counted
            return Suggestion(
                pair.t1, pair.t2, level.canopies, True, reason, levels, counts, suffice
            )

    wanted = counts[0].clusters if counts else round(math.sqrt(len(sample) / 2))
    pair = _pair_for(measure, sample, wanted)
    canopies = wanted if counts else Cover.of(measure, sample, pair.t2).level(sample).canopies
    reason = _verdict(measure, sample, counts)
    return Suggestion(pair.t1, pair.t2, canopies, is_structured, reason, levels, counts, not counts)


def _pair_for(measure: Measure, sample: Sample, canopies: int) -> Thresholds:
    t2 = rounded(coverage.t2_for(measure, sample.points, canopies))
    return Thresholds.paired(measure, None, t2)


def _verdict(measure: Measure, sample: Sample, counts: list[Count]) -> str:
    """How far the first of the counts can be trusted."""
    clear = [count.clusters for count in counts if count.is_clear]
    if not clear:
        return (
            "The sample shows no cluster structure, so there is no natural number of clusters. "
            "This choice splits the data into parts of no special meaning."
        )
    clusters = counts[0].clusters
    if clusters not in clear:
        return (
            f"The structure is faint: {clusters:,} clusters fit best, but some run into each "
            f"other, and only {clear[0]:,} groups have gaps between them."
        )
    gaps = f"the points thin out between the {clusters:,} clusters"
    first, second = _lengths_to_nearest_two(measure, counts[0].centers, sample.points[:1000])
    if first.sum() > _WELL_APART * second.sum():
        return (
            f"The clusters are weakly separated: {gaps}, but many points are not much nearer to "
            "their own centre than to the next."
        )
    if coarser := [count for count in clear if count < 0.8 * clusters]:
        return f"The structure is clear: {gaps}, which also form {coarser[0]:,} larger groups."
    return f"The structure is clear: {gaps}."


def _finest_plateau(measure: Measure, sample: Sample, levels: list[Level]) -> list[Level] | None:
    """Repeated values make plateaus too. They count only if they are few, and nothing else does."""
    runs = list(_plateaus(levels))
    clouds = [run for run in runs if run[-1].pointlike <= 0.5]
    values = [run for run in runs if run[-1].pointlike > 0.5 and run[-1].groups <= _FEW]
    return next((run for run in clouds + values if _is_real(measure, sample, run)), None)


def _plateaus(levels: list[Level]) -> Iterator[list[Level]]:
    """Runs of levels at which the same canopies stand apart, finest first."""
    run: list[Level] = []
    for level in reversed(levels):
        is_like_run = bool(run) and abs(level.groups - run[-1].groups) < 0.1 * run[-1].groups
        if run and not (is_like_run and _stands_apart(level)):
            yield run
            run = []
        if _stands_apart(level):
            run.insert(0, level)
    if run:
        yield run


def _stands_apart(level: Level) -> bool:
    is_one_and_strays = level.largest + level.alone > 0.98
    is_tidy = level.entangled < 0.1 and level.alone < 0.2
    return level.groups > 1 and is_tidy and not is_one_and_strays


def _is_real(measure: Measure, sample: Sample, plateau: list[Level]) -> bool:
    """Whether few points are about as near to their second centre as to their first."""
    middle = plateau[len(plateau) // 2]
    if middle.groups > _FEW:
        return _outlasts_rounding(measure, sample, middle)
    centers = Cover.of(measure, sample, middle.t2).centers(sample)[:256]
    if centers.shape[0] < 2:
        return False
    first, second = _lengths_to_nearest_two(measure, centers, sample.points[:4000])
    return bool((first > 0.8 * second).mean() < 0.015)


def _lengths_to_nearest_two(measure: Measure, centers: Points, points: Points) -> Floats:
    return measure.length(np.sort(Search(measure, centers).distances(points))[:, :2].T)


def _outlasts_rounding(measure: Measure, sample: Sample, level: Level) -> bool:
    """The rounded values of one wide column also stand apart, until they are spread out again."""
    if is_sparse(sample.points):
        return True
    points = to_dense(sample.points)
    spread = unrounded(points, np.random.default_rng(0))
    if np.array_equal(spread, points):
        return True
    sample = replace(sample, points=spread)
    found = Cover.of(measure, sample, level.t2).level(sample)
    return _stands_apart(found) and abs(found.groups - level.groups) < 0.1 * level.groups


def _best_of(
    measure: Measure, sample: Sample, plateau: list[Level]
) -> tuple[float, Level, Thresholds]:
    """The level of the plateau to use, with its error in trial runs and its thresholds.

    Start well clear of the fine end, since the input has longer tails than the sample. Go finer
    if canopies reach into their neighbours, so that the merge joins them.
    """
    fine, coarse = (float(measure.length(level.t2)) for level in (plateau[-1], plateau[0]))
    target = min(math.sqrt(fine * coarse) * 1.01, 3 * fine)
    start = min(plateau, key=lambda level: abs(math.log(measure.length(level.t2) / target)))
    trials = []
    for level in plateau[plateau.index(start) :][:_MOST_TRIALS]:
        pair = Thresholds.paired(measure, None, level.t2)
        if scaled(measure, pair.t1, 1.25) > plateau[0].t2:
            pair = Thresholds(rounded(scaled(measure, level.t2, 1.02)), level.t2)
        error = _trial_error(measure, sample, pair, round(level.groups / (1 - level.singletons)))
        if error <= _SLIGHT_ERROR:
            return error, level, pair
        trials.append((error, level, pair))
    return min(trials, key=lambda trial: trial[0])


def _trial_error(measure: Measure, sample: Sample, pair: Thresholds, canopies: int) -> float:
    """By what share a pass and merge miss this many canopies, over some orders of the sample."""
    random, limit, errors = np.random.default_rng(0), CanopyLimit(len(sample)), []
    rows = len(sample)
    if is_sparse(sample.points):  # canopies that overlap would each come to hold all its terms
        rows = max(_MOST_SPARSE_VALUES // values_per_row(sample.points), 8 * canopies)
    for _ in range(min(_TRIAL_WORK // (sample.points.size * (canopies + 100)) + 1, 12)):
        order = random.permutation(len(sample))[:rows]
        found = CanopyPass(Seeds(measure, pair, limit))
        found.observe(take(sample.points, order))
        centers = found.canopies(spreads=False).centers
        merged = coverage.count_seeds(measure, centers, pair.t2, len(sample))
        errors.append(abs(merged - canopies) / canopies)
    return float(np.mean(errors))
