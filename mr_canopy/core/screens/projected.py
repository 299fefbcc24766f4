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
from mr_canopy.core.projection import principal_directions
from mr_canopy.core.screens.dense import Product
from mr_canopy.core.screens.screen import Keys, Shortlist, best_of, evenly_spaced, rounded_up

FEWEST_DIMENSIONS, MOST_DIMENSIONS = 96, 4096
_SHARES = (1 / 12, 1 / 8, 1 / 6, 1 / 4, 1 / 3, 1 / 2)  # of the components, to try
_PAIR_COST = 36  # one pair's product costs as much as this many pairs in a matrix product
_SCAN_COST = 24  # scanning an entry of a tile costs as much as this many components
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
        """The components, the norm of what they leave out, and the factor's last two columns."""
        width, count = self.axes.shape
        error = (count**0.5 + 2) * (width + 16) * float(np.finfo(np.float32).eps)
        short = np.empty((len(factor), count + 3), np.float32)
        short[:, :count], short[:, -2:] = factor[:, :-2] @ self.axes, factor[:, -2:]
        rest = squared_norms(factor[:, :-2]) * (1 + 3 * error) - squared_norms(short[:, :count])
        short[:, count] = sign * np.sqrt(np.maximum(rest, 0))
        short[:, norm_column] -= 2 * error * abs(short[:, norm_column])
        return short


class _Plan(NamedTuple):
    projection: Projection
    right: Keys  # the centres' short factor


class Projected(Product):
    """Acts as a plain `Product` until it has seen enough points to repay finding the components.

    It goes on doing so if no number of components proves to be quicker.
    """

    def __init__(self, measure: Measure, centers: Floats) -> None:
        super().__init__(measure, centers, np.dtype(np.float32))
        self._plans: dict[bool, _Plan | None] = {}  # True for `guess`, False for `near`
        self._points_seen = 0

    def near(self, points: Floats, limit: float | Floats) -> Iterator[Shortlist]:
        plan = None if isinstance(limit, np.ndarray) else self._plan(points, limit)
        if plan is None:
            yield from super().near(points, limit)
            return
        left, norms = self.left_factor(self.measure.embed(points, self._origin))
        gap = self.gaps(norms, self._error)
        short, reach = plan.projection.left(left), rounded_up(limit, self.dtype)
        for part in self._parts(len(left)):
            rows, centers, low = self._full(left, part, short[part] @ plan.right <= reach, reach)
            yield Shortlist(rows, centers, low, low + gap(rows, centers), part.stop)

    def guess(self, points: Floats) -> tuple[Ints, Keys]:
        if (plan := self._plan(points, None)) is None:
            return super().guess(points)
        left, _ = self.left_factor(self.measure.embed(points, self._origin))
        short, floors, found = plan.projection.left(left), np.empty(len(left)), []
        for part in self._parts(len(left)):
            tile = short[part] @ plan.right
            floors[part] = reach = self._reach(left[part], tile)
            found.append(self._full(left, part, tile <= reach[:, None], reach[:, None]))
        best, _, runner_up = best_of(found, floors)
        return best, runner_up

    def _reach(self, left: Keys, tile: Keys) -> Keys:
        """For each point, a key that is surely above that of the centre with the lowest bound."""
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
                own = left[part].take(rows[some], axis=0)
                low[some] = np.vecdot(own, self._by_center.take(centers[some], axis=0))
        kept = low <= np.broadcast_to(reach, (len(is_open), 1))[rows, 0]
        return rows[kept] + part.start, centers[kept], low[kept]

    def _plan(self, points: Floats, limit: float | None) -> _Plan | None:
        """The plan for a search within `limit` or, with no limit, for a guess; if one pays."""
        is_guess = limit is None
        self._points_seen += len(points)
        is_due = self._points_seen * self.count > _PATIENCE * self._dimensions**2
        if is_due and is_guess not in self._plans:
            self._plans[is_guess] = self._quickest(evenly_spaced(points, _PROBES), limit)
        return self._plans.get(is_guess)

    def _quickest(self, probes: Floats, limit: float | None) -> _Plan | None:
        """Try more and more components on a few points, and count the work that each leaves."""
        width = self._dimensions
        left, _ = self.left_factor(self.measure.embed(probes, self._origin))
        best, least = None, 0.8 * width * self.count
        for count in (round(share * width) for share in _SHARES):
            cost: float = (count + _SCAN_COST) * self.count + count * width
            if cost > least:
                break
            projection = Projection(np.ascontiguousarray(self._axes[:, :count]))
            right = np.ascontiguousarray(projection.right(self._by_center).T)
            tile = projection.left(left) @ right
            reach = self._reach(left, tile)[:, None] if limit is None else limit
            pairs = np.count_nonzero(tile <= reach) / len(probes)
            if limit is None:
                pairs += 1  # finding the reach takes one full product too
            cost += pairs * _PAIR_COST * width
            if cost < least:
                best, least = _Plan(projection, right), cost
        return best

    @cached_property
    def _by_center(self) -> Keys:
        return np.ascontiguousarray(self._right.T)

    @cached_property
    def _axes(self) -> Keys:
        return principal_directions(evenly_spaced(self._by_center, 4096)[:, :-2])
