"""Thousands of centres from a sample, in time that grows little faster than their number.

Candidates are drawn in rounds, each with odds that grow with its squared distance from the earlier
ones, as in k-means|| (Bahmani et al., 2012). Then the pairs that cost least to join are joined, as
in Ward's method, until k are left. Both look only within coarse canopies.
"""

import math

import numpy as np

from mr_canopy.core import coarse
from mr_canopy.core.lattice import Lattice, Snapped, half_norms, nearest, sums_by
from mr_canopy.core.measures import Measure
from mr_canopy.core.points import Floats, Ints, distinct, slices, squared_norms, to_dense, totals_by
from mr_canopy.core.screens.screen import CACHED_TILE
from mr_canopy.core.threads import in_threads

_CANDIDATES = 2  # drawn for each centre that is wanted
_GROWTH = 0.3  # each round adds this share to the candidates
_FEW = 100  # so few new candidates are not worth threads


def select(
    measure: Measure, points: Floats, weights: Floats, k: int, seed: int, threads: int
) -> tuple[Lattice, Floats, float] | None:
    """A lattice, `k` centres, and the mean squared length to them. None if no lattice will do."""
    for is_fine in (False, True):
        lattice = Lattice.around(measure, points, is_fine)
        snapped = lattice.snapped(points).astype(lattice.floats)
        groups = _grouped(snapped, weights, k, seed, threads)
        if groups.max() + 1 < k:
            continue
        sums = sums_by(groups, k, measure.summands(points), weights)
        centers = to_dense(measure.centers(sums / totals_by(groups, weights)[:, None]))
        targets, parts = lattice.snapped(centers), slices(len(groups), 1024)
        costs = [squared_norms(snapped[part] - targets[groups[part]]) for part in parts]
        cost = float(np.average(np.concatenate(costs), weights=weights))
        if lattice.resolves(cost, snapped.shape[1]):
            return lattice, centers, cost / lattice.scale**2
    return None


def _grouped(points: Snapped, weights: Floats, k: int, seed: int, threads: int) -> Ints:
    """The group of each point, from 0. There are `k` groups, unless fewer points differ."""
    canopies = coarse.canopies_of(points, round(math.sqrt(k) / 2))
    candidates = _by_candidate(points, weights, _CANDIDATES * k, canopies, seed, threads)
    groups = distinct(candidates)[1]
    sizes = totals_by(groups, weights)
    sums = sums_by(groups, len(sizes), points, weights.astype(points.dtype))
    return _joined(sums, sizes, k, canopies, threads)[groups]


def _by_candidate(
    points: Snapped, weights: Floats, count: int, canopies: Snapped, seed: int, threads: int
) -> Ints:
    """Draw up to `count` candidates, and give the number of each point's nearest."""
    groups, costs, drawn = np.zeros(len(points), np.int64), np.full(len(points), 1e30), 0
    random, homes = np.random.default_rng(seed % 2**64), coarse.rows_by_canopy(canopies, points)
    by_canopy = [points[rows] for rows in homes]
    while drawn < count and (open_rows := np.flatnonzero(costs > 1)).size:
        # Taking the first clocks to ring draws points by their odds, without replacement.
        clocks = random.exponential(size=len(open_rows)) / (costs * weights)[open_rows]
        size = min(int(_GROWTH * drawn) + 1, count - drawn, len(open_rows))
        new = points[open_rows[np.argpartition(clocks, size - 1)[:size]]]
        lists = coarse.centers_by_canopy(canopies, new)
        pairs = ((own, new[listed]) for own, listed in zip(by_canopy, lists, strict=True))
        found = in_threads(lambda pair: nearest(*pair), pairs, threads if size > _FEW else 1)
        for rows, listed, (best, distances) in zip(homes, lists, found, strict=True):
            is_nearer = distances < costs[rows]
            groups[rows[is_nearer]] = drawn + listed[best[is_nearer]]
            costs[rows[is_nearer]] = distances[is_nearer]
        drawn += size
    return groups


def _joined(sums: Floats, sizes: Floats, k: int, canopies: Snapped, threads: int) -> Ints:
    """For each candidate, the number of the group that it ends up in.

    This overwrites `sums` and `sizes`. A group is stale once it or its partner has changed.
    """
    count, means = len(sizes), np.empty(sums.shape, canopies.dtype)
    owners, partners, costs = np.arange(count), np.zeros(count, np.int64), np.zeros(count)
    alive = stale = np.arange(count)
    while len(alive) > k:
        for rows in (stale[part] for part in slices(len(stale), 1024)):
            means[rows] = np.rint(sums[rows] / sizes[rows, None])
        jobs = _with_neighbours(canopies, means, stale, alive)
        found = in_threads(lambda job: _cheapest(means, sizes, *job), jobs, threads)
        for (rows, _), (best, cost) in zip(jobs, found, strict=True):
            partners[rows], costs[rows] = best, cost

        # Only as many of the cheapest are tried as must still go. Cheaper pairs may appear later.
        excess, is_changed = len(alive) - k, np.zeros(count, dtype=bool)
        for one in alive[np.argsort(costs[alive], kind="stable")[:excess]].tolist():
            other = partners[one]
            if not (is_changed[one] or is_changed[other]):
                is_changed[[one, other]], owners[one] = True, other
                sums[other] += sums[one]
                sizes[other] += sizes[one]
        owners = owners[owners]
        alive = alive[owners[alive] == alive]
        stale = alive[is_changed[alive] | is_changed[partners[alive]]]
    return np.searchsorted(alive, owners)


def _with_neighbours(
    canopies: Snapped, means: Snapped, stale: Ints, alive: Ints
) -> list[tuple[Ints, Ints]]:
    """Parts of the stale groups, each with the groups among which it seeks partners."""
    if len(stale) <= 4 * len(canopies):
        return [(stale, alive)]
    homes = coarse.rows_by_canopy(canopies, means[stale])
    lists = coarse.centers_by_canopy(canopies, means[alive])
    return [(stale[own], alive[listed]) for own, listed in zip(homes, lists, strict=True)]


def _cheapest(means: Snapped, sizes: Floats, rows: Ints, others: Ints) -> tuple[Ints, Floats]:
    """For each group in `rows`, the one of the `others` that costs least to join, and that cost."""
    right, inverses = means[others], (1 / sizes).astype(means.dtype)
    halves = half_norms(right)
    best, costs = np.empty_like(rows), np.empty(len(rows))
    for part in slices(len(rows), max(CACHED_TILE // len(others), min(means.shape[1], 128))):
        own = rows[part]
        left = means[own]
        tile = halves - left @ right.T
        tile += half_norms(left)[:, None]
        tile /= inverses[own, None] + inverses[others]
        places = np.searchsorted(others, own).clip(max=len(others) - 1)
        is_itself = others[places] == own
        tile[is_itself, places[is_itself]] = np.inf
        best[part], costs[part] = others[tile.argmin(axis=1)], tile.min(axis=1)
    return best, costs
