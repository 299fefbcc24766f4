"""A strategy for sparse points, such as documents, whose likeness lies mostly in rare terms.

Only rare terms are multiplied out, so a point meets only the few centres that share one with it.
What the others add to a dot product is bounded: for terms that many centres have, by the product
of the norms (Cauchy-Schwarz); for those of which centres have a mere trace, by the largest trace.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mr_canopy.core.measures import Measure
from mr_canopy.core.points import (
    Floats,
    Ints,
    Mask,
    Sparse,
    entry_rows,
    from_rows,
    kept_entries,
    row_maxima,
    slices,
    squared_norms,
    squares,
    starts_of,
)
from mr_canopy.core.screens.screen import (
    PAIRS_AT_ONCE,
    Keys,
    Screen,
    Shortlist,
    UnsuitedError,
    best_of,
)
from mr_canopy.core.screens.sparse import Postings, lifted

_ROUNDING, _UNDERFLOW = 1e-10, 1e-290


class _Parted(NamedTuple):
    rare: Sparse
    norms: Floats  # squared
    common: Floats  # the norm of the common terms
    traces: Floats  # the most that traces can add
    floors: Floats  # the least squared length to a centre that the point does not meet


class RareTerms(Screen):
    """Keys are squared lengths between lifted points."""

    def __init__(self, measure: Measure, centers: Sparse) -> None:
        super().__init__(measure, centers)
        centers = lifted(measure, centers)
        self._postings = Postings(centers)
        by_term = self._postings.by_term
        self._sizes, peaks = np.diff(by_term.indptr), row_maxima(abs(by_term))
        self._norms = squared_norms(centers)
        is_trace = peaks**2 * by_term.nnz < 0.1 * self._norms.sum()
        is_common = ~is_trace & (self._sizes > 8 + self.count // 100)
        self._is_rare, self._is_common = ~(is_trace | is_common), is_common.astype(float)
        self._traces = peaks * is_trace
        self._common = np.sqrt(self._is_common @ squares(by_term))

    def key(self, distance: Floats) -> Floats:
        return self.measure.length(distance) ** (self.measure.order or 2)

    def near(self, points: Sparse, limit: float | Floats) -> Iterator[Shortlist]:
        parted, total = self._parted(points), points.shape[0]
        limits = np.broadcast_to(limit, total)
        is_open = parted.floors <= limits  # even a centre that it does not meet may be near
        if is_open.sum() * self.count > 4 * total + 4096:
            raise UnsuitedError
        for part in self._parts(parted.rare):
            products = parted.rare[part] @ self._postings.by_term
            if is_open[part].any():
                products = products + self._every_center(is_open[part])
            rows, centers, low, high = self._bounds(parted, products, part.start)
            kept = np.flatnonzero(low <= limits[rows])
            sure = high[kept] if self.measure.order == 2 else None
            yield Shortlist(rows[kept], centers[kept], low[kept], sure, part.stop)

    def guess(self, points: Sparse) -> tuple[Ints, Keys]:
        parted, by_term = self._parted(points), self._postings.by_term
        pairs = (
            self._bounds(parted, parted.rare[part] @ by_term, part.start)[:3]
            for part in self._parts(parted.rare)
        )
        best, _, runner_up = best_of(pairs, parted.floors)
        return best, runner_up

    def _parted(self, points: Sparse) -> _Parted:
        points, width = lifted(self.measure, points), len(self._sizes)
        terms = self._postings.terms(points.indices)
        rare = kept_entries(points, self._is_rare.take(terms), points.data, terms, width)
        sizes = from_rows(abs(points.data), terms, points.indptr, width)
        norms, traces = squared_norms(points), sizes @ self._traces
        common = np.sqrt(squares(sizes) @ self._is_common)
        floors = (norms + self._norms.min()) * (1 - _ROUNDING) - _UNDERFLOW
        floors -= 2 * (common * self._common.max() + traces)
        return _Parted(rare, norms, common, traces, floors)

    def _bounds(
        self, points: _Parted, products: Sparse, start: int
    ) -> tuple[Ints, Ints, Floats, Floats]:
        rows, centers = entry_rows(products) + start, products.indices.astype(np.int64)
        sizes = points.norms[rows] + self._norms[centers]
        middle = sizes - 2 * products.data
        doubt = points.common[rows] * self._common[centers] + points.traces[rows]
        doubt = 2 * doubt + _ROUNDING * sizes + _UNDERFLOW
        return rows, centers, middle - doubt, middle + doubt

    def _parts(self, rare: Sparse) -> Iterator[slice]:
        rows, met = rare.shape[0], int(self._sizes[rare.indices].sum())
        if met > 2 * rare.nnz + rows * self.count // 8:
            raise UnsuitedError
        return slices(rows, PAIRS_AT_ONCE * rows // (met + 1))

    def _every_center(self, is_open: Mask) -> Sparse:
        """Entries that list every pair of the open rows, but are too small to change a product."""
        centers = np.tile(np.arange(self.count), is_open.sum())
        starts = starts_of(is_open * self.count)
        return from_rows(np.full(len(centers), 1e-300), centers, starts, self.count)
