"""Points rounded to whole numbers, for work that may be rough but must be repeatable.

A float32 matrix product rounds differently with the shape of a block, and so with the splits. On
whole numbers that are small enough it is exact, and so are sums, in whatever order.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from mr_canopy.core.measures import Measure, Tanimoto
from mr_canopy.core.points import Floats, Ints, Mask, Points, is_dense, slices, squared_norms
from mr_canopy.core.screens.screen import CACHED_TILE

Snapped: TypeAlias = NDArray[Any]  # whole numbers, as floats or as integers

# The longest vector whose products stay exact, in float32 and in float64.
_LONGEST = {False: 2_800.0, True: 2.0**25}
_HEADROOM = 1.2
_PROBES = 1_000
_CACHED_VALUES = 1 << 15
_FINEST_COST = 100  # a cluster must be this many times as wide, squared, as the rounding error


@dataclass(frozen=True, eq=False)
class Lattice:
    """Embeds points, multiplies them by `scale` and rounds them.

    So a Euclidean distance on the lattice is about `scale` times the measure's length.
    """

    measure: Measure
    origin: Floats
    scale: float
    is_fine: bool  # a fine lattice has many more steps, but needs float64
    offset: Floats | None  # what embedding subtracts from the points, if that is all it does

    @staticmethod
    def suits(measure: Measure, model: Points) -> bool:
        return is_dense(model) and measure.order == 2 and not isinstance(measure, Tanimoto)

    @classmethod
    def around(cls, measure: Measure, points: Floats, is_fine: bool) -> "Lattice":
        """A lattice that holds all of these points, with some room to spare."""
        origin = points.mean(axis=0)
        parts = slices(len(points), CACHED_TILE // points.shape[1])
        widest = max(squared_norms(measure.embed(points[part], origin)).max() for part in parts)
        scale = _LONGEST[is_fine] / _HEADROOM / (widest**0.5 or 1)
        return cls(measure, origin, scale, is_fine, _offset(measure, points, origin, scale))

    @property
    def radius(self) -> float:
        return _LONGEST[self.is_fine]

    @property
    def floats(self) -> Any:
        return np.float64 if self.is_fine else np.float32

    def snapped(self, points: Points) -> Snapped:
        """The points as integers. A point beyond the lattice is drawn in to its edge."""
        snapped = np.empty((points.shape[0], self._width), np.int32 if self.is_fine else np.int16)
        for part in slices(len(snapped), _CACHED_VALUES // self._width):
            embedded = self.measure.embed(points[part], self.origin)
            most = self.radius / np.maximum(np.sqrt(squared_norms(embedded)), 1e-150)
            are_inside = most.min() >= self.scale
            embedded *= self.scale if are_inside else np.minimum(self.scale, most)[:, None]
            snapped[part] = np.rint(embedded, out=embedded)
        return snapped

    @cached_property
    def _width(self) -> int:
        return int(self.measure.embed(self.origin[None]).shape[1])

    def is_at_edge(self, snapped: Snapped) -> Mask:
        return squared_norms(snapped) > (0.98 * self.radius) ** 2

    def resolves(self, mean_cost: float, width: int) -> bool:
        """Whether clusters this tight, in the lattice's own units, survive the rounding."""
        return mean_cost > _FINEST_COST * width / 12


def _offset(measure: Measure, points: Floats, origin: Floats, scale: float) -> Floats | None:
    """The vector that embedding subtracts from every point, or None if it does more than that."""
    some = points[:_PROBES]
    embedded = measure.embed(some, origin)
    if embedded.shape != some.shape or np.ptp(some - embedded, axis=0).max() * scale >= 0.1:
        return None
    return some[0] - embedded[0]


def half_norms(points: Snapped) -> Snapped:
    """Half of each squared norm, rounded up so that it stays a whole number.

    The nearest centre c to a point p is the one with the largest p·c - |c|² / 2.
    """
    return np.ceil(squared_norms(points) / 2)


def nearest(points: Snapped, centers: Snapped) -> tuple[Ints, Floats]:
    """Each point's nearest centre, the first on a tie, and the squared distance. Takes floats."""
    halves = half_norms(centers)
    best, scores = np.empty(len(points), np.int64), np.empty(len(points))
    for part in slices(len(points), max(CACHED_TILE // len(centers), min(points.shape[1], 256))):
        tile = points[part] @ centers.T
        tile -= halves
        best[part] = found = tile.argmax(axis=1)
        scores[part] = tile[np.arange(len(tile)), found]
    return best, np.maximum(squared_norms(points) - 2 * scores, 0)


def exact_sum(costs: Floats) -> int:
    """The sum of whole numbers, added in two halves so that neither can overflow."""
    high, low = np.divmod(costs.astype(np.int64), 1 << 30)
    return (int(high.sum()) << 30) + int(low.sum())


def sums_by(groups: Ints, count: int, points: Points, weights: Floats | None = None) -> Floats:
    """The sum of each group's points. Without weights, it is exact."""
    if weights is None:
        is_safe = np.bincount(groups).max(initial=0) * _LONGEST[False] < 2**24
        weights = np.ones(len(groups), np.float32 if is_safe else float)
    adder = sparse.csc_array((weights, groups, np.arange(len(groups) + 1)), (count, len(groups)))
    return np.asarray(adder @ points, dtype=float)
