"""The measures that are a norm of the gap between two points, or the square of one."""

import math
from typing import Any

import numpy as np

from mr_canopy.core.measures.measure import Measure
from mr_canopy.core.points import (
    Floats,
    Points,
    row_maxima,
    row_sums,
    scale_rows,
    squares,
)
from mr_canopy.errors import UsageError


class Euclidean(Measure):
    title = "Euclidean"

    def between(self, a: Points, b: Points) -> Floats:
        return np.sqrt(row_sums(squares(a - b)))


class SquaredEuclidean(Measure):
    title = "SquaredEuclidean"

    def between(self, a: Points, b: Points) -> Floats:
        return row_sums(squares(a - b))

    def length(self, distance: Any) -> Any:
        return np.sqrt(distance)

    def distance(self, length: Any) -> Any:
        return length * length


class Manhattan(Measure):
    title = "Manhattan"
    order = 1

    def between(self, a: Points, b: Points) -> Floats:
        return row_sums(abs(a - b))


class Chebyshev(Measure):
    title = "Chebyshev"
    order = math.inf

    def between(self, a: Points, b: Points) -> Floats:
        return row_maxima(abs(a - b))


class Minkowski(Measure):
    title = "Minkowski"
    parameter = "exponent"

    def __init__(self, exponent: float = 3) -> None:
        if not 0 < exponent < math.inf:
            raise UsageError(f"the Minkowski exponent must be finite and above 0, not {exponent}")
        self.order = self.exponent = float(exponent)

    def between(self, a: Points, b: Points) -> Floats:
        gaps = abs(a - b)
        with np.errstate(over="ignore"):
            powers = row_sums(gaps**self.exponent)
        distances = powers ** (1 / self.exponent)
        # A high power can leave float64's range although the distance is well inside it.
        lost = np.flatnonzero((powers < 1e-290) | np.isinf(powers))
        if lost.size:
            unit = np.maximum(row_maxima(gaps[lost]), 1e-300)
            scaled = row_sums(scale_rows(gaps[lost], 1 / unit) ** self.exponent)
            distances[lost] = unit * scaled ** (1 / self.exponent)
        return distances

    def __str__(self) -> str:
        return f"{self.name} (exponent {self.exponent:g})"
