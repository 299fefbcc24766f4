"""Moments of each column by itself, so that a missing value costs only its own cell."""

import numpy as np

from mr_canopy.core.moments import Batch, Moments, Sums, batches
from mr_canopy.core.points import Floats, Ints, Points, is_sparse, stored_values, take, to_dense


def cell_batches(points: Points, rows: Ints, clusters: Ints, weights: Floats) -> list[Batch]:
    """Batches for `Moments` of one column, whose groups are cluster * width + dimension."""
    width = points.shape[1]
    if width == 0:
        return []
    if np.isnan(stored_values(points)).any():
        values = to_dense(take(points, rows))
        present = np.flatnonzero(~np.isnan(values))
        cells = _cells(clusters, width).take(present)
        return batches(values.reshape(-1, 1), present, cells, np.repeat(weights[rows], width))
    found = batches(points, rows, clusters, weights)
    if not is_sparse(points):
        return [_dense_cells(batch, width) for batch in found]
    summed = (Moments.of(points, [batch]).as_batch() for batch in found)
    return [
        cells for batch in summed for cells in (Batch.of(batch.sums), _zero_cells(batch, width))
    ]


def _dense_cells(batch: Batch, width: int) -> Batch:
    sums, weight = batch.sums, np.repeat(batch.counts, width)
    columns = (column.reshape(-1, 1) for column in (weight, sums.origin, sums.first, sums.second))
    return Batch.of(Sums(_cells(batch.groups, width), *columns))


def _zero_cells(batch: Batch, width: int) -> Batch:
    """The zeros that sparse points leave out. They have the weight that stored values do not."""
    cells, weight = _cells(batch.groups, width), np.repeat(batch.counts, width)
    weight[np.searchsorted(cells, batch.sums.keys)] -= batch.sums.weight[:, 0]
    has_zeros = weight > 1e-9
    zeros = Sums.zeros(int(has_zeros.sum()), 1)
    return Batch.of(zeros._replace(keys=cells[has_zeros], weight=weight[has_zeros, None]))


def _cells(clusters: Ints, width: int) -> Ints:
    return (clusters[:, None] * width + np.arange(width)).ravel()
