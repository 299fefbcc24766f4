"""The canopy passes of many small splits at once. Setting up each would be most of the work."""

from dataclasses import replace

import numpy as np

from mr_canopy.core.canopy import CanopySettings
from mr_canopy.core.clusters import Clusters
from mr_canopy.core.moments import Moments
from mr_canopy.core.points import Ints, Mask, Points, starts_of, values_per_row
from mr_canopy.core.search import Pairs, Search
from mr_canopy.core.seeds import survivors

_MOST_VALUES = 100_000  # measured in one split, in about the time that a pass takes to set up


def are_small(sizes: Ints, points: Points) -> Mask:
    return sizes * (sizes - 1) // 2 * (values_per_row(points) + 8) <= _MOST_VALUES


def canopies_of_each(
    settings: CanopySettings, points: Points, splits: Ints, spreads: bool
) -> tuple[Clusters, Ints]:
    """All their canopies, with ids from 0 in each split; and the split of each.

    `splits` gives that of each point, and ascends. Every pair within a split is measured.
    """
    total, (t1, t2) = len(splits), (settings.thresholds.t1, settings.thresholds.t2)
    firsts = np.searchsorted(splits, splits)
    earlier = np.arange(total) - firsts
    rows = np.repeat(np.arange(total), earlier)
    others = np.arange(len(rows)) - (starts_of(earlier)[:-1] - firsts)[rows]
    distances = Search(settings.measure, points).between(points, rows, others)
    pairs = Pairs(rows, others, distances < t2).where(distances < t1)

    is_seed = survivors(total, [pairs])
    seeds, pairs = np.flatnonzero(is_seed), pairs.where(is_seed[pairs.centers])
    rows, groups = np.append(seeds, pairs.rows), np.append(seeds, pairs.centers)
    order, moments = np.argsort(rows, kind="stable"), Moments(points, settings.measure)
    moments.add(points, rows[order], np.searchsorted(seeds, groups[order]))

    owners, canopies = splits[seeds], Clusters.of(moments, len(seeds), spreads)
    ids = canopies.ids - np.searchsorted(owners, owners)
    settings.limit.check(int(ids.max()) + 1, values_per_row(points), t2)
    return replace(canopies, ids=ids), owners
