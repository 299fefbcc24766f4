"""Exactly k centres from a sample, for `-k`.

Find about 3k canopies, pick k of them greedily by the cost that each saves, and let those settle
on the sample. Canopies depend on the order of the points, so try a few orders and keep the best.
"""

import heapq
from typing import NamedTuple

import numpy as np

from mr_canopy.core.coverage import seed_rows, t2_for
from mr_canopy.core.kmeans import either, means_by
from mr_canopy.core.measures import Measure
from mr_canopy.core.points import Floats, Ints, Points, is_sparse, slices, stack, take, totals_by
from mr_canopy.core.search import Search
from mr_canopy.core.threads import core_count
from mr_canopy.core.thresholds import smallest_threshold
from mr_canopy.errors import TooManyCanopiesError

_MOST_SPARE_CANDIDATES = 2_000  # the greedy choice takes time in the square of all
_MOST_ATTEMPTS, _MOST_STEPS = 12, 40
_SETTLING_WORK = 2e9
_WORK = 3e7  # for all attempts together, in values visited per step


class Selection(NamedTuple):
    centers: Points
    cost: float  # the weighted sum of squared lengths to the nearest centre
    reach: float  # the largest distance to one


def select(measure: Measure, points: Points, weights: Floats, k: int, seed: int = 0) -> Selection:
    """At least `k` points must be at a distance above 0 from each other."""
    total = points.shape[0]
    step_work = points.size * (10 if is_sparse(points) else 1) + (total + 100 * k) * k
    random, attempts, t2 = np.random.default_rng(seed % 2**64), [], None
    for _ in range(int(np.clip(_WORK / step_work, 1, _MOST_ATTEMPTS))):
        shuffled = take(points, random.permutation(total))
        t2 = t2 or t2_for(measure, shuffled, k + min(2 * k, _MOST_SPARE_CANDIDATES), tolerance=0.2)
        sizes, candidates, _ = _step(measure, points, weights, _seeds(measure, shuffled, t2, k))
        chosen = take(candidates, _most_saving(measure, candidates, sizes, k))
        steps = int(np.clip(_SETTLING_WORK / step_work, 3, _MOST_STEPS))
        attempts.append(settled(measure, points, weights, chosen, steps))
    return min(attempts, key=lambda attempt: attempt.cost)


def _seeds(measure: Measure, points: Points, t2: float, k: int) -> Points:
    """The seeds at about this T2: at least `k`, and not many times more."""
    most = 8 * k
    while True:
        try:
            rows = seed_rows(measure, points, t2, most)
        except TooManyCanopiesError:  # where all distances are alike, the count leaps
            rows = seed_rows(measure, points[:most], t2, most)
            most *= 2
        if len(rows) >= k:
            return take(points, rows)
        t2 = max(t2 / 2, smallest_threshold(measure) / 2)


def _step(
    measure: Measure, points: Points, weights: Floats, centers: Points
) -> tuple[Floats, Points, Floats]:
    """The weight nearest to each centre, where that moves it, and each point's distance."""
    nearest, distances = Search(measure, centers).nearest(points, core_count())
    sizes = totals_by(nearest, weights, centers.shape[0])
    means = means_by(measure, points, nearest, weights, len(sizes))
    return sizes, either((sizes > 0) & measure.measurable(means), means, centers), distances


def _most_saving(measure: Measure, candidates: Points, sizes: Floats, k: int) -> Ints:
    """Pick `k` of the candidates, each time the one that saves most cost.

    Savings only shrink as centres are added, so an old saving is an upper bound, and most need
    never be worked out again.
    """
    search, count = Search(measure, candidates), candidates.shape[0]

    def costs(rows: Ints | slice) -> Floats:
        return measure.length(search.distances(candidates[rows])) ** 2

    parts = list(slices(count, (1 << 20) // count))
    chosen = [int(np.concatenate([costs(part) @ sizes for part in parts]).argmin())]
    paid = costs(np.array(chosen))[0]
    queue = [(-np.inf, row) for row in range(count) if row != chosen[0]]
    while len(chosen) < k:
        rows = np.array([heapq.heappop(queue)[1] for _ in range(min(32, len(queue)))])
        offers, waiting = costs(rows), np.ones(len(rows), dtype=bool)
        while True:
            savings = np.where(waiting, np.maximum(paid - offers, 0) @ sizes, -1)
            best = savings.argmax()
            if len(chosen) == k or not waiting[best] or (queue and savings[best] < -queue[0][0]):
                break
            chosen.append(int(rows[best]))
            paid, waiting[best] = np.minimum(paid, offers[best]), False
        for saving, row in zip(savings[waiting].tolist(), rows[waiting].tolist(), strict=True):
            heapq.heappush(queue, (-saving, row))
    return np.sort(chosen)


def settled(
    measure: Measure, points: Points, weights: Floats, centers: Points, steps: int
) -> Selection:
    """Steps of k-means until they stop paying. Centres with no point move to the farthest."""
    best = None
    for step in range(steps + centers.shape[0]):
        sizes, moved, distances = _step(measure, points, weights, centers)
        if not sizes.all():
            farthest = np.argsort(-distances)[: np.count_nonzero(sizes == 0)]
            centers = stack([take(centers, np.flatnonzero(sizes)), take(points, farthest)])
            continue
        cost = float(measure.length(distances) ** 2 @ weights)
        found = Selection(centers, cost, float(distances.max()))
        if best and (cost >= (1 - 2e-5) * best.cost or step >= steps):
            return min(best, found, key=lambda selection: selection.cost)
        best, centers = found, moved
    return best or Selection(centers, np.inf, np.inf)
