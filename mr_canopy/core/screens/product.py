"""Squared lengths as |a|² - 2a·b + |b|², so that a matrix product does the work.

Rounding moves the result by at most `error` times |a|² + |b|². Shrinking both squares by that
share makes it a lower bound, and twice the share on top an upper one.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from mr_canopy.core.measures import Measure, Tanimoto
from mr_canopy.core.points import Floats, Ints, squared_norms
from mr_canopy.core.screens.screen import Bounds, Keys, Suited, TileScreen, UnsuitedError


class ProductScreen(TileScreen):
    """Keys are squared lengths between points lifted to a Euclidean space, in units of `unit`."""

    def __init__(self, measure: Measure, centers: Suited, dtype: np.dtype[Any]) -> None:
        super().__init__(measure, centers)
        self.dtype = dtype
        self.unit = 1.0
        self._underflow = float(np.finfo(dtype).tiny) * 1e8
        self._relative = isinstance(measure, Tanimoto)  # keys are divided by |a|² + |b|²
        self._center_sizes = squared_norms(centers) if self._relative else np.empty(0)

    def set_centers(self, norms: Floats) -> None:
        """Choose a unit that keeps the lifted centres, with these squared norms, in range."""
        if self.dtype == np.float32 and norms.max() > 0:
            self.unit = float(np.sqrt(norms.max()))
        self._center_norms = norms / self.unit**2

    def lifted_square(self, length: Any) -> Any:
        """The most that two lifted points can differ, squared, at this embedded length."""
        return length * length

    def key(self, distance: Any) -> Any:
        with np.errstate(over="ignore"):
            square = self.lifted_square(np.asarray(self.measure.length(distance), dtype=float))
            return square if self._relative else square / self.unit**2

    def distance(self, key: Any) -> Any:
        return self.measure.distance(np.sqrt(key) * (1 if self._relative else self.unit))

    def error(self, terms: int) -> float:
        """The relative rounding error of a dot product with so many terms."""
        return (terms + 16) * float(np.finfo(self.dtype).eps)

    def in_units(self, norms: Floats) -> Floats:
        """Squared norms as keys. Points far larger than the centres would overflow a float32."""
        if norms.max(initial=0) > 1e30 * self.unit**2 and self.dtype == np.float32:
            raise UnsuitedError
        return norms / self.unit**2

    def write_point_norms(self, left: Keys, norms: Floats, error: float) -> None:
        """Fill the last two columns of the product's left factor."""
        left[:, -2] = norms * (1 - error) - self._underflow
        left[:, -1] = 1

    def write_center_norms(self, right: Keys, error: float) -> None:
        """Fill the last two rows of the product's right factor."""
        right[-2] = 1
        right[-1] = self._center_norms * (1 - error)

    def gaps(self, norms: Floats, error: float) -> Callable[[Ints, Ints], Keys]:
        """A function that says, for pairs, how far the upper bound is above the lower."""
        point_gaps = (2 * (error * norms + self._underflow)).astype(self.dtype)
        center_gaps = (2 * error * self._center_norms).astype(self.dtype)
        return lambda rows, centers: point_gaps[rows] + center_gaps[centers]

    def finish(
        self, points: Suited, low: Callable[[slice], Keys], norms: Floats, error: float
    ) -> Bounds:
        """The bounds that follow from `low`, the tiles of the product."""
        if self.measure.order != 2:
            return Bounds(low)
        gap = self.gaps(norms, error)
        if not self._relative:
            return Bounds(low, lambda rows, centers, floor: floor + gap(rows, centers))
        point_sizes, center_sizes = map(self._size, (squared_norms(points), self._center_sizes))

        @np.errstate(over="ignore")
        def relative_low(part: slice) -> Keys:
            tile = low(part)
            tile /= point_sizes[part, None] + center_sizes
            return tile

        @np.errstate(over="ignore", invalid="ignore")
        def relative_high(rows: Ints, centers: Ints, floor: Keys) -> Keys:
            return floor + gap(rows, centers) / (point_sizes[rows] + center_sizes[centers])

        return Bounds(relative_low, relative_high)

    def _size(self, norms: Floats) -> Keys:
        return np.maximum(self.in_units(norms), np.finfo(self.dtype).tiny).astype(self.dtype)
