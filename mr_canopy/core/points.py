"""Blocks of points, one a row, and the operations that treat dense and sparse blocks alike.

A sparse block is canonical: its indices ascend within each row and it stores no zeros. Nothing
here allocates by a sparse block's width, which may be two billion.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol, TypeAlias, TypeGuard, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]


class Points(Protocol):
    """What may be done with a block without knowing whether it is dense or sparse."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def size(self) -> int: ...
    def copy(self) -> Any: ...
    def __getitem__(self, rows: Any, /) -> Any: ...
    def __abs__(self) -> Any: ...
    def __add__(self, other: Any, /) -> Any: ...
    def __sub__(self, other: Any, /) -> Any: ...
    def __mul__(self, other: Any, /) -> Any: ...
    def __pow__(self, other: Any, /) -> Any: ...
    def __matmul__(self, other: Any, /) -> Any: ...


class Sparse(Points, Protocol):
    """A `scipy.sparse.csr_array`, which ships no annotations."""

    data: Floats
    indices: NDArray[Any]
    indptr: NDArray[Any]

    def __getattr__(self, name: str) -> Any: ...


Kind = TypeVar("Kind", bound=Points)

# Squares of larger values, summed over many dimensions, could overflow.
MAX_MAGNITUDE = 1e100
MAX_DIMENSIONS = 2**31 - 1


def is_sparse(points: Points) -> TypeGuard[Sparse]:
    return not isinstance(points, np.ndarray)


def is_dense(points: Points) -> TypeGuard[Floats]:
    return isinstance(points, np.ndarray)


def from_rows(values: ArrayLike, indices: ArrayLike, starts: ArrayLike, width: int) -> Sparse:
    """A sparse block whose row `i` has the entries `starts[i]:starts[i + 1]`."""
    index_type = np.int32 if max(width, np.size(values)) <= MAX_DIMENSIONS else np.int64
    offsets = np.asarray(starts, dtype=index_type)
    entries = (np.asarray(values), np.asarray(indices, dtype=index_type), offsets)
    return sparse.csr_array(entries, shape=(len(offsets) - 1, width))


def starts_of(lengths: ArrayLike) -> Ints:
    """The offsets at which consecutive runs of these lengths start, and where the last ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def with_values(points: Sparse, values: NDArray[Any]) -> Sparse:
    return from_rows(values, points.indices, points.indptr, points.shape[1])


def entry_rows(points: Sparse) -> Ints:
    """The row of each stored entry."""
    return np.repeat(np.arange(points.shape[0]), np.diff(points.indptr))


def stored_values(points: Points) -> Floats:
    return points.data if is_sparse(points) else to_dense(points)


def to_dense(points: Points) -> Floats:
    return points.toarray() if is_sparse(points) else cast(Floats, points)


def to_sparse(points: Points) -> Sparse:
    return points if is_sparse(points) else sparse.csr_array(points)


def like(points: Points, model: Points) -> Points:
    """`points`, dense or sparse as `model` is."""
    return to_sparse(points) if is_sparse(model) else to_dense(points)


def canonical(matrix: Any) -> Sparse:
    """Any of scipy's sparse matrices, as a block."""
    points = sparse.csr_array(matrix, dtype=float, copy=True)
    points.sum_duplicates()
    points.eliminate_zeros()
    return points


def stack(blocks: Sequence[Points]) -> Any:
    if len(blocks) == 1:
        return blocks[0]
    if any(map(is_sparse, blocks)):
        return sparse.vstack(list(map(to_sparse, blocks)), format="csr")
    return np.concatenate(list(map(to_dense, blocks)))


def take(points: Kind, rows: Ints) -> Kind:
    return cast(Kind, points.take(rows, axis=0) if is_dense(points) else points[rows])


def gathered(blocks: Sequence[Points], rows: Ints) -> Points:
    """These rows of the blocks' `stack`, which is never made whole."""
    starts, order = starts_of([block.shape[0] for block in blocks]), np.argsort(rows)
    pieces = zip(
        blocks, starts, np.split(order, np.searchsorted(rows[order], starts[1:-1])), strict=False
    )
    if any(map(is_sparse, blocks)):
        return take(
            stack([take(block, rows[own] - start) for block, start, own in pieces]),
            np.argsort(order),
        )
    found = np.empty_like(to_dense(blocks[-1]), shape=(len(rows), blocks[0].shape[1]), order="C")
    for block, start, own in pieces:
        for part in slices(len(own), (1 << 16) // max(found.shape[1], 1)):
            found[own[part]] = block[rows[own[part]] - start]
    return found


def row_sizes(points: Points) -> Ints:
    """How many values each row stores."""
    return (
        np.diff(points.indptr) if is_sparse(points) else np.full(points.shape[0], points.shape[1])
    )


def slices(total: int, size: int) -> Iterator[slice]:
    size = max(size, 1)
    return (slice(start, min(start + size, total)) for start in range(0, total, size))


def blocks_of(points: Points) -> Iterator[Points]:
    """Few enough rows at a time to stay in a core's cache."""
    rows = min(max((1 << 17) // values_per_row(points), 2048), 16384)
    return (points[part] for part in slices(points.shape[0], rows))


def slices_by_size(sizes: Ints, room: int) -> Iterator[slice]:
    """Runs of items whose sizes come to about `room`."""
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // room)) + 1
    return map(slice, [0, *cuts], [*cuts, len(sizes)]) if len(sizes) else iter(())


def values_per_row(points: Points) -> int:
    return max(1, points.size // max(1, points.shape[0]))


def row_sums(points: Points) -> Floats:
    """Sum each row from left to right, so that dense and sparse spellings round alike."""
    if is_sparse(points):
        one_column = from_rows(points.data, np.zeros(points.nnz, np.int32), points.indptr, 1)
        return one_column @ np.ones(1)
    if points.shape[0] > 1:
        # numpy adds whole columns in turn when they, and not the rows, are contiguous.
        return np.asfortranarray(points).sum(axis=1)
    return to_dense(points).cumsum(axis=1)[:, -1]


def row_maxima(magnitudes: Points) -> Floats:
    if not is_sparse(magnitudes):
        return np.asfortranarray(magnitudes).max(axis=1)
    maxima = np.zeros(magnitudes.shape[0])
    np.maximum.at(maxima, entry_rows(magnitudes), magnitudes.data)
    return maxima


def squares(points: Points) -> Points:
    return with_values(points, points.data**2) if is_sparse(points) else points * points


def squared_norms(points: Points) -> Floats:
    """Quicker than `row_sums(squares(points))`, where the last bit does not matter."""
    return np.vecdot(points, points) if is_dense(points) else row_sums(squares(points))


def scale_rows(points: Points, factors: Floats) -> Points:
    if is_sparse(points):
        return with_values(points, points.data * np.repeat(factors, np.diff(points.indptr)))
    return points * factors[:, None]


def scale_columns(points: Points, factors: Floats) -> Points:
    if is_sparse(points):
        return with_values(points, points.data * factors[points.indices])
    return points * factors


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


def kept_entries(
    points: Sparse, keep: Mask, values: NDArray[Any], columns: NDArray[Any], width: int
) -> Sparse:
    """The rows of `points` with only the entries to `keep`, which take new values and columns."""
    kept = np.flatnonzero(keep)
    return from_rows(
        values.take(kept), columns.take(kept), np.searchsorted(kept, points.indptr), width
    )
