"""One step of k-means, by Mahout's rule."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from mr_canopy.core.clusters import Clusters
from mr_canopy.core.measures import Measure
from mr_canopy.core.moments import Moments
from mr_canopy.core.points import (
    Floats,
    Ints,
    Mask,
    Points,
    distinct,
    from_rows,
    is_sparse,
    stack,
    take,
    totals_by,
)
from mr_canopy.core.thresholds import rounded, smallest_threshold

_SETTLED_SHARE = 0.01


def settled_within(measure: Measure, mean_cost: float) -> float:
    """A convergence delta that is a hundredth of the usual length from a point to its centre.

    `mean_cost` is the mean of the squares of those lengths.
    """
    delta = float(measure.distance(_SETTLED_SHARE * mean_cost**0.5))
    return rounded(max(delta, smallest_threshold(measure)))


def stepped(measure: Measure, old: Clusters, members: Clusters, delta: float) -> Clusters:
    """The clusters moved to the means of their `members`. One with no members stays put."""
    moves = (members.counts > 0) & measure.measurable(members.centers)
    centers = either(moves, members.centers, old.centers)
    rows = np.flatnonzero(moves & measure.measurable(old.centers))
    converged = ~moves
    converged[rows] = measure.between(take(old.centers, rows), take(centers, rows)) <= delta
    return replace(members, ids=old.ids, centers=centers, converged=converged)


def means_by(measure: Measure, points: Points, groups: Ints, weights: Floats, count: int) -> Points:
    """Each group's mean. For sparse points it is quicker than `Moments`, and rougher."""
    if not is_sparse(points):
        moments = Moments(points, measure)
        moments.add(points, np.arange(len(groups)), groups, weights)
        return moments.means(count)
    used, columns = distinct(points.indices)
    entries = weights / totals_by(groups, weights)[groups], (groups, np.arange(len(groups)))
    shares = sparse.csr_array(entries, shape=(count, len(groups)))
    means = shares @ from_rows(points.data, columns, points.indptr, max(len(used), 1))
    means.sort_indices()
    return from_rows(means.data, used[means.indices], means.indptr, points.shape[1])


def either(choice: Mask, if_true: Points, if_false: Points) -> Points:
    """Each row from one block or the other, as `choice` says."""
    if choice.all():
        return if_true
    rows = np.arange(len(choice))
    return take(stack([if_true, if_false]), np.where(choice, rows, rows + len(choice)))
