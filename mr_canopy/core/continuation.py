"""Canopies that carry on from an earlier run's clusters, which keep their ids and centres."""

from dataclasses import replace

import numpy as np

from mr_canopy.core.clusters import Clusters
from mr_canopy.core.measures import Cosine, Measure
from mr_canopy.core.points import Points, squared_norms, stack, take, values_per_row
from mr_canopy.core.thresholds import rounded, scaled, smallest_threshold


def anchors(old: Clusters, by_seed: bool) -> Points:
    """A point within T2 of one of these is covered."""
    if old.seeds is None:
        return old.centers
    return old.seeds if by_seed else stack([old.centers, old.seeds])


def continued(old: Clusters, new: Clusters) -> Clusters:
    """The old clusters, then the new with higher ids. A centre stands in for a missing seed."""
    seeds = old.centers if old.seeds is None else old.seeds
    names = np.full(len(old), None) if old.seed_names is None else old.seed_names
    old = replace(old, merged=None, converged=None, seeds=seeds, seed_names=names)
    return Clusters.stacked([old, replace(new, ids=new.ids + old.ids.max() + 1)])


def reach_of(measure: Measure, clusters: Clusters) -> float | None:
    """A T2 that covers nearly all the points of the widest cluster, if any has a width.

    In many dimensions all points lie at about the same length from their centre; in few, the
    farthest lie at three times the usual length.
    """
    rows = np.flatnonzero(measure.measurable(clusters.centers))
    centers, radii = take(clusters.centers, rows), take(clusters.radii, rows)
    if isinstance(measure, Cosine):  # a radius may point along its centre
        widths = measure.distance(np.sqrt(squared_norms(radii) / squared_norms(centers)))
    else:
        start = centers * 0 if measure.is_on_earth else centers  # radii are in equatorial degrees
        widths = measure.between(start, start + radii)
    widest = widths.max(initial=0)
    ratio = 1.5 + 2 / values_per_row(clusters.centers) ** 0.5
    is_wide = widest > smallest_threshold(measure)
    return rounded(scaled(measure, float(widest), ratio)) if is_wide else None
