"""The measures that are 1 minus a similarity, which comes from the dot product."""

from typing import Any

import numpy as np

from mr_canopy.core.measures.measure import Measure
from mr_canopy.core.points import (
    Floats,
    Mask,
    Points,
    row_sums,
    scale_rows,
    squared_norms,
    squares,
)

_NO_DIRECTION = 1e-290  # a point with no larger a squared norm counts as a zero vector


class Cosine(Measure):
    title = "Cosine"
    ceiling = 2
    noise = 1e-11

    def between(self, a: Points, b: Points) -> Floats:
        lengths = np.sqrt(row_sums(squares(a))) * np.sqrt(row_sums(squares(b)))
        return np.maximum(1 - row_sums(a * b) / lengths, 0)

    def embed(self, points: Points, origin: Floats | None = None) -> Points:
        directions = self._directions(points)
        if origin is not None:
            directions -= self._directions(origin[None])
        return directions

    def length(self, distance: Any) -> Any:
        return np.sqrt(2 * distance)

    def distance(self, length: Any) -> Any:
        return length * length / 2

    def measurable(self, points: Points) -> Mask:
        return ~(squared_norms(points) <= _NO_DIRECTION)  # unlike >, this passes a missing value

    @staticmethod
    def _directions(points: Points) -> Points:
        return scale_rows(points, 1 / np.sqrt(np.maximum(squared_norms(points), _NO_DIRECTION)))


class Tanimoto(Measure):
    """Its `length` is relative to the size of the points: |a - b| over sqrt(|a|² + |b|²)."""

    title = "Tanimoto"
    ceiling = 4 / 3
    noise = 1e-11

    def between(self, a: Points, b: Points) -> Floats:
        shared = row_sums(a * b)
        total = row_sums(squares(a)) + row_sums(squares(b)) - shared
        similarity = np.divide(shared, total, out=np.ones_like(total), where=total > 0)
        return np.maximum(1 - similarity, 0)

    def length(self, distance: Any) -> Any:
        reachable = np.minimum(distance, 1.5)
        return np.sqrt(reachable / (2 - reachable))

    def distance(self, length: Any) -> Any:
        return 2 * length**2 / (1 + length**2)
