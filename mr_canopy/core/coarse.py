"""Coarse canopies, which spare k-means most of its comparisons (McCallum, Nigam and Ungar, 2000).

Each point is at home in the nearest of a few canopies. A centre belongs to the nearest too, and is
a guest in those that are nearly as near. A point meets only the centres of its own canopy.
"""

import numpy as np

from mr_canopy.core import lattice
from mr_canopy.core.lattice import Snapped
from mr_canopy.core.points import Ints

_GUESTS = 2.5  # a canopy takes this many guests for each centre at home in an average canopy
_FEWEST_GUESTS = 48
_POINTS_PER_CANOPY = 100
_STEPS = 6


def canopies_of(points: Snapped, count: int, evenly: bool = False) -> Snapped:
    """The centres of up to `count` canopies, found by a few steps of k-means.

    In many dimensions, centres near the middle draw most of the points. With `evenly` all the
    centres get the same length, so that only a point's direction counts.
    """
    some = points[np.random.default_rng(0).permutation(len(points))[: _POINTS_PER_CANOPY * count]]
    canopies = some[:count]
    for _ in range(_STEPS):
        sizes = np.bincount(groups := lattice.nearest(some, canopies)[0])
        means = lattice.sums_by(groups, len(sizes), some)[sizes > 0] / sizes[sizes > 0, None]
        if evenly:
            lengths = np.maximum(np.linalg.norm(means, axis=1, keepdims=True), 1e-9)
            means *= lengths.mean() / lengths
        canopies = np.rint(means).astype(points.dtype)
    return canopies


def centers_by_canopy(canopies: Snapped, centers: Snapped) -> list[Ints]:
    """For each canopy, the centres that are at home in it and those that are its guests."""
    margins = lattice.half_norms(canopies)[:, None] - canopies @ centers.T
    margins -= margins.min(axis=0)
    guests = max(int(_GUESTS * len(centers) / len(canopies)), _FEWEST_GUESTS)
    lasts = np.minimum((margins == 0).sum(axis=1) + guests, len(centers)) - 1
    return [
        np.flatnonzero(row <= np.partition(row, last)[last])
        for row, last in zip(margins, lasts, strict=True)
    ]


def rows_by_canopy(canopies: Snapped, points: Snapped) -> list[Ints]:
    """For each canopy, the rows of the points that are at home in it."""
    homes = lattice.nearest(points, canopies)[0]
    return [np.flatnonzero(homes == canopy) for canopy in range(len(canopies))]
