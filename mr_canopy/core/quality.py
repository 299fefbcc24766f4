"""How good a clustering is: the silhouette of Rousseeuw (1987), estimated on a sample."""

import numpy as np
from scipy import sparse

from mr_canopy.core.assignment import NO_CLUSTER, Assigner
from mr_canopy.core.measures import Euclidean, Measure, SquaredEuclidean
from mr_canopy.core.points import Floats, Ints, Points, slices, take, totals_by, values_per_row
from mr_canopy.core.sampling import Sample
from mr_canopy.core.search import Search

SAMPLE_ROWS, SAMPLE_VALUES = 1_000, 250_000
_ENOUGH_MEMBERS = 10
_FEWEST_PROBES = 100
_CENTERS_AT_ONCE = 4096
_PAIRS = 300_000
_VALUES_MEASURED = 4_000_000  # where no matrix product gives the distances


def silhouette(assigner: Assigner, sample: Sample, sizes: Floats, costs: Floats) -> float | None:
    """From -1 to 1, or None for fewer than two clusters. Each cluster has a size and a cost.

    A point's mean distance to a cluster is taken over that cluster's members in the sample. Where
    those are too few, it follows from the length to the centre and the cluster's mean cost.
    """
    measure, positions = assigner.measure, assigner.nearest(sample.points).positions
    measure = Euclidean() if isinstance(measure, SquaredEuclidean) else measure  # as is usual
    rows = np.flatnonzero(positions != NO_CLUSTER)
    filled = np.flatnonzero(sizes)
    if len(filled) < 2 or len(rows) == 0:
        return None
    points, weights = take(sample.points, rows), sample.counts[rows]
    own = np.searchsorted(filled, positions[rows]).clip(max=len(filled) - 1)
    sizes, costs, seen = sizes[filled], costs[filled], totals_by(own, weights, len(filled))
    is_seen = (seen == sizes) | (np.bincount(own, minlength=len(filled)) >= _ENOUGH_MEMBERS)
    members, unseen = np.flatnonzero(is_seen[own]), np.flatnonzero(~is_seen)

    most = _probes(measure, points, len(members) + len(unseen))
    probes = np.arange(len(rows) if sample.is_complete and measure.order else min(len(rows), most))
    probed, means = take(points, probes), np.empty((len(probes), len(filled)))
    if len(members):
        entries = weights[members] / seen[own[members]], (np.arange(len(members)), own[members])
        shares = sparse.csr_array(entries, shape=(len(members), len(filled)))
        means[:] = _distances(measure, probed, points, members) @ shares
    for some in (unseen[part] for part in slices(len(unseen), _CENTERS_AT_ONCE)):
        lengths = measure.length(_distances(measure, probed, assigner.centers, filled[some]))
        means[:, some] = measure.distance(np.sqrt(lengths**2 + costs[some] / sizes[some]))

    own = own[probes]
    count = np.where(is_seen, seen, sizes)[own]
    inside = means[probes, own] * count / np.maximum(count - 1, 1)  # leaving the point itself out
    means[probes, own] = np.inf
    outside = means.min(axis=1)
    widths = (outside - inside) / np.maximum(np.maximum(inside, outside), 1e-300)
    return round(float(np.average(np.where(sizes[own] > 1, widths, 0), weights=weights[probes])), 4)


def _probes(measure: Measure, points: Points, others: int) -> int:
    """How many points' silhouettes can be had quickly."""
    pairs = _PAIRS if measure.order == 2 else _VALUES_MEASURED // (values_per_row(points) + 16)
    return max((pairs if measure.order else pairs // 30) // others, _FEWEST_PROBES)


def _distances(measure: Measure, points: Points, others: Points, chosen: Ints) -> Floats:
    return Search(measure, take(others, chosen)).distances(points)
