"""How many clusters a sample has, and thresholds for them.

While T2 is wider than a cluster but narrower than the gaps between clusters, the number of
canopies stands still and they share no points. Such a plateau finds thousands of clusters, but only
if they stand apart. `counting.py` finds up to some hundreds, even if they touch.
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
from mr_canopy.core.points import Points, is_sparse, take, to_dense, values_per_row
from mr_canopy.core.sampling import Sample
from mr_canopy.core.search import Search
from mr_canopy.core.seeds import Seeds
from mr_canopy.core.thresholds import Thresholds, rounded, scaled

_MOST_TRIALS, _TRIAL_WORK = 5, 50_000_000
_SLIGHT_ERROR = 0.01
_MOST_SPARSE_VALUES = 1_000_000
_MANY = 100  # so many that stand apart are beyond doubt, and slow to count
_FEW = 20  # so few canopies can stand apart by luck, on the sides of one cloud


@dataclass(frozen=True)
class Suggestion:
    t1: float
    t2: float
    canopies: int  # expected
    found_structure: bool
    reason: str
    levels: list[Level]  # by falling T2
    counts: list[Count] = field(default_factory=list)  # the best few numbers of clusters
    thresholds_suffice: bool = True  # else they only come near, and the first count is the answer

    @property
    def counted(self) -> Count | None:
        """The count that is recommended, by its centres or by thresholds that find the same."""
        return next((count for count in self.counts if count.clusters == self.canopies), None)

    def centers(self, measure: Measure, sample: Sample) -> Points:
        count = self.counted
        return count.centers if count else Cover.of(measure, sample, self.t2).centers(sample)


def suggest(measure: Measure, sample: Sample, k: int | None = None, seed: int = 0) -> Suggestion:
    """What finds the sample's clusters or, given `k`, thresholds for about that many canopies."""
    levels = list(coverage.levels(measure, sample))
    plateau = _finest_plateau(measure, sample, levels)
    if k is not None:
        pair = _pair_for(measure, sample, k)
        canopies = Cover.of(measure, sample, pair.t2).level(sample).canopies
        reason = f"it comes nearest to {k:,} canopies in the sample"
        return Suggestion(pair.t1, pair.t2, canopies, plateau is not None, reason, levels)

    is_many = plateau is not None and plateau[0].groups > _MANY
    counts = [] if is_many else counts_of(measure, sample, seed)
    is_structured = any(count.is_clear for count in counts)
    if plateau:
        error, level, pair = _best_of(measure, sample, plateau)
        counted = counts[0].clusters if is_structured else 0
        if level.canopies == counted or level.groups > 1.1 * counted:
            reason = (
                f"from T2 {plateau[-1].t2:g} to {plateau[0].t2:g} the sample falls into about "
                f"{level.groups:,} canopies that share almost no points, so T2 is wider than a "
                "cluster and narrower than the gaps between them"
            )
            suffice = error <= _SLIGHT_ERROR or level.canopies != counted
            return Suggestion(
                pair.t1, pair.t2, level.canopies, True, reason, levels, counts, suffice
            )

    wanted = counts[0].clusters if counts else round(math.sqrt(len(sample) / 2))
    pair = _pair_for(measure, sample, wanted)
    canopies = wanted if counts else Cover.of(measure, sample, pair.t2).level(sample).canopies
    reason = _verdict(canopies, counts)
    return Suggestion(pair.t1, pair.t2, canopies, is_structured, reason, levels, counts, not counts)


def _pair_for(measure: Measure, sample: Sample, canopies: int) -> Thresholds:
    t2 = rounded(coverage.t2_for(measure, sample.points, canopies))
    return Thresholds.paired(measure, None, t2)


def _verdict(clusters: int, counts: list[Count]) -> str:
    clear = [count.clusters for count in counts if count.is_clear]
    if not clear:
        return (
            "found no cluster structure: the points thin out nowhere, so there is no natural "
            f"number of clusters. This only divides the data, into {clusters:,}"
        )
    if clusters not in clear:
        return (
            f"the structure is faint: {clusters:,} clusters fit best, but some run into each "
            f"other, and only {clear[0]:,} are clearly parted"
        )
    coarser = [count for count in clear if count < 0.8 * clusters]
    return f"the structure is clear: the points thin out between the {clusters:,} clusters" + (
        f", which also form {coarser[0]:,} larger groups" if coarser else ""
    )


def _finest_plateau(measure: Measure, sample: Sample, levels: list[Level]) -> list[Level] | None:
    """Rounded values stand apart too, but are clusters only if they are few and all there is."""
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
    return (
        level.groups > 1 and level.entangled < 0.1 and level.alone < 0.2 and not is_one_and_strays
    )


def _is_real(measure: Measure, sample: Sample, plateau: list[Level]) -> bool:
    """Whether few points are about as near to their second centre as to their first."""
    middle = plateau[len(plateau) // 2]
    if middle.groups > _FEW:
        return _outlasts_rounding(measure, sample, middle)
    centers = Cover.of(measure, sample, middle.t2).centers(sample)[:256]
    if centers.shape[0] < 2:
        return False
    lengths = measure.length(np.sort(Search(measure, centers).distances(sample.points[:4000])))
    return bool((lengths[:, 0] > 0.8 * lengths[:, 1]).mean() < 0.015)


def _outlasts_rounding(measure: Measure, sample: Sample, level: Level) -> bool:
    """The rounded values of one wide column also stand apart, until they are spread out again."""
    if is_sparse(sample.points):
        return True
    spread = unrounded(to_dense(sample.points), np.random.default_rng(0))
    if np.array_equal(spread, to_dense(sample.points)):
        return True
    sample = replace(sample, points=spread)
    found = Cover.of(measure, sample, level.t2).level(sample)
    return _stands_apart(found) and abs(found.groups - level.groups) < 0.1 * level.groups


def _best_of(
    measure: Measure, sample: Sample, plateau: list[Level]
) -> tuple[float, Level, Thresholds]:
    """Start well clear of the fine end, since the input has longer tails than the sample. Go finer
    if, in trial runs, canopies reach into their neighbours and the merge joins them."""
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
