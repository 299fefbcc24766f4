"""Thresholds from a sample.

While T2 is wider than a cluster but narrower than the gaps between clusters, the number of
canopies stands still and they share no points. The finest such plateau is the recommendation.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mr_canopy.core import coverage
from mr_canopy.core.canopy import CanopyPass
from mr_canopy.core.coverage import Cover, Level
from mr_canopy.core.limits import CanopyLimit
from mr_canopy.core.measures import Measure
from mr_canopy.core.points import take
from mr_canopy.core.sampling import Sample
from mr_canopy.core.search import Search
from mr_canopy.core.seeds import Seeds
from mr_canopy.core.thresholds import Thresholds, rounded, scaled

_MOST_TRIALS, _TRIAL_WORK = 5, 50_000_000
_FEW = 20  # so few canopies can stand apart by luck, on the sides of one cloud


@dataclass(frozen=True)
class Suggestion:
    t1: float
    t2: float
    canopies: int  # expected
    found_structure: bool
    reason: str
    levels: list[Level]  # by falling T2


def suggest(measure: Measure, sample: Sample, k: int | None = None) -> Suggestion:
    """Thresholds that find the sample's clusters or, given `k`, about that many canopies."""
    levels = list(coverage.levels(measure, sample))
    plateau = _finest_plateau(measure, sample, levels)
    if plateau and k is None:
        level, pair = _best_of(measure, sample, plateau)
        reason = (
            f"from T2 {plateau[-1].t2:g} to {plateau[0].t2:g} the sample falls into about "
            f"{level.groups:,} canopies that share almost no points, so T2 is wider than a cluster "
            "and narrower than the gaps between them"
        )
        return Suggestion(pair.t1, pair.t2, level.canopies, True, reason, levels)

    wanted = k or round(min(math.sqrt(len(sample) / 2), 100))
    pair = Thresholds.paired(
        measure, None, rounded(coverage.t2_for(measure, sample.points, wanted))
    )
    canopies = Cover.of(measure, sample, pair.t2).level(sample).canopies
    reason = f"it comes nearest to {wanted:,} canopies in the sample"
    if k is None:
        reason = (
            "found no cluster structure: at no T2 do the canopies stand apart, so there is no "
            f"natural number of them. This pair only divides the data, into about {canopies:,}"
        )
    return Suggestion(pair.t1, pair.t2, canopies, plateau is not None, reason, levels)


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
        return True
    centers = Cover.of(measure, sample, middle.t2).centers(sample)[:256]
    if centers.shape[0] < 2:
        return False
    lengths = measure.length(np.sort(Search(measure, centers).distances(sample.points[:4000])))
    return bool((lengths[:, 0] > 0.8 * lengths[:, 1]).mean() < 0.015)


def _best_of(measure: Measure, sample: Sample, plateau: list[Level]) -> tuple[Level, Thresholds]:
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
        if error <= 0.01:
            return level, pair
        trials.append((error, level, pair))
    return min(trials, key=lambda trial: trial[0])[1:]


def _trial_error(measure: Measure, sample: Sample, pair: Thresholds, canopies: int) -> float:
    """By what share a pass and merge miss this many canopies, over some orders of the sample."""
    random, limit, errors = np.random.default_rng(0), CanopyLimit(len(sample)), []
    for _ in range(min(_TRIAL_WORK // (sample.points.size * (canopies + 100)) + 1, 12)):
        order = random.permutation(len(sample))
        found = CanopyPass(Seeds(measure, pair, limit))
        found.observe(take(sample.points, order))
        centers = found.canopies(spreads=False).centers
        merged = coverage.count_seeds(measure, centers, pair.t2, len(sample))
        errors.append(abs(merged - canopies) / canopies)
    return float(np.mean(errors))
