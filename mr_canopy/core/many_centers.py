"""Thousands of centres from a sample, in time that grows little faster than their number.

Candidates are drawn in rounds, each with odds that grow with its squared distance from the earlier
ones, as in k-means|| (Bahmani et al., 2012). Then the pairs that cost least to join are joined, as
in Ward's method, until k are left.
"""

import numpy as np

from mr_canopy.core.lattice import Lattice, Snapped, nearest, sums_by
from mr_canopy.core.measures import Measure
from mr_canopy.core.points import Floats, Ints, slices, squared_norms, totals_by
from mr_canopy.core.screens.screen import CACHED_TILE
from mr_canopy.core.threads import in_threads

_CANDIDATES = 2  # for each centre
_GROWTH = 0.3  # of the candidates, in one round


def select(
    measure: Measure, points: Floats, weights: Floats, k: int, seed: int, threads: int
) -> tuple[Lattice, Floats, float] | None:
    """A lattice, `k` centres, and the mean squared length to them. None if no lattice will do."""
    for is_fine in (False, True):
        lattice = Lattice.around(measure, points, is_fine)
        snapped = lattice.snapped(points).astype(lattice.floats)
        groups = grouped(snapped, weights, k, np.random.default_rng(seed % 2**64), threads)
        if groups.max() + 1 < k:
            continue
        sizes, sums = totals_by(groups, weights), sums_by(groups, k, snapped, weights)
        cost = (
            float(squared_norms(snapped) @ weights - squared_norms(sums) @ (1 / sizes))
            / weights.sum()
        )
        if lattice.resolves(cost, snapped.shape[1]):
            means = sums_by(groups, k, measure.summands(points), weights) / sizes[:, None]
            return lattice, np.asarray(measure.centers(means)), cost / lattice.scale**2
    return None


def grouped(
    points: Snapped, weights: Floats, k: int, random: np.random.Generator, threads: int = 1
) -> Ints:
    """The group of each point, from 0. There are fewer than `k` only if so few points differ."""
    groups = np.unique(
        _by_candidate(points, weights, _CANDIDATES * k, random, threads), return_inverse=True
    )[1]
    sizes = totals_by(groups, weights)
    sums = sums_by(groups, len(sizes), points, weights)
    return _joined(sums, sizes, k, points.dtype, threads)[groups]


def _by_candidate(
    points: Snapped, weights: Floats, count: int, random: np.random.Generator, threads: int
) -> Ints:
    groups, costs, drawn = np.zeros(len(points), np.int64), np.full(len(points), 1e30), 0
    while drawn < count and (open_rows := np.flatnonzero(costs > 1)).size:
        clocks = random.exponential(size=len(open_rows)) / (costs * weights)[open_rows]
        size = min(int(_GROWTH * drawn) + 1, count - drawn, len(open_rows))
        new = points[open_rows[np.argpartition(clocks, size - 1)[:size]]]
        parts = list(slices(len(points), -(-len(points) // threads)))
        found = in_threads(lambda part, new=new: nearest(points[part], new), parts, threads)  # type: ignore[misc]
        best, distances = map(np.concatenate, zip(*found, strict=True))
        is_nearer = distances < costs
        groups[is_nearer], costs[is_nearer] = drawn + best[is_nearer], distances[is_nearer]
        drawn += size
    return groups


def _joined(sums: Floats, sizes: Floats, k: int, dtype: np.dtype, threads: int) -> Ints:
    """For each candidate, the number of the group that it ends up in. Overwrites the arguments."""
    count = len(sizes)
    owners, partners, costs = np.arange(count), np.zeros(count, np.int64), np.zeros(count)
    alive = stale = np.arange(count)
    while len(alive) > k:
        means = np.rint(sums[alive] / sizes[alive, None]).astype(dtype)
        best, costs[stale] = _cheapest(means, sizes[alive], np.searchsorted(alive, stale), threads)
        partners[stale] = alive[best]
        # A pair that is dearer than the last that must be joined waits for cheaper ones to appear.
        excess, is_changed = len(alive) - k, np.zeros(count, dtype=bool)
        for one in alive[np.argsort(costs[alive], kind="stable")[:excess]].tolist():
            if not (is_changed[one] or is_changed[other := partners[one]]):
                is_changed[[one, other]], owners[one] = True, other
                sums[other] += sums[one]
                sizes[other] += sizes[one]
        owners = owners[owners]
        alive = alive[owners[alive] == alive]
        stale = alive[is_changed[alive] | is_changed[partners[alive]]]
    return np.searchsorted(alive, owners)


def _cheapest(means: Snapped, sizes: Floats, rows: Ints, threads: int) -> tuple[Ints, Floats]:
    """For each of these groups, the other whose joining it would add least cost; and that cost."""
    halves, inverses = np.ceil(squared_norms(means) / 2), (1 / sizes).astype(means.dtype)

    def cheapest(part: slice) -> tuple[Ints, Floats]:
        own = rows[part]
        tile, each = means[own] @ means.T, np.arange(len(own))
        np.subtract(halves, tile, out=tile)
        tile += halves[own, None]
        tile /= inverses[own, None] + inverses
        tile[each, own] = np.inf
        best = tile.argmin(axis=1)
        return best, tile[each, best]

    parts = slices(len(rows), max(CACHED_TILE // len(means), min(means.shape[1], 128)))
    best, costs = zip(*in_threads(cheapest, parts, threads), strict=True)
    return np.concatenate(best), np.concatenate(costs)
