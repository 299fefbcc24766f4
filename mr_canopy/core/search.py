"""Which centres are near which points: exactly what `Measure.between` says, but quickly.

A screen bounds the distances. Pairs that its bounds leave in doubt are measured directly. When
it leaves too many, the next screen takes over for good. The screens that suit some centres form a
ladder, from the quickest to the one that always works, and a *rung* is a place on it.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from mr_canopy.core.folding import FoldedCenters
from mr_canopy.core.measures import Measure
from mr_canopy.core.points import (
    Floats,
    Ints,
    Mask,
    Points,
    is_sparse,
    like,
    row_sizes,
    slices,
    slices_by_size,
    take,
    to_sparse,
)
from mr_canopy.core.screens import Screen, Shortlist, UnsuitedError, precise_screen_for, screens_for
from mr_canopy.core.threads import in_threads

_MARGIN = 1e-9  # covers the relative error of `between`, and of turning a distance into a key
_DENSE_VALUES_AT_ONCE = 1 << 15
_SPARSE_VALUES_AT_ONCE = 1 << 19
_ESTIMATES_AT_ONCE = 1 << 18
_LARGEST_PIECE = 1 << 20  # in values; sparse ones take four times the room
_WORTH_A_SCREEN = 1 << 22  # values; measuring fewer is quicker than importing scipy.spatial


class Pairs(NamedTuple):
    """Points and centres less than a radius apart, in order of point."""

    rows: Ints
    centers: Ints
    close: Mask  # also less than the inner radius

    def where(self, keep: Mask) -> "Pairs":
        return Pairs(self.rows[keep], self.centers[keep], self.close[keep])


class Search:
    """Searches among one or more fixed centres. Threads may share it."""

    def __init__(self, measure: Measure, centers: Points) -> None:
        self.measure = measure
        self.centers = centers
        self.count = centers.shape[0]
        self._makers = screens_for(measure, centers)
        self._screens: dict[int, Screen] = {}
        self._rung = 0
        self._values_measured = 0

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
        # The first piece goes alone, so that the threads do not each build the screens.
        first = map(self._nearest_by_any_screen, islice(pieces, 1))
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
            sizes = row_sizes(points)[rows] + row_sizes(self.centers)[centers]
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
            sure, limit = self._keys_around(screen, radius)
            inner_sure, inner_limit = self._keys_around(screen, inner)
            for found in screen.near(points, float(limit)):
                inside = _surely_below(found, sure)
                close = inside if inner == radius else _surely_below(found, inner_sure)
                maybe_close = found.low <= inner_limit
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
        """Measure the screen's guesses, and then every centre that might be as near."""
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
        if not FoldedCenters.suit(self.measure, self.centers, points):
            return self.between(points, np.arange(len(best)), best)
        distances, is_unsure = self._folded.distances(to_sparse(points), best)
        unsure = np.flatnonzero(is_unsure)
        distances[unsure] = self.between(points, unsure, best[unsure])
        return distances

    @cached_property
    def _folded(self) -> FoldedCenters:
        return FoldedCenters(self.measure, to_sparse(self.centers))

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
        """A little more than the distance: enough to cover any rounding."""
        return distance * (1 + _MARGIN) + self.measure.noise

    @np.errstate(over="ignore")  # the key of a huge radius may be infinite
    def _keys_around(self, screen: Screen, radius: float) -> tuple[np.float64, np.float64]:
        """A pair with a key under the first is surely within the radius; over the second, not."""
        below = max(radius * (1 - _MARGIN) - self.measure.noise, 0)
        low, high = (screen.key(np.float64(edge)) for edge in (below, self._above(radius)))
        return np.float64(low), np.float64(high)


def _surely_below(found: Shortlist, key: np.float64) -> Mask:
    return np.zeros(len(found.rows), dtype=bool) if found.high is None else found.high < key


def _pieces(points: Points) -> Iterator[tuple[int, Points]]:
    """Pieces of the points, each with its first row. A screen makes several copies of a piece."""
    room = _LARGEST_PIECE // 4 if is_sparse(points) else _LARGEST_PIECE
    if points.size > 1.5 * room:
        for part in slices_by_size(row_sizes(points), room):
            yield int(part.start), points[part]
    elif points.shape[0]:
        yield 0, points
