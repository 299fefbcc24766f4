"""Which cluster, or clusters, each point belongs to."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mr_canopy.core import classic
from mr_canopy.core.measures import Measure
from mr_canopy.core.points import Floats, Ints, Mask, Points, blocks_of, like, slices, take
from mr_canopy.core.search import Pairs, Search
from mr_canopy.core.threads import in_threads
from mr_canopy.core.thresholds import Thresholds
from mr_canopy.errors import UsageError

NO_CLUSTER = -1
_PAIRS_AT_ONCE = 1 << 18


class Nearest(NamedTuple):
    positions: Ints  # among the centres; NO_CLUSTER for a point that has none in reach
    distances: Floats  # NaN for a point that has no distance to any
    rejected: Mask  # below the outlier threshold, or out of reach


class Labels(NamedTuple):
    """One entry for each record of `clusteredPoints`, in order of point."""

    rows: Ints
    ids: Ints
    distances: Floats


@dataclass(frozen=True, eq=False)
class Overlap:
    """The rule for listing every canopy of a point, and not only the nearest."""

    thresholds: Thresholds
    classic_seeds: Points | None = None  # all of them, filtered or not


@dataclass(frozen=True, eq=False)
class Assigner:
    measure: Measure
    ids: Ints
    centers: Points
    outlier_threshold: float = 0
    overlap: Overlap | None = None
    max_distance: float = math.inf

    def __post_init__(self) -> None:
        check_outlier_threshold(self.outlier_threshold)

    def check_dimensions(self, dimensions: int) -> None:
        self.measure.check_dimensions(dimensions)
        check_same_dimensions(dimensions, self.centers)

    def for_points_like(self, model: Points) -> "Assigner":
        """With centres that are dense or sparse as the points are, so sparse points stay so."""
        centers = like(self.centers, model)
        return self if centers is self.centers else replace(self, centers=centers)

    def nearest(self, points: Points) -> Nearest:
        total = points.shape[0]
        found = Nearest(np.full(total, NO_CLUSTER), np.full(total, np.nan), np.zeros(total, bool))
        if self._usable.size == 0:
            return found
        rows, points = self._measurable(points)
        best, distances = self._search.nearest(points)
        found.positions[rows], found.distances[rows] = self._usable[best], distances
        if self.outlier_threshold * self._search.count > 1:  # no best share is below 1 / count
            found.rejected[rows] = self._shares(points, distances) < self.outlier_threshold
        is_beyond = found.distances > self.max_distance
        found.positions[is_beyond], found.rejected[is_beyond] = NO_CLUSTER, True
        return found

    def nearest_of_all(self, points: Points, threads: int) -> Ints:
        """The id for each of any number of points."""
        fitted = self.for_points_like(points)
        found = in_threads(fitted.nearest, blocks_of(points), threads)
        return np.concatenate([self.ids[:0], *map(self.ids_of, found)])

    def ids_of(self, nearest: Nearest) -> Ints:
        positions = np.where(nearest.rejected, NO_CLUSTER, nearest.positions)
        return self._ids_or_none[positions]

    def labels(self, points: Points, nearest: Nearest) -> Iterator[Labels]:
        """The records of these points, in batches."""
        ids = self.ids_of(nearest)
        placed = ids != NO_CLUSTER
        if self.overlap is None or not placed.any():
            yield Labels(np.arange(len(ids)), ids, nearest.distances)
            return
        if self.overlap.classic_seeds is not None:
            ids[:] = NO_CLUSTER  # by the classic rules, the nearest centre has no special claim
        for part in slices(len(ids), 8 * _PAIRS_AT_ONCE // len(self.ids)):
            chosen = np.flatnonzero(placed[part]) + part.start
            rows, centers = self._overlapping(take(points, chosen), self.overlap)
            rows = chosen[rows]
            alone = np.setdiff1d(np.arange(part.start, part.stop), rows)
            distances = self._search.between(points, rows, centers)
            labels = Labels(
                np.concatenate([rows, alone]),
                np.concatenate([self.ids[self._usable[centers]], ids[alone]]),
                np.concatenate([distances, nearest.distances[alone]]),
            )
            order = np.lexsort((labels.ids, labels.rows))
            yield Labels._make(column[order] for column in labels)

    def _overlapping(self, points: Points, overlap: Overlap) -> tuple[Ints, Ints]:
        if overlap.classic_seeds is None:
            return _joined(self._search.within(points, overlap.thresholds.t1))
        rows, ids = _joined(classic.memberships(self._seed_search, overlap.thresholds, points))
        kept_ids = self.ids[self._usable]
        kept = np.isin(ids, kept_ids)
        return rows[kept], np.searchsorted(kept_ids, ids[kept])

    def _shares(self, points: Points, nearest: Floats) -> Floats:
        """Mahout's score: 1 / (1 + d) for the nearest centre, over the sum of that for all."""
        count, shares = self._search.count, 1 / (1 + nearest)
        for part in slices(len(shares), _PAIRS_AT_ONCE // count):
            shares[part] /= (1 / (1 + self._search.distances(points[part]))).sum(axis=1)
        for row in np.flatnonzero(abs(shares - self.outlier_threshold) < 1e-8 * shares):
            exact = self._search.between(points, np.full(count, row), np.arange(count))
            shares[row] = 1 / (1 + exact.min()) / (1 / (1 + exact)).sum()
        return shares

    def _measurable(self, points: Points) -> tuple[Ints | slice, Points]:
        measurable = self.measure.measurable(points)
        if measurable.all():
            return slice(None), points
        rows = np.flatnonzero(measurable)
        return rows, take(points, rows)

    @cached_property
    def _ids_or_none(self) -> Ints:
        return np.append(self.ids, NO_CLUSTER)

    @cached_property
    def _usable(self) -> Ints:
        return np.flatnonzero(self.measure.measurable(self.centers))

    @cached_property
    def _search(self) -> Search:
        return Search(self.measure, self.measure.measurable_rows(self.centers))

    @cached_property
    def _seed_search(self) -> Search:
        assert self.overlap and self.overlap.classic_seeds is not None
        return Search(self.measure, self.overlap.classic_seeds)


def check_same_dimensions(dimensions: int, centers: Points) -> None:
    if dimensions != (own := centers.shape[1]):
        raise UsageError(f"the points have {dimensions:,} dimensions, but the clusters {own:,}")


def check_outlier_threshold(threshold: float) -> None:
    if not 0 <= threshold <= 1:
        raise UsageError(f"`outlier_threshold` is a share, from 0 to 1, not {threshold:g}")


def _joined(batches: Iterator[Pairs]) -> tuple[Ints, Ints]:
    nothing = np.empty(0, dtype=np.int64)
    rows, centers = zip((nothing, nothing), *(pairs[:2] for pairs in batches), strict=True)
    return np.concatenate(rows), np.concatenate(centers)
