"""Making, converting, cutting and joining blocks."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol, TypeGuard, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from mr_canopy.core.points.indices import (
    Floats,
    Ints,
    Mask,
    slices,
    starts_of,
)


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


def with_values(points: Sparse, values: NDArray[Any]) -> Sparse:
    return from_rows(values, points.indices, points.indptr, points.shape[1])


def kept_entries(
    points: Sparse, keep: Mask, values: NDArray[Any], columns: NDArray[Any], width: int
) -> Sparse:
    """The rows of `points` with only the entries to `keep`, which take new values and columns."""
    kept = np.flatnonzero(keep)
    starts = np.searchsorted(kept, points.indptr)
    return from_rows(values.take(kept), columns.take(kept), starts, width)


def canonical(matrix: Any) -> Sparse:
    """Any of scipy's sparse matrices, as a block."""
    points = sparse.csr_array(matrix, dtype=float, copy=True)
    points.sum_duplicates()
    points.eliminate_zeros()
    return points


def to_dense(points: Points) -> Floats:
    return points.toarray() if is_sparse(points) else cast(Floats, points)


def to_sparse(points: Points) -> Sparse:
    return points if is_sparse(points) else sparse.csr_array(points)


def like(points: Points, model: Points) -> Points:
    """`points`, dense or sparse as `model` is."""
    return to_sparse(points) if is_sparse(model) else to_dense(points)


def stored_values(points: Points) -> Floats:
    return points.data if is_sparse(points) else to_dense(points)


def entry_rows(points: Sparse) -> Ints:
    """The row of each stored entry."""
    return np.repeat(np.arange(points.shape[0]), np.diff(points.indptr))


def row_sizes(points: Points) -> Ints:
    """How many values each row stores."""
    if is_sparse(points):
        return np.diff(points.indptr)
    return np.full(points.shape[0], points.shape[1])


def values_per_row(points: Points) -> int:
    """How many values a row stores on average, but at least 1."""
    return max(1, points.size // max(1, points.shape[0]))


def take(points: Kind, rows: Ints) -> Kind:
    return cast(Kind, points.take(rows, axis=0) if is_dense(points) else points[rows])


def stack(blocks: Sequence[Points]) -> Any:
    if len(blocks) == 1:
        return blocks[0]
    if any(map(is_sparse, blocks)):
        return sparse.vstack(list(map(to_sparse, blocks)), format="csr")
    return np.concatenate(list(map(to_dense, blocks)))


def gathered(blocks: Sequence[Points], rows: Ints) -> Points:
    """These rows of the blocks' `stack`, which is never made whole."""
    starts, order = starts_of([block.shape[0] for block in blocks]), np.argsort(rows)
    by_block = np.split(order, np.searchsorted(rows[order], starts[1:-1]))
    pieces = zip(blocks, starts[:-1], by_block, strict=True)
    if any(map(is_sparse, blocks)):
        ascending = stack([take(block, rows[own] - start) for block, start, own in pieces])
        return take(ascending, np.argsort(order))
    found = np.empty_like(to_dense(blocks[-1]), shape=(len(rows), blocks[0].shape[1]), order="C")
    for block, start, own in pieces:
        for part in slices(len(own), (1 << 16) // max(found.shape[1], 1)):
            found[own[part]] = block[rows[own[part]] - start]
    return found


def blocks_of(points: Points) -> Iterator[Points]:
    """The points, in blocks that are small enough to stay in a core's cache."""
    rows = min(max((1 << 17) // values_per_row(points), 2048), 16384)
    return (points[part] for part in slices(points.shape[0], rows))
