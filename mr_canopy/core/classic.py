"""The textbook canopy algorithm, in which a point within T2 of a seed joins no later canopy.

Its seeds are those of Mahout's sequential pass. Given them, a point's memberships follow from
the point alone, so they can be found in any split.
"""

from collections.abc import Iterator

import numpy as np

from mr_canopy.core.points import Mask, Points
from mr_canopy.core.search import Pairs, Search
from mr_canopy.core.thresholds import Thresholds


def memberships(
    seeds: Search, thresholds: Thresholds, points: Points, covered: Mask | None = None
) -> Iterator[Pairs]:
    """Each point with the canopies within T1, up to the first within T2, which removes it.

    `covered`, if given, is set for the points that some seed removes.
    """
    removed_by = np.full(points.shape[0], seeds.count)
    for pairs in seeds.within(points, thresholds.t1, thresholds.t2):
        removing = pairs.where(pairs.close)
        np.minimum.at(removed_by, removing.rows, removing.centers)
        if covered is not None:
            covered[removing.rows] = True
        yield pairs.where(pairs.centers <= removed_by[pairs.rows])
