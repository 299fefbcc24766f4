"""The seeds of a canopy pass: each point, in order, that is not within T2 of an earlier seed.

Seeds never move, so a whole block can be measured against them at once. Only the few points
that none of them covers have to be settled among themselves.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mr_canopy.core.measures import Measure
from mr_canopy.core.points import Ints, Mask, Points, stack, take, values_per_row
from mr_canopy.core.search import Pairs, Search
from mr_canopy.errors import SuspectThresholdError, TooManyCanopiesError, UsageError

DEFAULT_MAX_CANOPIES = 200_000
MAX_STATE_BYTES = 1 << 30
_BYTES_PER_DIMENSION = 40  # a seed, its copy in the search, and three sums


@dataclass(frozen=True)
class Thresholds:
    """A point joins each canopy whose seed is nearer than `t1`, and seeds a new one unless some
    seed is nearer than `t2`. Both comparisons are strict."""

    t1: float
    t2: float

    @classmethod
    def checked(cls, t1: float, t2: float, names: tuple[str, str] = ("T1", "T2")) -> "Thresholds":
        for name, value in zip(names, (t1, t2), strict=True):
            if not 0 < value < math.inf:
                raise UsageError(f"{name} must be a finite number above 0, not {value:g}")
        if t1 < t2:
            outer, inner = names
            raise UsageError(
                f"{outer} ({t1:g}) is less than {inner} ({t2:g}); {outer} is the outer threshold, "
                f"so it must be at least {inner}"
            )
        return cls(float(t1), float(t2))


@dataclass(frozen=True)
class CanopyLimit:
    """How many canopies one task may hold. By default 200,000, or as many as fit in 1 GB."""

    most: int | None = None
    warns_early: bool = False  # raise `SuspectThresholdError` long before the limit

    def __post_init__(self) -> None:
        if self.most is not None and self.most < 1:
            raise UsageError(f"--max-canopies must be at least 1, not {self.most}")

    def count(self, values_per_point: int) -> int:
        fitting = MAX_STATE_BYTES // (_BYTES_PER_DIMENSION * values_per_point)
        return self.most or max(1, min(DEFAULT_MAX_CANOPIES, fitting))

    def check(self, canopies: int, values_per_point: int, t2: float) -> None:
        most = self.count(values_per_point)
        if canopies > most:
            raise TooManyCanopiesError(f"more than {most:,} canopies: {too_small(t2)}")

    def check_pace(self, canopies: int, points: int, values_per_point: int) -> None:
        is_far_on = canopies > max(self.count(values_per_point) / 16, 2000)
        if self.warns_early and is_far_on and canopies > 0.8 * points:
            raise SuspectThresholdError(f"{canopies:,} of the first {points:,} points are seeds")

    def check_memory(self, state_bytes: int, canopies: int) -> None:
        """Sparse canopies grow with their members, so their number says little."""
        if self.most is None and state_bytes > MAX_STATE_BYTES:
            raise TooManyCanopiesError(
                f"{canopies:,} canopies already take more than 1 GB; raise T2 for fewer of them, "
                "lower T1 for smaller ones, or set --max-canopies to lift the limit on memory"
            )


def too_small(t2: float) -> str:
    return (
        f"the threshold {t2:g} is too small for this data. Raise T2 (`mr-canopy suggest` "
        "proposes one), or raise --max-canopies"
    )


class Seeds:
    def __init__(self, measure: Measure, thresholds: Thresholds, limit: CanopyLimit) -> None:
        self.measure, self.thresholds, self.limit = measure, thresholds, limit
        self.search: Search | None = None  # replaced as a whole, so threads may read it
        self._points_seen = 0

    def __len__(self) -> int:
        return self.search.count if self.search else 0

    def extend(self, points: Points) -> Ints:
        """Seed canopies at those of `points` that need one, and give their rows."""
        open_ = self.measure.measurable(points)
        if self.search:
            rows = np.flatnonzero(open_)
            open_[rows] = ~self.search.covers(take(points, rows), self.thresholds.t2)
        return self.settle(points, open_)

    def settle(self, points: Points, uncovered: Mask) -> Ints:
        """As `extend`, for a caller that knows which points the seeds so far leave uncovered."""
        waiting, chosen = np.flatnonzero(uncovered), []
        t2, size, total = self.thresholds.t2, 64, len(self)
        width = values_per_row(points)
        while waiting.size:
            head, waiting = waiting[:size], waiting[size:]
            new = head[_mutually_apart(Search(self.measure, take(points, head)), t2)]
            chosen.append(new)
            total += len(new)
            self.limit.check(total, width, t2)
            self.limit.check_pace(total, self._points_seen + int(head[-1]) + 1, width)
            if waiting.size:
                newest = Search(self.measure, take(points, new))
                waiting = waiting[~newest.covers(take(points, waiting), t2)]
            # Comparing a head with itself pays only while most of it goes on to be seeds.
            size = min(max(4 * len(new), 32), 1024)
        self._points_seen += len(uncovered)
        if not chosen:
            return waiting
        rows = np.concatenate(chosen)
        known = [self.search.centers] if self.search else []
        self.search = Search(self.measure, stack([*known, take(points, rows)]))
        return rows


class Visit:
    """One block's way through a pass. Its steps give the memberships that they find."""

    def __init__(self, seeds: Seeds, points: Points) -> None:
        self.points = points
        self._seeds = seeds
        self._seen = 0
        self._uncovered = np.ones(points.shape[0], dtype=bool)

    def catch_up(self) -> Iterator[Pairs]:
        """Meet the seeds made so far. Safe in a thread while earlier blocks are still finishing."""
        search, first = self._seeds.search, self._seen
        if search is None or search.count == first:
            return
        self._seen = search.count
        if first:
            search = Search(search.measure, search.centers[first:])
        for pairs in self._meet(search, self.points):
            self._uncovered[pairs.rows[pairs.close]] = False
            yield pairs._replace(centers=pairs.centers + first) if first else pairs

    def finish(self) -> Iterator[Pairs]:
        """Seed this block's canopies. Blocks must finish one at a time, in input order."""
        yield from self.catch_up()
        rows = self._seeds.settle(self.points, self._uncovered)
        if rows.size == 0:
            return
        ids = self._seen + np.arange(len(rows))
        yield Pairs(rows, ids, np.ones(len(rows), dtype=bool))
        start = rows[0] + 1
        newest = Search(self._seeds.measure, take(self.points, rows))
        for pairs in self._meet(newest, self.points[start:]):
            shifted = Pairs(pairs.rows + start, ids[pairs.centers], pairs.close)
            yield shifted.where(shifted.rows > rows[pairs.centers])

    def _meet(self, search: Search, points: Points) -> Iterator[Pairs]:
        return search.within(points, self._seeds.thresholds.t1, self._seeds.thresholds.t2)


def _mutually_apart(search: Search, radius: float) -> Mask:
    """Which centres are kept if each, in order, removes the later ones within `radius`."""
    kept = [True] * search.count
    for pairs in search.within(search.centers, radius):
        earlier = pairs.centers < pairs.rows
        for row, other in zip(
            pairs.rows[earlier].tolist(), pairs.centers[earlier].tolist(), strict=True
        ):
            if kept[other]:
                kept[row] = False
    return np.array(kept)
