"""Arithmetic on the rows of a block."""

import numpy as np

from mr_canopy.core.points.blocks import (
    Points,
    entry_rows,
    from_rows,
    is_dense,
    is_sparse,
    to_dense,
    with_values,
)
from mr_canopy.core.points.indices import (
    Floats,
)


def row_sums(points: Points) -> Floats:
    """Sum each row from left to right, so that dense and sparse spellings round alike."""
    if is_sparse(points):
        one_column = from_rows(points.data, np.zeros(points.nnz, np.int32), points.indptr, 1)
        return one_column @ np.ones(1)
    if points.shape[0] > 1:
        # numpy adds whole columns in turn when they, and not the rows, are contiguous.
        return np.asfortranarray(points).sum(axis=1)
    return to_dense(points).cumsum(axis=1)[:, -1]


def row_maxima(magnitudes: Points) -> Floats:
    if not is_sparse(magnitudes):
        return np.asfortranarray(magnitudes).max(axis=1)
    maxima = np.zeros(magnitudes.shape[0])
    np.maximum.at(maxima, entry_rows(magnitudes), magnitudes.data)
    return maxima


def squares(points: Points) -> Points:
    return with_values(points, points.data**2) if is_sparse(points) else points * points


def squared_norms(points: Points) -> Floats:
    """Quicker than `row_sums(squares(points))`, where the last bit does not matter."""
    return np.vecdot(points, points) if is_dense(points) else row_sums(squares(points))


def scale_rows(points: Points, factors: Floats) -> Points:
    if is_sparse(points):
        return with_values(points, points.data * np.repeat(factors, np.diff(points.indptr)))
    return points * factors[:, None]


def scale_columns(points: Points, factors: Floats) -> Points:
    if is_sparse(points):
        return with_values(points, points.data * factors[points.indices])
    return points * factors
