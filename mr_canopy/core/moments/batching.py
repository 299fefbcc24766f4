"""Summing a block of points by group, which threads can do side by side."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse

from mr_canopy.core.moments.sums import Batch, Entries, Sums
from mr_canopy.core.points import (
    Floats,
    Ints,
    Points,
    Sparse,
    distinct,
    is_sparse,
    row_sizes,
    slices,
    slices_by_size,
    take,
    to_dense,
    totals_by,
    values_per_row,
)

VALUES_AT_ONCE = 1 << 20
_MANY_GROUPS = 8  # a point in more groups than this is quicker to shift once for them all


def batches_of(points: Points, rows: Ints, groups: Ints, weights: Floats | None) -> Iterator[Batch]:
    """What `points[rows]` add to their `groups`, a part at a time. The rows must ascend."""
    if is_sparse(points):
        parts = slices_by_size(row_sizes(points)[rows], VALUES_AT_ONCE // 4)
    else:
        if len(rows) and len(rows) > _MANY_GROUPS * (rows[-1] - rows[0] + 1):
            shared, left = _overlapping_batch(to_dense(points), rows, groups, weights)
            yield shared
            rows, groups = rows[left], groups[left]
        parts = slices(len(rows), VALUES_AT_ONCE // values_per_row(points))
    make: Callable[..., Batch] = _sparse_batch if is_sparse(points) else _dense_batch
    for part in parts:
        weight = None if weights is None else weights[rows[part]]
        yield make(take(points, rows[part]), groups[part], weight)


def _dense_batch(members: Floats, groups: Ints, weights: Floats | None) -> Batch:
    """Sum each group about its first member. This overwrites `members`."""
    keys, place = distinct(groups)
    firsts, count = np.empty(len(keys), dtype=np.int64), len(place)
    firsts[place[::-1]] = np.arange(count)[::-1]  # the last assignment to an index stands
    origin = members.take(firsts, axis=0)
    members -= origin.take(place, axis=0)
    weights = np.ones(count) if weights is None else weights
    adder = sparse.csc_array((weights, place, np.arange(count + 1)), shape=(len(keys), count))
    totals, first = totals_by(place, weights), adder @ members
    members *= members
    return Batch.of(Sums(keys, totals[:, None], origin, first, adder @ members))


def _sparse_batch(members: Sparse, groups: Ints, weights: Floats | None) -> Batch:
    lengths = np.diff(members.indptr)
    cells = np.repeat(groups * members.shape[1], lengths)
    cells += members.indices
    entries = Entries(cells, members.data, None if weights is None else np.repeat(weights, lengths))
    keys, place = distinct(groups)
    return Batch(keys, totals_by(place, weights), Sums.zeros(0, 1), entries)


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
    return Batch.of(sums), left
