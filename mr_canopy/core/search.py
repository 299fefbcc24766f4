"""Which centres are near which points: exactly what `Measure.between` says, but quickly.

A screen bounds the distances. Pairs that its bounds leave in doubt are measured directly. When
it leaves too many, the next screen takes over for good.
"""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from mr_canopy.core.measures import Measure
from mr_canopy.core.points import (
    Floats,
    Ints,
    Mask,
    Points,
    Sparse,
    entry_rows,
    from_rows,
    is_sparse,
    like,
    row_sizes,
    row_sums,
    slices,
    slices_by_size,
    take,
    to_dense,
    to_sparse,
    values_per_row,
    with_values,
)
from mr_canopy.core.screens import Screen, Shortlist, UnsuitedError, precise_screen_for, screens_for
from mr_canopy.core.threads import in_threads

_MARGIN = 1e-9  # covers the relative error of `between`, and of turning a distance into a key
_DENSE_VALUES_AT_ONCE = 1 << 15
_SPARSE_VALUES_AT_ONCE = 1 << 19
_ESTIMATES_AT_ONCE = 1 << 18
_LARGEST_PIECE = 1 << 20  # in values; sparse ones take four times the room
_LARGEST_TABLE = 6 << 20
_WORTH_A_SCREEN = 1 << 22  # fewer values are measured before scipy.spatial would have loaded


class Pairs(NamedTuple):
    """Points and centres less than a radius apart, in order of point."""

    rows: Ints
    centers: Ints
    close: Mask  # also less than the inner radius

    def where(self, keep: Mask) -> "Pairs":
        return Pairs(self.rows[keep], self.centers[keep], self.close[keep])


