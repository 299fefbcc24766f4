"""Strategies for dense points in many dimensions."""

import math
from typing import Any

import numpy as np

from mr_canopy.core.measures import Measure
from mr_canopy.core.points import Floats, squared_norms
from mr_canopy.core.screens.product import ProductScreen
from mr_canopy.core.screens.screen import Bounds, Keys, TileScreen, evenly_spaced

_DOUBLE_EPSILON = float(np.finfo(float).eps)
_METRICS: dict[float, Any] = {1: "cityblock", 2: "euclidean", math.inf: "chebyshev"}


def middle_of(centers: Floats) -> Floats:
    """An origin among the centres, whatever their offset and however far a few of them stray."""
    some = np.sort(evenly_spaced(centers, 32), axis=0)
    return some[len(some) // 2]


def rounding_of(embedded: Floats) -> float:
    """How far float64 rounding can move a length that involves these coordinates."""
    return 8 * _DOUBLE_EPSILON * embedded.shape[1] * float(np.abs(embedded).max(initial=0))


class Product(ProductScreen):
    """Tight for p = 2. For other p, the Euclidean length still bounds the p-norm from below."""

    def __init__(self, measure: Measure, centers: Floats, dtype: np.dtype[Any]) -> None:
        super().__init__(measure, centers, dtype)
        self._origin = middle_of(centers)
        self._dimensions = centers.shape[1]
        embedded = measure.embed(centers, self._origin)
        self._fit(embedded)
        lifted = self._lift(embedded)
        self.set_centers(squared_norms(lifted))
        width = lifted.shape[1]
        self.fewest_rows = min(4 * width, 1024)
        self._error = self.error(width)
        self._right = np.empty((width + 2, self.count), dtype)
        np.multiply(lifted.T, -2 / self.unit, out=self._right[:width])
        self.write_center_norms(self._right, self._error)

    def lifted_square(self, length: Any) -> Any:
        return length * length * self._dimensions ** max(0, 1 - 2 / (self.measure.order or 2))

    def bounds(self, points: Floats) -> Bounds:
        left, norms = self.left_factor(self.measure.embed(points, self._origin))
        return self.finish(points, lambda part: left[part] @ self._right, norms, self._error)

    def left_factor(self, embedded: Floats) -> tuple[Keys, Floats]:
        """The points' side of the product, and their squared norms."""
        lifted = self._lift(embedded)
        norms = self.in_units(squared_norms(lifted))
        left = np.empty((len(lifted), len(self._right)), self.dtype)
        np.multiply(lifted, 1 / self.unit, out=left[:, :-2])
        self.write_point_norms(left, norms, self._error)
        return left, norms

    def _fit(self, centers: Floats) -> None:
        """Learn whatever `_lift` needs from the embedded centres."""

    def _lift(self, embedded: Floats) -> Floats:
        """Coordinates whose Euclidean distance gives a lower bound on the length."""
        return embedded


class Thermometer(Product):
    """A lower bound on Manhattan distance that a matrix product can compute.

    Cut an axis into bands. A gap |a - b| is the sum of its parts in each band, and a part g in a
    band of width w is at least g² / w. So clamping a value to each band in turn, and dividing by
    sqrt(w), gives coordinates whose squared Euclidean distance never exceeds the Manhattan one.
    """

    _BANDS = 3

    def lifted_square(self, length: Any) -> Any:
        return length

    def _fit(self, centers: Floats) -> None:
        some = np.sort(evenly_spaced(centers, 256), axis=0)
        strays = len(some) // 50
        edges = np.linspace(some[strays], some[-1 - strays], self._BANDS + 1)
        self._floors, self._ceilings = edges[:-1].ravel(), edges[1:].ravel()
        widths = self._ceilings - self._floors
        self._middles = self._floors + widths / 2
        self._stretch = np.divide(1, np.sqrt(widths), out=np.zeros_like(widths), where=widths > 0)

    def _lift(self, embedded: Floats) -> Floats:
        lifted = np.tile(embedded, self._BANDS)
        np.maximum(lifted, self._floors, out=lifted)
        np.minimum(lifted, self._ceilings, out=lifted)
        lifted -= self._middles
        lifted *= self._stretch
        return lifted


class Direct(TileScreen):
    """Every length in compiled float64: for data on which the cheaper bounds rule out little."""

    def __init__(self, measure: Measure, centers: Floats) -> None:
        super().__init__(measure, centers)
        self._origin = middle_of(centers)
        self._centers = measure.embed(centers, self._origin)
        self._rounding = rounding_of(self._centers)

    def bounds(self, points: Floats) -> Bounds:
        from scipy.spatial.distance import cdist  # slow to import, and seldom needed

        order = self.measure.order or 2
        embedded = self.measure.embed(points, self._origin)
        slack = self._rounding + rounding_of(embedded)
        if order in _METRICS:
            unit, metric = 1.0, {"metric": _METRICS[order]}
        else:
            # In this unit no gap exceeds 1, so its power cannot overflow, though it may vanish.
            unit = 2 * float(max(np.abs(embedded).max(), np.abs(self._centers).max())) or 1.0
            metric = {"metric": "minkowski", "p": order}
            slack += unit * 1e-290 ** (1 / order)
        embedded, centers = embedded / unit, self._centers / unit

        def low(part: slice) -> Keys:
            tile = cdist(embedded[part], centers, **metric)
            tile *= unit
            tile -= slack
            return tile

        return Bounds(low, lambda rows, centers, floor: floor + 2 * slack)
