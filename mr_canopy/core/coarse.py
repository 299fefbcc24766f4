"""Coarse canopies, which spare k-means most of its comparisons (McCallum, Nigam and Ungar, 2000).

Each point is at home in the nearest of a few canopies. A centre belongs to the nearest too, and is
a guest in those that are nearly as near. A point meets only the centres of its own canopy.
"""

import numpy as np

from mr_canopy.core import lattice, many_centers
from mr_canopy.core.lattice import Snapped
from mr_canopy.core.points import Ints

_GUESTS = 2.5  # in a canopy, for each centre that an average one has of its own
_FEWEST_GUESTS = 48
_SETTLING_STEPS = 4


def canopies_of(points: Snapped, count: int) -> Snapped:
    """The centres of about that many."""
    groups = many_centers.grouped(points, np.ones(len(points)), count, np.random.default_rng(0))
    for _ in range(_SETTLING_STEPS):
        sizes = np.bincount(groups)
        means = lattice.sums_by(groups, len(sizes), points)[sizes > 0] / sizes[sizes > 0, None]
        canopies = np.rint(means).astype(points.dtype)
        groups = lattice.nearest(points, canopies)[0]
    return canopies


def centers_by_canopy(canopies: Snapped, centers: Snapped) -> list[Ints]:
    margins = lattice.squared_distances(canopies, centers)
    margins -= margins.min(axis=0)
    guests = max(int(_GUESTS * len(centers) / len(canopies)), _FEWEST_GUESTS)
    return [np.sort(np.argsort(row, kind="stable")[: (row == 0).sum() + guests]) for row in margins]
