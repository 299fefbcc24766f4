"""One step of k-means, by Mahout's rule."""

from dataclasses import replace

import numpy as np

from mr_canopy.core.clusters import Clusters
from mr_canopy.core.measures import Measure
from mr_canopy.core.points import Mask, Points, stack, take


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
