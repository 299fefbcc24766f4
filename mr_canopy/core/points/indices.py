"""Cutting a range of positions into slices, and grouping positions by a key."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]


def slices(total: int, size: int) -> Iterator[slice]:
    """Slices that cover `range(total)`. Each has `size` items, or one if `size` is less."""
    size = max(size, 1)
    return (slice(start, min(start + size, total)) for start in range(0, total, size))


def slices_by_size(sizes: Ints, room: int) -> Iterator[slice]:
    """Slices of consecutive items, whose sizes add up to about `room` in each slice."""
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // room)) + 1
    return map(slice, [0, *cuts], [*cuts, len(sizes)]) if len(sizes) else iter(())


def starts_of(lengths: ArrayLike) -> Ints:
    """The offsets at which consecutive runs of these lengths start, and where the last ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def totals_by(groups: Ints, weights: Floats | None, count: int = 0) -> Floats:
    """The sum of the weights in each group, or the size of each."""
    return np.bincount(groups, weights, count).astype(float, copy=False)


def distinct(keys: NDArray[np.integer[Any]]) -> tuple[Ints, Ints]:
    """The distinct non-negative keys in order, and the position of each key among them."""
    count, bound = len(keys), int(keys.max(initial=0)) + 1
    if bound <= 8 * count + 4096:
        present = np.zeros(bound, dtype=bool)
        present[keys] = True
        unique, positions = np.flatnonzero(present), np.empty(bound, dtype=np.int64)
        positions[unique] = np.arange(len(unique))
        return unique, positions.take(keys)
    unique, order, starts = runs(keys.astype(np.int64))
    inverse = np.empty(count, dtype=np.int64)
    inverse[order] = np.repeat(np.arange(len(unique)), np.diff(starts, append=count))
    return unique, inverse


def runs(keys: Ints) -> tuple[Ints, Ints, Ints]:
    """The distinct keys, a stable order that sorts the keys, and where each run starts in it.

    Overwrites `keys`, which must not be negative.
    """
    shift = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + shift > 63:
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
    else:
        # Sorting keys with their positions packed in is several times quicker than argsort.
        order = np.arange(len(keys))
        keys <<= shift
        keys |= order
        keys.sort()
        np.bitwise_and(keys, (1 << shift) - 1, out=order)
        keys >>= shift
    is_first = np.ones(len(keys), dtype=bool)
    np.not_equal(keys[1:], keys[:-1], out=is_first[1:])
    starts = np.flatnonzero(is_first)
    return keys.take(starts), order, starts