class Search:
    """Searches among fixed centres, of which there must be one or more. Safe in threads."""

    def __init__(self, measure: Measure, centers: Points) -> None:
        self.measure = measure
        self.centers = centers
        self.count = centers.shape[0]
        self._makers = screens_for(measure, centers)
        self._screens: dict[int, Screen] = {}
        self._rung = self._values_measured = 0

    def within(self, points: Points, radius: float, inner: float | None = None) -> Iterator[Pairs]:
        """The pairs at a distance below `radius`, in batches that never divide a point's pairs."""
        for start, part in _pieces(like(points, self.centers)):
            yield from self._within(part, start, radius, inner or radius)

    def covers(self, points: Points, radius: float) -> Mask:
        """Which points have a centre at a distance below `radius`."""
        covered = np.zeros(points.shape[0], dtype=bool)
        for pairs in self.within(points, radius):
            covered[pairs.rows] = True
        return covered

    def nearest(self, points: Points, threads: int = 1) -> tuple[Ints, Floats]:
        """Each point's nearest centre (the first, on a tie) and the distance to it."""
        pieces = (part for _, part in _pieces(like(points, self.centers)))
        first = map(self._nearest_by_any_screen, islice(pieces, 1))  # which builds the screens
        found = chain(first, in_threads(self._nearest_by_any_screen, pieces, threads))
        best, distances = zip((np.empty(0, dtype=np.int64), np.empty(0)), *found, strict=True)
        return np.concatenate(best), np.concatenate(distances)

    def distances(self, points: Points) -> Floats:
        """The distance from every point to every centre, right to nine digits."""
        points = like(points, self.centers)
        matrix = np.full((points.shape[0], self.count), np.nan)
        self._values_measured += points.size * self.count
        if self.measure.order == 2 or self._values_measured > _WORTH_A_SCREEN:
            for part in slices(len(matrix), max(_ESTIMATES_AT_ONCE // self.count, 16)):
                matrix[part] = self._precise_screen.estimate(points[part])
        rows, centers = np.nonzero(np.isnan(matrix))
        matrix[rows, centers] = self.between(points, rows, centers)
        return matrix

    def between(self, points: Points, rows: Ints, centers: Ints) -> Floats:
        """The direct distances of these pairs."""
        points = like(points, self.centers)
        if is_sparse(points):
            sizes = np.diff(points.indptr)[rows] + np.diff(to_sparse(self.centers).indptr)[centers]
            parts = slices_by_size(sizes + 1, _SPARSE_VALUES_AT_ONCE)
        else:
            parts = slices(len(rows), _DENSE_VALUES_AT_ONCE // points.shape[1])
        distances = np.empty(len(rows))
        for part in parts:
            pair = take(points, rows[part]), take(self.centers, centers[part])
            distances[part] = self.measure.between(*pair)
        return distances

    def _within(self, points: Points, offset: int, radius: float, inner: float) -> Iterator[Pairs]:
        rung, done = self._rung, 0
        try:
            screen = self._screen(rung)
            for found in screen.near(points, float(screen.key(self._above(radius)))):
                inside = self._surely_below(screen, found, radius)
                close = inside if inner == radius else self._surely_below(screen, found, inner)
                maybe_close = found.low <= np.float64(screen.key(self._above(inner)))
                doubtful = np.flatnonzero(~inside | (maybe_close & ~close))
                self._check_workload(rung, len(doubtful), found.stop - done)
                distances = self.between(points, found.rows[doubtful], found.centers[doubtful])
                close[doubtful] = distances < inner
                inside[doubtful] = distances < radius
                pairs = Pairs(found.rows + offset, found.centers, close)
                yield pairs if inside.all() else pairs.where(inside)
                done = found.stop
        except UnsuitedError:
            self._rung = max(self._rung, rung + 1)
            yield from self._within(points[done:], offset + done, radius, inner)

    def _nearest_by_any_screen(self, points: Points) -> tuple[Ints, Floats]:
        while True:
            rung = self._rung
            try:
                return self._nearest(points, rung)
            except UnsuitedError:
                self._rung = max(self._rung, rung + 1)

    def _nearest(self, points: Points, rung: int) -> tuple[Ints, Floats]:
        screen = self._screen(rung)
        best, runner_up = screen.guess(points)
        distances = self._to_guesses(points, best)
        limits = screen.key(self._above(distances))
        doubtful = np.flatnonzero(runner_up <= limits)
        if doubtful.size == 0:
            return best, distances
        contested, done = take(points, doubtful), 0
        for found in screen.near(contested, limits[doubtful]):
            share = (found.stop - done) / len(doubtful)
            self._check_workload(rung, len(found.rows), share * len(best))
            exact = self.between(contested, found.rows, found.centers)
            rows = doubtful[found.rows]
            distances[rows] = np.inf
            np.minimum.at(distances, rows, exact)
            wins = exact == distances[rows]
            best[rows] = self.count
            np.minimum.at(best, rows[wins], found.centers[wins])
            done = found.stop
        return best, distances

    def _to_guesses(self, points: Points, best: Ints) -> Floats:
        rows, order = np.arange(len(best)), self.measure.order
        can_fold = self.measure.treats_columns_alike and order is not None and 1 <= order <= 2
        if not (can_fold and values_per_row(self.centers) > 4 * values_per_row(points)):
            return self.between(points, rows, best)
        distances = self.measure.between(*self._folded(to_sparse(points), best, order or 2))
        # Near its centre, a point's distance is lost in the subtraction that folding takes.
        reach = self.measure.length(distances) ** (order or 2)
        scale = self._center_powers[best] if self.measure.ceiling == math.inf else 1
        unsure = np.flatnonzero(reach < 1e-3 * scale)
        distances[unsure] = self.between(points, unsure, best[unsure])
        return distances

    def _folded(self, points: Sparse, best: Ints, order: float) -> tuple[Sparse, Sparse]:
        """The points and their centres, with all of a centre that its point lacks as one value.

        The mean of many documents has far more terms than any one, and this spares visiting them.
        """
        width = points.shape[1]
        shared = self._center_values(
            np.repeat(best * width, np.diff(points.indptr)) + points.indices
        )
        rest = self._center_powers[best] - row_sums(with_values(points, abs(shared) ** order))
        starts = points.indptr + np.arange(len(points.indptr))
        values, indices = np.empty(starts[-1]), np.full(starts[-1], width, points.indices.dtype)
        is_shared = np.ones(starts[-1], dtype=bool)
        is_shared[starts[1:] - 1] = False
        values[is_shared], indices[is_shared] = shared, points.indices
        values[starts[1:] - 1] = np.maximum(rest, 0) ** (1 / order)
        widened = from_rows(points.data, points.indices, points.indptr, width + 1)
        return widened, from_rows(values, indices, starts, width + 1)

    @cached_property
    def _center_values(self) -> Callable[[Ints], Floats]:
        """Looks values up by centre * width + dimension, in a dense table if one fits."""
        centers = to_sparse(self.centers)
        if self.count * centers.shape[1] <= _LARGEST_TABLE:
            return to_dense(centers).take
        cells = entry_rows(centers) * centers.shape[1] + centers.indices

        def values(wanted: Ints) -> Floats:
            places = np.searchsorted(cells, wanted).clip(max=len(cells) - 1)
            return np.where(cells[places] == wanted, centers.data[places], 0)

        return values

    @cached_property
    def _center_powers(self) -> Floats:
        return row_sums(abs(self.centers) ** (self.measure.order or 2))

    @cached_property
    def _precise_screen(self) -> Screen:
        return precise_screen_for(self.measure, self.centers)(self.measure, self.centers)

    def _screen(self, rung: int) -> Screen:
        if (screen := self._screens.get(rung)) is None:
            screen = self._makers[rung](self.measure, self.centers)
            self._screens = {rung: screen}  # the earlier ones may be large
        return screen

    def _check_workload(self, rung: int, doubtful: int, rows: float) -> None:
        """Give up on a screen that leaves more direct work than the next one would cost."""
        affordable = 4096 + rows * (4 + self.count / 32)
        if doubtful > affordable and rung + 1 < len(self._makers):
            raise UnsuitedError

    def _above(self, distance: Any) -> Any:
        return distance * (1 + _MARGIN) + self.measure.noise

    def _surely_below(self, screen: Screen, found: Shortlist, radius: float) -> Mask:
        if found.high is None:
            return np.zeros(len(found.rows), dtype=bool)
        below = max(radius * (1 - _MARGIN) - self.measure.noise, 0)
        return found.high < np.float64(screen.key(below))


def _pieces(points: Points) -> Iterator[tuple[int, Points]]:
    """A screen makes several copies of its points, so it gets only so many. Each has its start."""
    room = _LARGEST_PIECE // 4 if is_sparse(points) else _LARGEST_PIECE
    if points.size > 1.5 * room:
        yield from (
            (int(part.start), points[part]) for part in slices_by_size(row_sizes(points), room)
        )
    elif points.shape[0]:
        yield 0, points
