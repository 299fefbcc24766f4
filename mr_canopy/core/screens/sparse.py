"""Strategies for sparse points."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mr_canopy.core.measures import Measure
from mr_canopy.core.points import (
    Floats,
    Ints,
    Sparse,
    distinct,
    entry_rows,
    from_rows,
    kept_entries,
    row_maxima,
    row_sizes,
    slices,
    squared_norms,
    to_sparse,
    with_values,
)
from mr_canopy.core.screens.product import ProductScreen
from mr_canopy.core.screens.screen import Bounds, Keys, Screen, Shortlist, TileScreen


class Postings:
    """For each dimension that any centre uses, the centres' values in it.

    The dimensions are renumbered as terms, with one last, empty term for all that are unused.
    """

    _LARGEST_TABLE = 1 << 22

    def __init__(self, centers: Sparse) -> None:
        self._used, terms = distinct(centers.indices)
        unused = len(self._used)
        self.by_term = from_rows(centers.data, terms, centers.indptr, unused + 1).T.tocsr()
        self._table = None
        if centers.shape[1] <= self._LARGEST_TABLE:
            self._table = np.full(centers.shape[1], unused, dtype=np.int32)
            self._table[self._used] = np.arange(unused)

    def terms(self, dimensions: Ints) -> Any:
        if self._table is not None:
            return self._table.take(dimensions)
        places = np.searchsorted(self._used, dimensions)
        return np.where(np.append(self._used, -1)[places] == dimensions, places, len(self._used))


def lifted(measure: Measure, points: Sparse) -> Sparse:
    """Coordinates whose squared Euclidean distance is at most the p-th power of the length.

    For p below 2, |a - b|^p is at least (|a|^(p/2) - |b|^(p/2))², and equal to it wherever one of
    the two is zero, which in sparse data is nearly everywhere.
    """
    embedded, order = to_sparse(measure.embed(points)), measure.order or 2
    return embedded if order == 2 else abs(embedded) ** (order / 2)


class SparseProduct(ProductScreen):
    """Frequent terms go through a dense product and the rest through a sparse one."""

    fewest_rows = 256
    _DENSE_ADVANTAGE = 200  # multiplications of a dense product in the time of one sparse
    _MOST_DENSE_ENTRIES = 1 << 22

    def __init__(self, measure: Measure, centers: Sparse, dtype: np.dtype[Any]) -> None:
        super().__init__(measure, centers, dtype)
        centers = lifted(measure, centers)
        self.set_centers(squared_norms(centers))
        self._postings = Postings(with_values(centers, self._cast(centers.data * -2)))

    def lifted_square(self, length: Any) -> Any:
        return length ** (self.measure.order or 2)

    def bounds(self, points: Sparse) -> Bounds:
        entries, by_term = lifted(self.measure, points), self._postings.by_term
        norms = self.in_units(squared_norms(entries))
        error = self.error(int(row_sizes(entries).max(initial=0)))
        values, terms = self._cast(entries.data), self._postings.terms(entries.indices)

        frequent = self._frequent_terms(terms, len(norms))
        right = np.empty((len(frequent) + 2, self.count), self.dtype)
        by_term[frequent].toarray(out=right[:-2])
        self.write_center_norms(right, error)
        columns = np.full(by_term.shape[0], -1, dtype=np.int32)
        columns[frequent] = np.arange(len(frequent))
        column = columns[terms]
        dense = kept_entries(entries, column >= 0, values, column, len(right))
        rare = kept_entries(entries, column < 0, values, terms, len(columns))

        def low(part: slice) -> Keys:
            left = dense[part].toarray()
            self.write_point_norms(left, norms[part], error)
            tile = left @ right
            product = rare[part] @ by_term
            tile.ravel()[entry_rows(product) * self.count + product.indices] += product.data
            return tile

        return self.finish(points, low, norms, error)

    def _frequent_terms(self, terms: Ints, rows: int) -> Ints:
        postings = row_sizes(self._postings.by_term)
        sparse_work = np.bincount(terms, minlength=len(postings)) * postings
        dense_work = (rows + 64) * (self.count + 32) / self._DENSE_ADVANTAGE
        worthwhile = np.flatnonzero(sparse_work > dense_work)
        most = min(self._MOST_DENSE_ENTRIES // self.count, 1024)
        return worthwhile[np.argsort(-sparse_work[worthwhile])[:most]]

    def _cast(self, values: Floats) -> Keys:
        return (values / self.unit).astype(self.dtype, copy=False)


class LargestEntry(TileScreen):
    """No p-norm is below any one gap, and a gap is likeliest large where either point peaks."""

    fewest_rows = 64

    def __init__(self, measure: Measure, centers: Sparse) -> None:
        super().__init__(measure, centers)
        self._postings = Postings(centers)
        dimensions, self._peaks = _peaks(centers)
        self._peak_terms = self._postings.terms(dimensions)

    def bounds(self, points: Sparse) -> Bounds:
        by_term, terms = self._postings.by_term, self._postings.terms
        dimensions, peaks = _peaks(points)
        peak_terms = terms(dimensions)
        renumbered = from_rows(points.data, terms(points.indices), points.indptr, by_term.shape[0])

        def low(part: slice) -> Keys:
            at_own = by_term[peak_terms[part]].toarray() - peaks[part, None]
            at_theirs = renumbered[part][:, self._peak_terms].toarray() - self._peaks
            at_theirs[:, self._peaks == 0] = 0
            at_own[peaks[part] == 0] = 0
            return np.maximum(np.abs(at_own), np.abs(at_theirs))

        return Bounds(low)


def _peaks(points: Sparse) -> tuple[Ints, Floats]:
    """The dimension and value of each row's largest entry; value 0 for an empty row."""
    rows = entry_rows(points)
    is_peak = np.abs(points.data) == row_maxima(abs(points))[rows]
    dimensions, values = np.zeros(points.shape[0], dtype=np.int64), np.zeros(points.shape[0])
    dimensions[rows[is_peak]] = points.indices[is_peak]
    values[rows[is_peak]] = points.data[is_peak]
    return dimensions, values


class Densified(Screen):
    """Lends a dense strategy to sparse points of few dimensions."""

    _ROWS_AT_ONCE = 2048

    def __init__(
        self, measure: Measure, centers: Sparse, screen: Callable[[Measure, Floats], Screen]
    ) -> None:
        super().__init__(measure, centers)
        self._screen = screen(measure, centers.toarray())

    def key(self, distance: Any) -> Any:
        return self._screen.key(distance)

    def near(self, points: Sparse, limit: float | Floats) -> Iterator[Shortlist]:
        for part in slices(points.shape[0], self._ROWS_AT_ONCE):
            reach = limit[part] if isinstance(limit, np.ndarray) else limit
            for found in self._screen.near(points[part].toarray(), reach):
                yield found._replace(rows=found.rows + part.start, stop=found.stop + part.start)

    def guess(self, points: Sparse) -> tuple[Ints, Keys]:
        parts = slices(points.shape[0], self._ROWS_AT_ONCE)
        best, floors = zip(*(self._screen.guess(points[p].toarray()) for p in parts), strict=True)
        return np.concatenate(best), np.concatenate(floors)

    def estimate(self, points: Sparse) -> Floats:
        return self._screen.estimate(points.toarray())
