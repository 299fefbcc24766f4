"""Count, mean and population deviation of groups of points: stable, and mergeable in any order.

Sums are taken about an origin inside each group, normally its first member. So an offset of 1e9
costs no digits, duplicates have a deviation of exactly 0, and integer data adds up exactly.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mr_canopy.core.points import (
    Floats,
    Ints,
    Points,
    Sparse,
    distinct,
    from_rows,
    is_sparse,
    slices,
    take,
    values_per_row,
)

_VALUES_AT_ONCE = 1 << 20


class Sums(NamedTuple):
    """For each key: Σw, Σw(x - origin) and Σw(x - origin)². Weights are a column."""

    keys: Ints
    weight: Floats
    origin: Floats
    first: Floats
    second: Floats

    def about(self, origin: Floats) -> tuple[Floats, Floats]:
        """The first and second sums, had they been taken about another origin."""
        shift = self.origin - origin
        first = shift * self.weight
        first += self.first
        shift *= first + self.first
        shift += self.second
        return first, shift

    def mean(self, weight: Floats) -> Floats:
        """The mean, counting as zeros whatever `weight` has beyond what was summed."""
        constant = (self.first == 0) & (self.weight == weight)
        return np.where(
            constant, self.origin, _ratio(self.origin * self.weight + self.first, weight)
        )

    def deviation(self, weight: Floats) -> Floats:
        offset = _ratio(self.first, self.weight)
        scatter = np.maximum(self.second - self.first * offset, 0)
        zeros = np.maximum(weight - self.weight, 0)
        if zeros.any():
            scatter += (self.origin + offset) ** 2 * _ratio(self.weight * zeros, weight)
        return np.sqrt(_ratio(scatter, weight))


class Batch(NamedTuple):
    """What some points add to their groups. Making one touches no shared state."""

    groups: Ints
    counts: Floats
    sums: Sums  # keyed by group if the points are dense, else by group * width + dimension


class Moments:
    """Running moments of groups numbered from 0."""

    def __init__(self, model: Points) -> None:
        """`model` is any block with the width and sparseness of those to come."""
        self.model = model[:0].copy()
        self._width, self._sparse = model.shape[1], is_sparse(model)
        self._counts = np.zeros(0)
        self._sums = _no_sums(0, 1 if self._sparse else self._width)
        self._waiting: list[Sums] = []

    @classmethod
    def of(cls, model: Points, batches: Iterable[Batch]) -> "Moments":
        moments = cls(model)
        for batch in batches:
            moments.absorb(batch)
        return moments

    def add(self, points: Points, rows: Ints, groups: Ints, weights: Floats | None = None) -> None:
        """Add `points[rows]` to `groups`. Rows must ascend; weights, one a point, be positive."""
        for batch in batches(points, rows, groups, weights):
            self.absorb(batch)

    def absorb(self, batch: Batch) -> None:
        self._reserve(int(batch.groups.max(initial=-1)) + 1)
        self._counts[batch.groups] += batch.counts
        if self._sparse:
            # Cells are pooled by sorting, so they wait until there are enough to repay it.
            self._waiting.append(batch.sums)
            if sum(len(part.keys) for part in self._waiting) > len(self._sums.keys) + (1 << 20):
                self._pool_cells()
            return
        own, keys = self._sums, batch.groups
        fresh = own.weight[keys, 0] == 0
        own.origin[keys[fresh]] = batch.sums.origin[fresh]
        first, second = batch.sums.about(own.origin.take(keys, axis=0))
        own.weight[keys] += batch.sums.weight
        own.first[keys] += first
        own.second[keys] += second

    def as_batch(self) -> Batch:
        """Everything so far, for another `Moments` to absorb."""
        self._pool_cells()
        groups = np.flatnonzero(self._counts)
        sums = self._sums if self._sparse else Sums(*(part[groups] for part in self._sums))
        return Batch(groups, self._counts[groups], sums)

    def counts(self, groups: int) -> Floats:
        self._reserve(groups)
        return self._counts[:groups]

    def means(self, groups: int) -> Points:
        """The mean of each of the first `groups` groups; zero for an empty one."""
        weights = self._weights(groups)
        return self._as_points(self._sums.mean(weights), groups)

    def deviations(self, groups: int) -> Points:
        weights = self._weights(groups)
        return self._as_points(self._sums.deviation(weights), groups)

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for sums in (self._sums, *self._waiting) for part in sums)

    def _weights(self, groups: int) -> Floats:
        self._reserve(groups)
        self._pool_cells()
        if self._sparse:
            return self._counts[self._sums.keys // self._width, None]
        return self._sums.weight

    def _as_points(self, values: Floats, groups: int) -> Points:
        if not self._sparse:
            return values[:groups]
        cells = self._sums.keys
        starts = np.searchsorted(cells, np.arange(groups + 1) * self._width)
        kept = slice(starts[-1])
        points = from_rows(values[kept, 0], cells[kept] % self._width, starts, self._width)
        points.eliminate_zeros()
        return points

    def _reserve(self, groups: int) -> None:
        held = len(self._counts)
        if groups <= held:
            return
        size = max(groups, held + held // 2)
        self._counts = np.concatenate([self._counts, np.zeros(size - held)])
        if not self._sparse:
            grown = _no_sums(size, self._width)
            for new, old in zip(grown, self._sums, strict=True):
                new[:held] = old
            self._sums = grown

    def _pool_cells(self) -> None:
        parts = [part for part in (self._sums, *self._waiting) if len(part.keys)]
        if self._waiting and parts:
            self._sums = parts[0] if len(parts) == 1 else _pooled(parts)
        self._waiting = []


def batches(points: Points, rows: Ints, groups: Ints, weights: Floats | None = None) -> list[Batch]:
    """The arguments of `Moments.add`, summed and ready to absorb."""
    found = []
    if not is_sparse(points) and len(rows) and len(rows) > 8 * (rows[-1] - rows[0] + 1):
        shared, left = _overlapping_batch(points, rows, groups, weights)
        found, rows, groups = [shared], rows[left], groups[left]
    for part in slices(len(rows), _VALUES_AT_ONCE // values_per_row(points)):
        members = take(points, rows[part])
        weight = np.ones(members.shape[0]) if weights is None else weights[rows[part]]
        make = _sparse_batch if is_sparse(points) else _dense_batch
        found.append(make(members, groups[part], weight))
    return found


def _dense_batch(members: Floats, groups: Ints, weights: Floats) -> Batch:
    sums = _summed(groups, members, weights)
    return Batch(sums.keys, sums.weight[:, 0], sums)


def _sparse_batch(members: Sparse, groups: Ints, weights: Floats) -> Batch:
    lengths = np.diff(members.indptr)
    cells = np.repeat(groups * members.shape[1], lengths) + members.indices
    touched, place = distinct(groups)
    sums = _summed(cells, members.data[:, None], np.repeat(weights, lengths))
    return Batch(touched, np.bincount(place, weights), sums)


def _overlapping_batch(
    points: Floats, rows: Ints, groups: Ints, weights: Floats | None
) -> tuple[Batch, Ints]:
    """Sum points that are each in many groups about one origin, so that each is shifted once.

    Also gives the pairs left out: those of groups too far from that origin to be summed so.
    """
    span = points[rows[0] : rows[-1] + 1]
    keys, place = distinct(groups)
    starts = np.searchsorted(rows, np.arange(rows[0], rows[-1] + 2))
    weight = np.ones(len(rows)) if weights is None else weights[rows]
    offsets = span - span[0]
    terms = np.hstack([np.ones((len(span), 1)), offsets, offsets * offsets])
    totals = sparse.csc_array((weight, place, starts), shape=(len(keys), len(span))) @ terms
    total, first, second = np.hsplit(totals, [1, 1 + span.shape[1]])
    sound = (first * first <= (1 - 1e-4) * second * total).all(axis=1)
    origin = np.broadcast_to(span[0], first.shape)
    sums = Sums(*(part[sound] for part in (keys, total, origin, first, second)))
    left = np.empty(0, np.int64) if sound.all() else np.flatnonzero(~sound[place])
    return Batch(sums.keys, sums.weight[:, 0], sums), left


def _summed(keys: Ints, values: Floats, weights: Floats) -> Sums:
    """Sums by key. Overwrites `values`."""
    unique, place = distinct(keys)
    origin = _first_of_each(values, place, len(unique))
    values -= origin.take(place, axis=0)
    adder = _adder(place, weights, len(unique))
    first = adder @ values
    values *= values
    return Sums(unique, np.bincount(place, weights)[:, None], origin, first, adder @ values)


def _pooled(parts: list[Sums]) -> Sums:
    joined = Sums(*map(np.concatenate, zip(*parts, strict=True)))
    unique, place = distinct(joined.keys)
    origin = _first_of_each(joined.origin, place, len(unique))
    first, second = joined.about(origin.take(place, axis=0))
    adder = _adder(place, np.ones(len(place)), len(unique))
    return Sums(unique, adder @ joined.weight, origin, adder @ first, adder @ second)


def _first_of_each(values: Floats, place: Ints, groups: int) -> Floats:
    first = np.empty(groups, dtype=np.int64)
    first[place[::-1]] = np.arange(len(place))[::-1]  # the last assignment to an index stands
    return values.take(first, axis=0)


def _adder(place: Ints, weights: Floats, groups: int) -> Sparse:
    """The matrix that sums rows by `place`."""
    return sparse.csc_array((weights, place, np.arange(len(place) + 1)), (groups, len(place)))


def _no_sums(groups: int, width: int) -> Sums:
    origin, first, second = (np.zeros((groups, width)) for _ in range(3))
    return Sums(np.arange(groups), np.zeros((groups, 1)), origin, first, second)


def _ratio(values: Floats, weights: Floats) -> Floats:
    return values / np.where(weights > 0, weights, 1)
