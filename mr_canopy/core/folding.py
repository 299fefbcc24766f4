"""Distances from short sparse points to long centres, without visiting all of a centre's terms.

The mean of many documents has far more terms than any one document. If a measure treats all
columns alike, the terms that a document lacks matter only through their norm. So they are folded
into a single extra value.
"""

import math
from functools import cached_property

import numpy as np

from mr_canopy.core.measures import Measure
from mr_canopy.core.points import (
    Floats,
    Ints,
    Mask,
    Points,
    Sparse,
    entry_rows,
    from_rows,
    row_sizes,
    row_sums,
    values_per_row,
    with_values,
)

_LARGEST_TABLE = 6 << 20
_LEAST_SHARE = 1e-3  # of a centre's size; a smaller distance loses its digits in the folding


class FoldedCenters:
    def __init__(self, measure: Measure, centers: Sparse) -> None:
        self._measure, self._centers, self._order = measure, centers, measure.order or 2
        self._powers = row_sums(abs(centers) ** self._order)

    @staticmethod
    def suit(measure: Measure, centers: Points, points: Points) -> bool:
        can_fold = measure.treats_columns_alike and 1 <= (measure.order or 0) <= 2
        return can_fold and values_per_row(centers) > 4 * values_per_row(points)

    def distances(self, points: Sparse, centers: Ints) -> tuple[Floats, Mask]:
        """The distance from each point to its centre, and which of those are too small to trust."""
        distances = self._measure.between(*self._folded(points, centers))
        sizes = self._powers[centers] if self._measure.ceiling == math.inf else 1
        return distances, self._measure.length(distances) ** self._order < _LEAST_SHARE * sizes

    def _folded(self, points: Sparse, centers: Ints) -> tuple[Sparse, Sparse]:
        """The points and their centres, with one more column for the rest of each centre."""
        width, order = points.shape[1], self._order
        shared = self._values(np.repeat(centers * width, row_sizes(points)) + points.indices)
        rest = self._powers[centers] - row_sums(with_values(points, abs(shared) ** order))
        starts = points.indptr + np.arange(len(points.indptr))
        values, indices = np.empty(starts[-1]), np.full(starts[-1], width, points.indices.dtype)
        is_shared = np.ones(starts[-1], dtype=bool)
        is_shared[starts[1:] - 1] = False
        values[is_shared], indices[is_shared] = shared, points.indices
        values[starts[1:] - 1] = np.maximum(rest, 0) ** (1 / order)
        widened = from_rows(points.data, points.indices, points.indptr, width + 1)
        return widened, from_rows(values, indices, starts, width + 1)

    def _values(self, cells: Ints) -> Floats:
        """The centres' values in these cells, which are numbered centre * width + dimension."""
        if math.prod(self._centers.shape) <= _LARGEST_TABLE:
            return self._table.take(cells)
        places = np.searchsorted(self._cells, cells).clip(max=len(self._cells) - 1)
        return np.where(self._cells[places] == cells, self._centers.data[places], 0)

    @cached_property
    def _table(self) -> Floats:
        return self._centers.toarray()

    @cached_property
    def _cells(self) -> Ints:
        return entry_rows(self._centers) * self._centers.shape[1] + self._centers.indices
