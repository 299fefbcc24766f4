"""The measures that weigh the columns, with a number for each or with a matrix."""

import numpy as np
from numpy.typing import ArrayLike

from mr_canopy.core.measures.measure import Measure
from mr_canopy.core.points import (
    Floats,
    Points,
    like,
    row_sums,
    scale_columns,
    squares,
    to_dense,
)
from mr_canopy.errors import UsageError


class _Weighted(Measure):
    parameter = "weights"
    treats_columns_alike = False

    def __init__(self, weights: ArrayLike | None = None) -> None:
        self.weights = None if weights is None else np.asarray(weights, dtype=float).ravel()
        if self.weights is not None and not np.all((self.weights >= 0) & (self.weights < 1e50)):
            raise UsageError("weights must be numbers from 0 to 1e50")

    def check_dimensions(self, dimensions: int) -> None:
        if self.weights is not None and len(self.weights) != dimensions:
            raise UsageError(
                f"there are {len(self.weights)} weights, but the points have {dimensions} values"
            )

    def _weigh(self, values: Points) -> Points:
        return values if self.weights is None else scale_columns(values, self.weights)


class WeightedEuclidean(_Weighted):
    title = "WeightedEuclidean"

    def between(self, a: Points, b: Points) -> Floats:
        return np.sqrt(row_sums(self._weigh(squares(a - b))))

    def _stretch(self, offsets: Points) -> Points:
        return offsets if self.weights is None else scale_columns(offsets, np.sqrt(self.weights))


class WeightedManhattan(_Weighted):
    title = "WeightedManhattan"
    order = 1

    def between(self, a: Points, b: Points) -> Floats:
        return row_sums(self._weigh(abs(a - b)))

    def _stretch(self, offsets: Points) -> Points:
        return self._weigh(offsets)


class Mahalanobis(Measure):
    title = "Mahalanobis"
    parameter = "inverse_covariance"
    treats_columns_alike = False

    def __init__(self, inverse_covariance: ArrayLike | None = None) -> None:
        if inverse_covariance is None:
            raise UsageError("the Mahalanobis measure needs a matrix, as `inverse_covariance`")
        matrix = self.inverse_covariance = np.atleast_2d(np.asarray(inverse_covariance, float))
        if matrix.shape != matrix.T.shape or not np.isfinite(matrix).all():
            raise UsageError("the inverse covariance must be a square matrix of finite numbers")
        spectrum, axes = np.linalg.eigh((matrix + matrix.T) / 2)
        if spectrum[0] < -1e-9 * abs(spectrum[-1]):
            raise UsageError("the inverse covariance has a negative eigenvalue, so it is not one")
        self._root = axes * np.sqrt(np.maximum(spectrum, 0))
        if spectrum[0] < 1e-5 * spectrum[-1]:
            self.order = None  # rounding in the root could exceed the margins of a search

    def between(self, a: Points, b: Points) -> Floats:
        gaps = to_dense(a - b)
        # Unlike BLAS, einsum rounds a row the same way wherever it stands in a block.
        form = row_sums(np.einsum("ij,jk->ik", gaps, self.inverse_covariance) * gaps)
        return np.sqrt(np.maximum(form, 0))

    def check_dimensions(self, dimensions: int) -> None:
        size = len(self.inverse_covariance)
        if size != dimensions:
            raise UsageError(
                f"the matrix is {size} by {size}, but the points have {dimensions} values"
            )

    def _stretch(self, offsets: Points) -> Points:
        return like(offsets @ self._root, offsets)
