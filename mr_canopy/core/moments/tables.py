"""Where running sums are kept: one kind of table for dense points, and one for sparse."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mr_canopy.core.moments.sums import CACHED_VALUES, Batch, Entries, Sums
from mr_canopy.core.points import (
    Floats,
    Ints,
    Points,
    from_rows,
    runs,
    slices,
)

Statistic = Callable[[Sums, Floats], Floats]  # from sums and the weight of their groups
_CELLS_AT_ONCE = 1 << 19


@dataclass(eq=False)
class DenseTable:
    """Holds a row of sums for each group."""

    width: int
    _sums: Sums = field(init=False)

    def __post_init__(self) -> None:
        self._sums = Sums.zeros(0, self.width)

    @property
    def nbytes(self) -> int:
        return self._sums.nbytes

    def grow(self, groups: int) -> None:
        grown = Sums.zeros(groups, self.width)
        for new, old in zip(grown, self._sums, strict=True):
            new[: len(old)] = old
        self._sums = grown

    def absorb(self, batch: Batch) -> None:
        is_new = self._sums.weight[batch.groups, 0] == 0
        self._sums.origin[batch.groups[is_new]] = batch.sums.origin[is_new]
        self._sums.add_at(batch.groups, batch.sums)

    def sums(self, filled: Ints) -> Sums:
        """All the sums, given the groups that have members."""
        return self._sums.at(filled)

    def points(self, statistic: Statistic, counts: Floats) -> Points:
        """The statistic of each of the first groups, which have these counts."""
        values = np.empty((len(counts), self.width))
        for part in slices(len(values), 4 * CACHED_VALUES // max(self.width, 1)):
            some = self._sums.part(part)
            values[part] = statistic(some, some.weight)
        return values


@dataclass(eq=False)
class SparseTable:
    """Holds sums only for the cells that have had a value, keyed by group * width + dimension.

    Cells are pooled by sorting, so new ones wait until there are enough to repay it.
    """

    width: int
    _sums: Sums = field(default_factory=lambda: Sums.zeros(0, 1))
    _waiting: list[Sums] = field(default_factory=list)
    _entries: list[Entries] = field(default_factory=list)
    _unpooled: int = 0

    @property
    def nbytes(self) -> int:
        return self._sums.nbytes

    def grow(self, groups: int) -> None:
        """A group takes no room until it has cells."""

    def absorb(self, batch: Batch) -> None:
        self._waiting.append(batch.sums)
        self._unpooled += len(batch.sums.keys)
        if batch.entries:
            self._entries.append(batch.entries)
            self._unpooled += len(batch.entries.keys)
        if self._unpooled > len(self._sums.keys) // 4 + _CELLS_AT_ONCE:
            self._pool()

    def sums(self, filled: Ints) -> Sums:
        self._pool()
        return self._sums

    def points(self, statistic: Statistic, counts: Floats) -> Points:
        self._pool()
        starts = np.searchsorted(self._sums.keys, np.arange(len(counts) + 1) * self.width)
        values, columns = np.empty(starts[-1]), np.empty(starts[-1], np.int32)
        for part in slices(len(values), 4 * CACHED_VALUES):
            some = self._sums.part(part)
            groups, columns[part] = np.divmod(some.keys, self.width)
            values[part] = statistic(some, counts[groups, None])[:, 0]
        points = from_rows(values, columns, starts, self.width)
        points.eliminate_zeros()
        return points

    def _pool(self) -> None:
        self._unpooled = 0
        if self._entries:
            self._waiting.append(_summed_entries(self._entries))
        while self._waiting:
            # Letting go of the old sums allows each column to be freed as it is replaced.
            columns, self._sums = list(self._sums), Sums.zeros(0, 1)
            self._sums = _pooled(columns, self._waiting.pop(0))


def _summed_entries(parts: list[Entries]) -> Sums:
    """The sums of each cell. This empties `parts` as soon as it can, since they are large."""
    keys, order, starts = runs(np.concatenate([part.keys for part in parts]))
    values, weights = np.concatenate([part.values for part in parts]).take(order), None
    if any(part.weights is not None for part in parts):
        each = [np.ones(len(part.keys)) if part.weights is None else part.weights for part in parts]
        weights = np.concatenate(each).take(order)
    parts.clear()
    lengths, origin = np.diff(starts, append=len(order)), values.take(starts)
    del order
    values -= np.repeat(origin, lengths)
    weighted = values if weights is None else values * weights
    total = lengths.astype(float) if weights is None else np.add.reduceat(weights, starts)
    first = np.add.reduceat(weighted, starts)
    weighted *= values
    columns = (total, origin, first, np.add.reduceat(weighted, starts))
    return Sums(keys, *(column[:, None] for column in columns))


def _pooled(columns: list[Any], other: Sums) -> Sums:
    """The `columns` of some sums joined with `other`, by ascending key. This overwrites them."""
    keys = columns[0]
    if len(keys) == 0 or len(other.keys) == 0:
        return Sums(*columns) if len(keys) else other
    places = np.searchsorted(keys, other.keys)
    is_new = keys.take(places, mode="clip") != other.keys
    for part in slices(len(places), _CELLS_AT_ONCE // 4):
        shared = np.flatnonzero(~is_new[part]) + part.start
        Sums(*columns).add_at(places[shared], other.at(shared))
    is_added = np.zeros(len(keys) + is_new.sum(), dtype=bool)
    is_added[places[is_new] + np.arange(is_new.sum())] = True
    del keys, places
    for at, added in enumerate(other):
        column = np.empty(len(is_added), added.dtype)
        column[~is_added], column[is_added] = columns[at].ravel(), added.ravel()[is_new]
        columns[at] = column if added.ndim == 1 else column[:, None]
    return Sums(*columns)
