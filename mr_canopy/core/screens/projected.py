"""A matrix product over the first principal components alone, for wide points.

What the other components add to a dot product is at most the product of their norms, so the short
product still bounds each length from below. The few pairs that it leaves get the full one.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mr_canopy.core.measures import Measure
from mr_canopy.core.points import Floats, Ints, Mask, slices, squared_norms
from mr_canopy.core.screens.dense import Product
from mr_canopy.core.screens.screen import Keys, Shortlist, best_of, rounded_up

FEWEST_DIMENSIONS, MOST_DIMENSIONS = 96, 4096
_SHARES = (1 / 12, 1 / 8, 1 / 6, 1 / 4, 1 / 3, 1 / 2)  # of the components, to try
_PAIR_COST = 36  # of one pair's full product, in pairs of a matrix product
_SCAN_COST = 24  # of one entry of a tile, in components
_PATIENCE = 60  # before finding the axes, spend about as long as that will take
_PROBES = 64


class Projection(NamedTuple):
    """Turns the two factors of a `Product` into short ones."""

    axes: Keys

    def left(self, left: Keys) -> Keys:
        return self._short(left, -2, 1)

    def right(self, right: Keys) -> Keys:
        """Takes and gives a row for each centre."""
        return self._short(right, -1, -1)

    def _short(self, factor: Keys, norm_column: int, sign: int) -> Keys:
        width, count = self.axes.shape
        error = (count**0.5 + 2) * (width + 16) * float(np.finfo(np.float32).eps)
        short = np.empty((len(factor), count + 3), np.float32)
        short[:, :count], short[:, -2:] = factor[:, :-2] @ self.axes, factor[:, -2:]
        rest = squared_norms(factor[:, :-2]) * (1 + 3 * error) - squared_norms(short[:, :count])
        short[:, count] = sign * np.sqrt(np.maximum(rest, 0))
        short[:, norm_column] -= 2 * error * abs(short[:, norm_column])
        return short


def principal_directions(points: Keys) -> Keys:
    """All of them, as columns, widest first."""
    return np.linalg.eigh((points.T @ points).astype(float))[1][:, ::-1].astype(np.float32)


class Projected(Product):
    """It acts as a plain `Product` until it has had much to do, and for good if that is quicker."""

    def __init__(self, measure: Measure, centers: Floats) -> None:
        super().__init__(measure, centers, np.dtype(np.float32))
        self._plans: dict[bool, tuple[Projection, Keys] | None] = {}  # by whether it is to guess
        self._points_seen = 0

    def near(self, points: Floats, limit: float | Floats) -> Iterator[Shortlist]:
        plan = None if isinstance(limit, np.ndarray) else self._plan(points, limit)
        if plan is None:
            yield from super().near(points, limit)
            return
        left, norms = self.left_factor(self.measure.embed(points, self._origin))
        high = self.finish(points, left.__getitem__, norms, self._error).high
        assert high is not None
        short, reach = plan[0].left(left), rounded_up(limit, self.dtype)
        for part in self._parts(len(left)):
            rows, centers, low = self._full(left, part, short[part] @ plan[1] <= reach, reach)
            yield Shortlist(rows, centers, low, high(rows, centers, low), part.stop)

    def guess(self, points: Floats) -> tuple[Ints, Keys]:
        if (plan := self._plan(points, None)) is None:
            return super().guess(points)
        left, _ = self.left_factor(self.measure.embed(points, self._origin))
        short, floors, found = plan[0].left(left), np.empty(len(left)), []
        for part in self._parts(len(left)):
            tile = short[part] @ plan[1]
            floors[part] = reach = self._reach(left[part], tile)
            found.append(self._full(left, part, tile <= reach[:, None], reach[:, None]))
        best, _, runner_up = best_of(found, floors)
        return best, runner_up

    def _reach(self, left: Keys, tile: Keys) -> Keys:
        """Clearly above the key of the centre with the lowest bound."""
        likeliest = tile.argmin(axis=1)
        norms = abs(left[:, -2]) + self._by_center[likeliest, -1]
        return np.vecdot(left, self._by_center[likeliest]) + 4 * self._error * norms

    def _full(self, left: Keys, part: slice, is_open: Mask, reach: Keys) -> tuple[Ints, Ints, Keys]:
        """Those of the open pairs whose full bound is within reach."""
        places = np.flatnonzero(is_open)
        rows, centers = np.divmod(places, self.count)
        if len(places) * _PAIR_COST > is_open.size:
            low = (left[part] @ self._right).take(places)
        else:
            low = np.empty(len(places), self.dtype)
            for some in slices(len(places), (1 << 16) // left.shape[1]):
                pair = (
                    left[part].take(rows[some], axis=0),
                    self._by_center.take(centers[some], axis=0),
                )
                low[some] = np.vecdot(*pair)
        kept = low <= np.broadcast_to(reach, (len(is_open), 1))[rows, 0]
        return rows[kept] + part.start, centers[kept], low[kept]

    def _plan(self, points: Floats, limit: float | None) -> tuple[Projection, Keys] | None:
        """The quickest number of components for some of these points, with its right factor."""
        guesses, width = limit is None, self._dimensions
        self._points_seen += len(points)
        if guesses not in self._plans and self._points_seen * self.count > _PATIENCE * width**2:
            some = points[:: len(points) // _PROBES + 1]
            left, _ = self.left_factor(self.measure.embed(some, self._origin))
            best, least = None, 0.8 * width * self.count
            for count in (round(share * width) for share in _SHARES):
                projection = Projection(np.ascontiguousarray(self._axes[:, :count]))
                if (cost := (count + _SCAN_COST) * self.count + count * width) > least:
                    break
                right = np.ascontiguousarray(projection.right(self._by_center).T)
                tile = projection.left(left) @ right
                reach = self._reach(left, tile)[:, None] if limit is None else limit
                cost += (np.count_nonzero(tile <= reach) / len(some) + guesses) * _PAIR_COST * width
                best, least = ((projection, right), cost) if cost < least else (best, least)
            self._plans[guesses] = best
        return self._plans.get(guesses)

    @cached_property
    def _by_center(self) -> Keys:
        return np.ascontiguousarray(self._right.T)

    @cached_property
    def _axes(self) -> Keys:
        return principal_directions(self._by_center[:: self.count // 4096 + 1, :-2])
