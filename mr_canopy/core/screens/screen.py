"""The interface of a search strategy, and the part shared by those that bound every pair."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from mr_canopy.core.measures import Measure
from mr_canopy.core.points import Floats, Ints, slices

Keys = NDArray[np.floating[Any]]
Suited: TypeAlias = Any  # `Floats` or `Sparse`: each screen says which kind it is made for

PAIRS_AT_ONCE = 1 << 18
CACHED_TILE = 1 << 18  # entries that stay in a core's cache while they are scanned
_LARGEST_TILE = 1 << 21


class UnsuitedError(Exception):
    """This strategy cannot bound these points usefully; the next one should take over."""


class Shortlist(NamedTuple):
    """Pairs of a point and a centre, in order of point, with bounds on the key of each."""

    rows: Ints
    centers: Ints
    low: Keys
    high: Keys | None  # None when the strategy knows only lower bounds
    stop: int  # the points before this one have all been listed


class Screen:
    """Bounds on the distances to fixed centres, as keys that grow with distance."""

    def __init__(self, measure: Measure, centers: Suited) -> None:
        self.measure = measure
        self.count = centers.shape[0]

    def key(self, distance: Any) -> Any:
        return self.measure.length(distance)

    def near(self, points: Suited, limit: float | Floats) -> Iterator[Shortlist]:
        """Every pair whose key may be `limit` or less, in batches. Each point may have its own."""
        raise NotImplementedError

    def guess(self, points: Suited) -> tuple[Ints, Keys]:
        """For each point a likely nearest centre, and a lower bound on the key of every other."""
        raise NotImplementedError

    def estimate(self, points: Suited) -> Floats:
        """The distance of every pair, to nine digits, or NaN where that cannot be promised."""
        return np.full((points.shape[0], self.count), np.nan)


class Bounds(NamedTuple):
    low: Callable[[slice], Keys]  # a tile: some points against all centres
    high: Callable[[Ints, Ints, Keys], Keys] | None = None  # from pairs and their lower bounds


class TileScreen(Screen):
    """Bounds all pairs, a tile at a time."""

    fewest_rows = 1  # a tile with fewer would waste its set-up

    def bounds(self, points: Suited) -> Bounds:
        raise NotImplementedError

    def distance(self, key: Any) -> Any:
        return self.measure.distance(key)

    def near(self, points: Suited, limit: float | Floats) -> Iterator[Shortlist]:
        bounds, total = self.bounds(points), points.shape[0]
        places: list[Ints] = []
        lows: list[Keys] = []
        listed = 0
        for part in self._parts(total):
            tile = bounds.low(part)
            reach = limit[part, None] if isinstance(limit, np.ndarray) else limit
            found = np.flatnonzero(tile <= rounded_up(reach, tile.dtype))
            lows.append(tile.take(found))
            places.append(found + part.start * self.count)
            listed += len(found)
            if listed >= PAIRS_AT_ONCE or part.stop == total:
                flat, low = np.concatenate(places), np.concatenate(lows)
                rows = flat // self.count
                centers = flat - rows * self.count
                high = bounds.high(rows, centers, low) if bounds.high else None
                yield Shortlist(rows, centers, low, high, part.stop)
                places, lows, listed = [], [], 0

    def guess(self, points: Suited) -> tuple[Ints, Keys]:
        bounds, total = self.bounds(points), points.shape[0]
        best, runner_up = np.empty(total, dtype=np.int64), np.empty(total)
        for part in self._parts(total):
            tile = bounds.low(part)
            rows = np.arange(len(tile))
            best[part] = tile.argmin(axis=1)
            tile[rows, best[part]] = np.inf
            runner_up[part] = tile[rows, tile.argmin(axis=1)]
        return best, runner_up

    def estimate(self, points: Suited) -> Floats:
        bounds, total = self.bounds(points), points.shape[0]
        if bounds.high is None:
            return super().estimate(points)
        low = bounds.low(slice(0, total))
        high = bounds.high(np.arange(total)[:, None], np.arange(self.count), low)
        with np.errstate(invalid="ignore"):
            return self.distance(np.where(high - low <= 1e-9 * low, (low + high) / 2, np.nan))

    def _parts(self, total: int) -> Iterator[slice]:
        rows = max(CACHED_TILE // self.count, self.fewest_rows)
        return slices(total, min(rows, _LARGEST_TILE // self.count))


class EveryPair(TileScreen):
    """Rules nothing out: for measures of unknown geometry."""

    def bounds(self, points: Suited) -> Bounds:
        return Bounds(lambda part: np.zeros((part.stop - part.start, self.count)))


def rounded_up(limit: float | Floats, dtype: np.dtype[Any]) -> Any:
    """The limit in this type of float, made a little larger so that rounding cannot lower it."""
    return np.minimum(limit * (1 + 1e-6), float(np.finfo(dtype).max)).astype(dtype)


def evenly_spaced(rows: Suited, most: int) -> Suited:
    """At most so many of the rows, from all over them."""
    return rows[:: len(rows) // most + 1]


def best_of(pairs: Iterable[tuple[Ints, Ints, Keys]], floors: Keys) -> tuple[Ints, Keys, Keys]:
    """For each point, the centre with the lowest bound, that bound, and the lowest of the others.

    `floors`, which this overwrites, bound the centres that are not among the pairs.
    """
    best, lowest = np.zeros(len(floors), np.int64), np.full(len(floors), np.inf)
    for rows, centers, bounds in pairs:
        low = bounds.astype(float)
        np.minimum.at(lowest, rows, low)
        wins = np.flatnonzero(low == lowest[rows])
        best[rows[wins]] = centers[wins]
        low[wins[centers[wins] == best[rows[wins]]]] = np.inf
        np.minimum.at(floors, rows, low)
    return best, lowest, floors
