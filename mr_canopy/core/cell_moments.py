"""Moments of each column by itself, so that a missing value costs only its own cell."""

import numpy as np

from mr_canopy.core.moments import Batch, Moments, Sums, batches
from mr_canopy.core.points import Floats, Ints, Points, is_sparse, stored_values, take, to_dense


def cell_batches(points: Points, rows: Ints, clusters: Ints, weights: Floats) -> list[Batch]:
    """For moments of one column, whose groups are cluster * width + dimension."""
    width = points.shape[1]
    if width == 0:
        return []
    if np.isnan(stored_values(points)).any():
        values = to_dense(take(points, rows))
        present = np.flatnonzero(~np.isnan(values))
        cells = (clusters[:, None] * width + np.arange(width)).take(present)
        return batches(values.reshape(-1, 1), present, cells, np.repeat(weights[rows], width))
    found = []
    for added in batches(points, rows, clusters, weights):
        batch = Moments.of(points, [added]).as_batch() if is_sparse(points) else added
        cells = (batch.groups[:, None] * width + np.arange(width)).ravel()
        totals, sums = np.repeat(batch.counts, width), batch.sums
        if is_sparse(points):
            found.append(Batch(sums.keys, sums.weight[:, 0], sums))
            # What is left is the weight of the zeros.
            totals[np.searchsorted(cells, sums.keys)] -= sums.weight[:, 0]
            cells, totals = cells[totals > 1e-9], totals[totals > 1e-9]
            columns = [np.zeros((len(cells), 1))] * 3
        else:
            columns = [column.reshape(-1, 1) for column in (sums.origin, sums.first, sums.second)]
        found.append(Batch(cells, totals, Sums(cells, totals[:, None], *columns)))
    return found
