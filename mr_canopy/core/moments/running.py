"""Moments that grow as points are added."""

from collections.abc import Iterable

import numpy as np

from mr_canopy.core.measures import Euclidean, Measure
from mr_canopy.core.moments.batching import VALUES_AT_ONCE, batches_of
from mr_canopy.core.moments.sums import Batch, Sums
from mr_canopy.core.moments.tables import DenseTable, SparseTable
from mr_canopy.core.points import (
    Floats,
    Ints,
    Points,
    is_sparse,
    values_per_row,
)

_PLAIN = Euclidean()


class Moments:
    """Running moments of groups numbered from 0."""

    def __init__(self, model: Points, measure: Measure = _PLAIN) -> None:
        """`model` is any block with the width and sparseness of those to come.

        The `measure` says what a mean is. Batches for it must be made of its `summands`.
        """
        self.model, self._measure = model[:0].copy(), measure
        width = measure.summands(self.model).shape[1]
        self._table = SparseTable(width) if is_sparse(model) else DenseTable(width)
        self._counts = np.zeros(0)

    @classmethod
    def of(cls, model: Points, batches: Iterable[Batch], measure: Measure = _PLAIN) -> "Moments":
        moments = cls(model, measure)
        for batch in batches:
            moments.absorb(batch)
        return moments

    @property
    def nbytes(self) -> int:
        return self._table.nbytes

    def add(self, points: Points, rows: Ints, groups: Ints, weights: Floats | None = None) -> None:
        """Add `points[rows]` to `groups`.

        The rows must ascend. `weights` has a positive number for each of the `points`.
        """
        for batch in batches_of(self._measure.summands(points), rows, groups, weights):
            self.absorb(batch)

    def absorb(self, batch: Batch) -> None:
        self._reserve(int(batch.groups.max(initial=-1)) + 1)
        self._counts[batch.groups] += batch.counts
        self._table.absorb(batch)

    def as_batch(self) -> Batch:
        """Everything so far, for another `Moments` to absorb."""
        groups = np.flatnonzero(self._counts)
        return Batch(groups, self._counts[groups], self._table.sums(groups))

    def counts(self, groups: int) -> Floats:
        self._reserve(groups)
        return self._counts[:groups]

    def means(self, groups: int) -> Points:
        """The mean of each of the first `groups` groups; zero for an empty one."""
        return self._measure.centers(self._table.points(Sums.mean, self.counts(groups)))

    def deviations(self, groups: int) -> Points:
        return self._measure.radii(self._table.points(Sums.deviation, self.counts(groups)))

    def _reserve(self, groups: int) -> None:
        held = len(self._counts)
        if groups > held:
            size = max(groups, held + held // 2)
            self._counts = np.concatenate([self._counts, np.zeros(size - held)])
            self._table.grow(size)


def batches(points: Points, rows: Ints, groups: Ints, weights: Floats | None = None) -> list[Batch]:
    """The arguments of `Moments.add`, summed and ready to absorb."""
    found = batches_of(points, rows, groups, weights)
    if len(rows) * values_per_row(points) > 2 * VALUES_AT_ONCE:  # too many to hold unsummed
        return [Moments.of(points, found).as_batch()]
    return list(found)
