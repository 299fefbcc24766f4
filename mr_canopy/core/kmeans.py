"""One step of k-means, by Mahout's rule."""

from dataclasses import replace

import numpy as np

from mr_canopy.core.clusters import Clusters
from mr_canopy.core.measures import Measure
from mr_canopy.core.points import Mask, Points, stack, take
from mr_canopy.core.thresholds import rounded, smallest_threshold

_SETTLED_SHARE = 0.01


def settled_within(measure: Measure, mean_cost: float) -> float:
    """A convergence delta in the data's own scale: a hundredth of the usual length from a point
    to its centre. `mean_cost` is the mean of the squares of those lengths."""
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


def either(choice: Mask, if_true: Points, if_false: Points) -> Points:
    if choice.all():
        return if_true
    return take(stack([if_true, if_false]), np.arange(len(choice)) + len(choice) * ~choice)
