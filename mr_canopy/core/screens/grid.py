"""A grid, for thousands of centres that spread much wider than the radius of a search.

A few axes are each cut into bands, and a choice of one band on each axis is a cell. A point's
squared length to a cell is the sum of its squared gaps to those bands, so one matrix product
gives it for all cells. Only the centres of the near cells then go into the product of `Product`.
"""

from collections.abc import Iterator

import numpy as np

from mr_canopy.core.measures import Measure
from mr_canopy.core.points import Floats, Ints, runs, slices, starts_of
from mr_canopy.core.projection import principal_axes
from mr_canopy.core.screens.dense import Product, rounding_of
from mr_canopy.core.screens.screen import (
    CACHED_TILE,
    PAIRS_AT_ONCE,
    Keys,
    Shortlist,
    UnsuitedError,
    best_of,
    evenly_spaced,
    rounded_up,
)

FEWEST_CENTERS = 4096
_PAGE = 128  # centres are stored in pages of this many, each page within one cell
_CENTERS_PER_CELL = 100
_MOST_AXES = 16
_MOST_VISITED = 0.3  # of the pages; past that, one large product is quicker
_PROBES = 64


class Grid(Product):
    def __init__(self, measure: Measure, centers: Floats) -> None:
        super().__init__(measure, centers, np.dtype(np.float32))
        embedded = measure.embed(centers, self._origin)
        self._rounding = rounding_of(embedded)
        self._usual_key: float | None = None  # within which most points have had a centre
        axes = _widest_axes(evenly_spaced(embedded, 1024))
        coordinates = embedded @ axes
        bands = _band_counts(evenly_spaced(coordinates, 1024), self.count / _CENTERS_PER_CELL)
        self._axes, self._axis_of_band = axes, np.repeat(np.arange(len(bands)), bands)

        cells, edges, first_bands = np.zeros(self.count, np.int64), [], starts_of(bands)
        for values, count in zip(coordinates.T, bands, strict=False):
            cuts = np.quantile(evenly_spaced(values, 8192), np.arange(1, count) / count)
            cells = cells * count + np.searchsorted(cuts, values)
            edges.append([[-np.inf, *cuts], [*cuts, np.inf]])
        self._floors, self._ceilings = np.hstack(edges)

        page_cells, self._members = _paged(cells, _PAGE)
        self._has_band = np.zeros((len(self._floors), len(page_cells)), np.float32)
        for first, band in zip(first_bands, np.unravel_index(page_cells, bands), strict=False):
            self._has_band[first + band, np.arange(len(page_cells))] = 1
        self._pages = _with_filler(self._right.T, -1)[self._members].transpose(0, 2, 1).copy()

    def near(self, points: Floats, limit: float | Floats) -> Iterator[Shortlist]:
        embedded = self.measure.embed(points, self._origin)
        left, norms = self.left_factor(embedded)
        gap = self.gaps(norms, self._error)
        limits = np.broadcast_to(rounded_up(limit, self.dtype), len(left))
        left, reach = _with_filler(left, -2), np.append(limits, self.dtype.type(-np.inf))
        for rows, pages, stop in self._visits(embedded, limits):
            rows, centers, low = self._scanned(left, reach, rows, pages)
            yield Shortlist(rows, centers, low, low + gap(rows, centers), stop)

    def guess(self, points: Floats) -> tuple[Ints, Keys]:
        """Search only as far as most points need. The rest are compared with every centre."""
        if (reach := self._usual_key) is None:
            some = evenly_spaced(points, _PROBES)
            low = self.bounds(some).low
            lowest = [low(part).min(axis=1) for part in self._parts(len(some))]
            reach = 2 * max(float(np.quantile(np.concatenate(lowest), 0.9)), self._error)
        found = ((s.rows, s.centers, s.low) for s in self.near(points, reach))
        best, lowest_keys, runner_up = best_of(found, np.full(len(points), reach))
        lonely = np.flatnonzero(np.isinf(lowest_keys))
        if len(lonely):
            best[lonely], runner_up[lonely] = super().guess(points[lonely])
        self._usual_key = reach if len(lonely) < 0.05 * len(points) else None
        return best, runner_up

    def _visits(self, embedded: Floats, limits: Keys) -> Iterator[tuple[Ints, Ints, int]]:
        """Batches of points, each paired with a page that may be near; and where a batch ends."""
        total, count = len(embedded), len(self._pages)
        coordinates = (embedded @ self._axes)[:, self._axis_of_band]
        gaps = np.maximum(self._floors - coordinates, coordinates - self._ceilings)
        gaps -= self._rounding + rounding_of(embedded)
        squares = ((np.maximum(gaps, 0) / self.unit) ** 2 * (1 - 1e-4)).astype(self.dtype)
        places, listed = [], 0
        for part in slices(total, CACHED_TILE // count):
            found = np.flatnonzero(squares[part] @ self._has_band <= limits[part, None])
            if len(found) > _MOST_VISITED * count * (part.stop - part.start + 16):
                raise UnsuitedError
            places.append(found + part.start * count)
            listed += len(found)
            if listed >= 2 * PAIRS_AT_ONCE or part.stop == total:
                yield *np.divmod(np.concatenate(places), count), part.stop
                places, listed = [], 0

    def _scanned(self, left: Keys, reach: Keys, rows: Ints, pages: Ints) -> tuple[Ints, Ints, Keys]:
        """The pairs within reach, as rows, centres and lower bounds.

        The points that visit a page are put in groups of one size, so that a single batched
        product serves many pages.
        """
        size = int(np.clip(2 ** np.round(np.log2(len(rows) / len(self._pages) / 4 + 1)), 8, 128))
        group_pages, visits = _paged(pages, size)
        visitors = np.append(rows, -1)[visits]
        places, lows, listed = [np.empty(0, np.int64)], [np.empty(0, self.dtype)], 0
        for part in slices(len(visitors), CACHED_TILE // (size * max(_PAGE, left.shape[1]))):
            tile = left.take(visitors[part], axis=0) @ self._pages.take(group_pages[part], axis=0)
            limits = reach[visitors[part]]
            # Comparing with one number is quicker, if all the points have the same limit.
            is_even = reach[0] == limits.max() == limits[visitors[part] >= 0].min()
            found = np.flatnonzero(tile <= (reach[0] if is_even else limits[..., None]))
            places.append(found + part.start * size * _PAGE)
            lows.append(tile.take(found))
            if (listed := listed + len(found)) > 16 * PAIRS_AT_ONCE:
                raise UnsuitedError
        slots, columns = np.divmod(np.concatenate(places), _PAGE)
        rows, centers = visitors.take(slots), self._members[group_pages[slots // size], columns]
        order = np.flatnonzero((rows >= 0) & (centers >= 0))
        order = order[np.argsort(rows[order], kind="stable")]
        return rows[order], centers[order], np.concatenate(lows)[order]


def _widest_axes(some: Floats) -> Floats:
    """The axes to cut, as columns: the data's own, unless the principal ones are much wider."""
    variances = some.var(axis=0)
    own = np.argsort(-variances)[:_MOST_AXES]
    principal = principal_axes(some, len(own))
    widths = (some @ principal).var(axis=0)
    if widths[: len(own) // 2].sum() > 1.5 * variances[own[: len(own) // 2]].sum():
        return principal
    return (np.arange(some.shape[1])[:, None] == own).astype(float)


def _band_counts(coordinates: Floats, cells: float) -> list[int]:
    """How many bands each of the first axes gets. The next goes where the bands are widest."""
    spreads, counts = coordinates.std(axis=0), np.ones(coordinates.shape[1], dtype=int)
    while counts.prod() < 0.8 * cells:
        counts[(spreads / counts).argmax()] += 1
    return list(counts[: np.flatnonzero(counts > 1).max(initial=0) + 1])


def _paged(keys: Ints, size: int) -> tuple[Ints, Ints]:
    """The key of each page, and the pages: positions that share a key, filled up with -1."""
    distinct, order, starts = runs(keys.copy())
    lengths = np.diff(starts, append=len(keys))
    counts = -(-lengths // size)
    pages = np.full((counts.sum(), size), -1)
    shifts = starts_of(counts)[:-1] * size - starts
    pages.put(np.arange(len(keys)) + np.repeat(shifts, lengths), order)
    return np.repeat(distinct, counts), pages


def _with_filler(factor: Keys, norm_column: int) -> Keys:
    """The factor with one more row, for the position -1, which is far from everything."""
    filler = np.zeros((1, factor.shape[1]), factor.dtype)
    filler[0, norm_column] = 1e30
    return np.concatenate([factor, filler])
