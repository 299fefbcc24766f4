"""A k-d tree, for many centres in few dimensions."""

from collections.abc import Iterator

import numpy as np

from mr_canopy.core.measures import Measure
from mr_canopy.core.points import Floats, Ints
from mr_canopy.core.screens.dense import middle_of, rounding_of
from mr_canopy.core.screens.screen import PAIRS_AT_ONCE, Keys, Screen, Shortlist, UnsuitedError


class Tree(Screen):
    def __init__(self, measure: Measure, centers: Floats) -> None:
        from scipy.spatial import cKDTree  # slow to import, and seldom needed

        super().__init__(measure, centers)
        self._origin = middle_of(centers)
        embedded = measure.embed(centers, self._origin)
        self._tree = cKDTree(embedded, balanced_tree=False)
        self._rounding = rounding_of(embedded) + 1e-150
        self._neighbours = 8

    def near(self, points: Floats, limit: float | Floats) -> Iterator[Shortlist]:
        embedded, slack = self._embed(points)
        limits = np.broadcast_to(limit + slack, len(embedded))
        start = 0
        while start < len(embedded):
            asked = self._neighbours
            part = slice(start, min(start + PAIRS_AT_ONCE // asked + 1, len(embedded)))
            reach = limits[part, None]
            lengths, centers = self._tree.query(
                embedded[part], asked, p=self.measure.order, distance_upper_bound=reach.max()
            )
            inside = lengths <= reach
            if inside[:, -1].any():  # some point may have more neighbours than were asked for
                if 64 * asked > self.count:
                    raise UnsuitedError
                self._neighbours = 2 * asked
                continue
            found = np.flatnonzero(inside)
            length = lengths.take(found)
            rows = found // asked + start
            yield Shortlist(rows, centers.take(found), length - slack, length + slack, part.stop)
            start = part.stop

    def guess(self, points: Floats) -> tuple[Ints, Keys]:
        embedded, slack = self._embed(points)
        lengths, centers = self._tree.query(embedded, 2, p=self.measure.order)
        return centers[:, 0].copy(), lengths[:, 1] - slack

    def _embed(self, points: Floats) -> tuple[Floats, float]:
        embedded = self.measure.embed(points, self._origin)
        return embedded, self._rounding + rounding_of(embedded)
