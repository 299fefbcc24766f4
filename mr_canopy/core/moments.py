"""Count, mean and population deviation of groups of points: stable, and mergeable in any order.

Sums are taken about an origin inside each group, normally its first member. So an offset of 1e9
costs no digits, duplicates have a deviation of exactly 0, and integer data adds up exactly.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mr_canopy.core.measures import Euclidean, Measure
from mr_canopy.core.points import (
    Floats,
    Ints,
    Points,
    Sparse,
    distinct,
    from_rows,
    is_sparse,
    runs,
    slices,
    slices_by_size,
    take,
    to_dense,
    totals_by,
    values_per_row,
)

_PLAIN = Euclidean()
_VALUES_AT_ONCE = 1 << 20
_CELLS_AT_ONCE = 1 << 19
_CACHED_VALUES = 1 << 14


class Sums(NamedTuple):
    """For each key: Σw, Σw(x - origin) and Σw(x - origin)². Weights are a column."""

    keys: Ints
    weight: Floats
    origin: Floats
    first: Floats
    second: Floats

    def at(self, places: Ints) -> "Sums":
        return Sums._make(column.take(places, axis=0) for column in self)

    def part(self, places: slice) -> "Sums":
        return Sums._make(column[places] for column in self)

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


class Entries(NamedTuple):
    """Stored values of sparse points. Few in one block share a key, so they are summed later."""

    keys: Ints
    values: Floats
    weights: Floats | None


class Batch(NamedTuple):
    """What some points add to their groups. Making one touches no shared state.

    The keys of its sums are groups if the points are dense, else group * width + dimension.
    """

    groups: Ints
    counts: Floats
    sums: Sums
    entries: Entries | None = None


class Moments:
    """Running moments of groups numbered from 0."""

    def __init__(self, model: Points, measure: Measure = _PLAIN) -> None:
        """`model` is any block with the width and sparseness of those to come.

        The `measure` says what a mean is. Batches for it must be made of its `summands`.
        """
        self.model, self._measure = model[:0].copy(), measure
        self._width, self._sparse = measure.summands(self.model).shape[1], is_sparse(model)
        self._counts = np.zeros(0)
        self._sums = _no_sums(0, 1 if self._sparse else self._width)
        self._waiting: list[Sums] = []
        self._entries: list[Entries] = []
        self._unpooled = 0

    @classmethod
    def of(cls, model: Points, batches: Iterable[Batch], measure: Measure = _PLAIN) -> "Moments":
        moments = cls(model, measure)
        for batch in batches:
            moments.absorb(batch)
        return moments

    def add(self, points: Points, rows: Ints, groups: Ints, weights: Floats | None = None) -> None:
        """Add `points[rows]` to `groups`. Rows must ascend; weights, one a point, be positive."""
        for batch in _batches(self._measure.summands(points), rows, groups, weights):
            self.absorb(batch)

    def absorb(self, batch: Batch) -> None:
        self._reserve(int(batch.groups.max(initial=-1)) + 1)
        self._counts[batch.groups] += batch.counts
        if self._sparse:
            # Cells are pooled by sorting, so they wait until there are enough to repay it.
            self._waiting.append(batch.sums)
            self._entries += filter(None, [batch.entries])
            self._unpooled += len(batch.sums.keys) + (
                len(batch.entries.keys) if batch.entries else 0
            )
            if self._unpooled > len(self._sums.keys) // 4 + _CELLS_AT_ONCE:
                self._pool_cells()
            return
        own, keys = self._sums, batch.groups
        fresh = own.weight[keys, 0] == 0
        own.origin[keys[fresh]] = batch.sums.origin[fresh]
        _add_to(own, keys, batch.sums)

    def as_batch(self) -> Batch:
        """Everything so far, for another `Moments` to absorb."""
        self._pool_cells()
        groups = np.flatnonzero(self._counts)
        sums = self._sums if self._sparse else self._sums.at(groups)
        return Batch(groups, self._counts[groups], sums)

    def counts(self, groups: int) -> Floats:
        self._reserve(groups)
        return self._counts[:groups]

    def means(self, groups: int) -> Points:
        """The mean of each of the first `groups` groups; zero for an empty one."""
        return self._measure.centers(self._as_points(Sums.mean, groups))

    def deviations(self, groups: int) -> Points:
        return self._measure.radii(self._as_points(Sums.deviation, groups))

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self._sums)

    def _as_points(self, statistic: Callable[[Sums, Floats], Floats], groups: int) -> Points:
        self._reserve(groups)
        self._pool_cells()
        sums, width = self._sums, self._width
        starts = np.searchsorted(sums.keys, np.arange(groups + 1) * (width if self._sparse else 1))
        values = np.empty((starts[-1], sums.first.shape[1]))
        columns = np.empty(len(values) if self._sparse else 0, np.int32)
        for part in slices(len(values), 4 * _CACHED_VALUES // max(values.shape[1], 1)):
            some = sums.part(part)
            if self._sparse:
                owners, columns[part] = np.divmod(some.keys, width)
            values[part] = statistic(
                some, self._counts[owners, None] if self._sparse else some.weight
            )
        if not self._sparse:
            return values
        points = from_rows(values[:, 0], columns, starts, width)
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
        self._unpooled = 0
        if self._entries:
            self._waiting.append(_summed_entries(self._entries))
        while self._waiting:
            own, self._sums = list(self._sums), _no_sums(0, 1)
            self._sums = _pooled(own, self._waiting.pop(0))


def batches(points: Points, rows: Ints, groups: Ints, weights: Floats | None = None) -> list[Batch]:
    """The arguments of `Moments.add`, summed and ready to absorb."""
    found = _batches(points, rows, groups, weights)
    if len(rows) * values_per_row(points) > 2 * _VALUES_AT_ONCE:  # too many to hold unsummed
        return [Moments.of(points, found).as_batch()]
    return list(found)


def _batches(points: Points, rows: Ints, groups: Ints, weights: Floats | None) -> Iterator[Batch]:
    if is_sparse(points):
        parts = slices_by_size(np.diff(points.indptr)[rows], _VALUES_AT_ONCE // 4)
    else:
        if len(rows) and len(rows) > 8 * (rows[-1] - rows[0] + 1):
            shared, left = _overlapping_batch(to_dense(points), rows, groups, weights)
            yield shared
            rows, groups = rows[left], groups[left]
        parts = slices(len(rows), _VALUES_AT_ONCE // values_per_row(points))
    make: Callable[..., Batch] = _sparse_batch if is_sparse(points) else _dense_batch
    for part in parts:
        weight = None if weights is None else weights[rows[part]]
        yield make(take(points, rows[part]), groups[part], weight)


def _dense_batch(members: Floats, groups: Ints, weights: Floats | None) -> Batch:
    """Overwrites `members`."""
    keys, place = distinct(groups)
    firsts, count = np.empty(len(keys), dtype=np.int64), len(place)
    firsts[place[::-1]] = np.arange(count)[::-1]  # the last assignment to an index stands
    origin = members.take(firsts, axis=0)
    members -= origin.take(place, axis=0)
    weights = np.ones(count) if weights is None else weights
    adder = sparse.csc_array((weights, place, np.arange(count + 1)), shape=(len(keys), count))
    totals, first = totals_by(place, weights), adder @ members
    members *= members
    return Batch(keys, totals, Sums(keys, totals[:, None], origin, first, adder @ members))


def _sparse_batch(members: Sparse, groups: Ints, weights: Floats | None) -> Batch:
    lengths = np.diff(members.indptr)
    cells = np.repeat(groups * members.shape[1], lengths)
    cells += members.indices
    entries = Entries(cells, members.data, None if weights is None else np.repeat(weights, lengths))
    keys, place = distinct(groups)
    return Batch(keys, totals_by(place, weights), _no_sums(0, 1), entries)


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


def _summed_entries(parts: list[Entries]) -> Sums:
    """Empties `parts` as soon as it can, since they are large."""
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
    """The sums of both, by ascending key. The first is used up a column at a time."""
    keys = columns[0]
    if len(keys) == 0 or len(other.keys) == 0:
        return Sums(*columns) if len(keys) else other
    places = np.searchsorted(keys, other.keys)
    is_new = keys.take(places, mode="clip") != other.keys
    for part in slices(len(places), _CELLS_AT_ONCE // 4):
        shared = np.flatnonzero(~is_new[part]) + part.start
        _add_to(Sums(*columns), places[shared], other.at(shared))
    is_added = np.zeros(len(keys) + is_new.sum(), dtype=bool)
    is_added[places[is_new] + np.arange(is_new.sum())] = True
    del keys, places
    for at, added in enumerate(other):
        column = np.empty(len(is_added), added.dtype)
        column[~is_added], column[is_added] = columns[at].ravel(), added.ravel()[is_new]
        columns[at] = column if added.ndim == 1 else column[:, None]
    return Sums(*columns)


def _add_to(own: Sums, places: Ints, other: Sums) -> None:
    for part in slices(len(places), _CACHED_VALUES // own.first.shape[1]):
        some, rows = other.part(part), places[part]
        first, second = some.about(own.origin.take(rows, axis=0))
        for total, addend in ((own.weight, some.weight), (own.first, first), (own.second, second)):
            total[rows] = total.take(rows, axis=0) + addend


def _no_sums(groups: int, width: int) -> Sums:
    origin, first, second = (np.zeros((groups, width)) for _ in range(3))
    return Sums(np.arange(groups), np.zeros((groups, 1)), origin, first, second)


def _ratio(values: Floats, weights: Floats) -> Floats:
    return values / np.where(weights > 0, weights, 1)
