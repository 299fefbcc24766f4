"""Mahout's canopy algorithm, after McCallum, Nigam and Ungar (KDD 2000).

`CanopyPass` is the whole sequential method and what a mapper does. The reducer is in `merge.py`.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from mr_canopy.core.clusters import Clusters
from mr_canopy.core.limits import CanopyLimit
from mr_canopy.core.measures import Measure
from mr_canopy.core.moments import Batch, Moments, batches
from mr_canopy.core.points import Mask, Points, is_sparse, like, take
from mr_canopy.core.search import Search
from mr_canopy.core.seeds import Seeds, Visit
from mr_canopy.core.threads import Pipeline
from mr_canopy.core.thresholds import Thresholds
from mr_canopy.errors import UsageError


@dataclass(frozen=True)
class CanopySettings:
    measure: Measure
    thresholds: Thresholds
    merge_thresholds: Thresholds
    may_lower: bool  # the merge may lower its thresholds, since neither T3 nor T4 was given
    cluster_filter: int
    limit: CanopyLimit
    known: Points | None = None  # points within T2 of these belong to clusters of an earlier run

    @classmethod
    def checked(
        cls,
        measure: Measure,
        thresholds: Thresholds,
        t3: float | None,
        t4: float | None,
        cluster_filter: int | None,
        max_canopies: int | None,
    ) -> "CanopySettings":
        if (cluster_filter or 0) < 0:
            raise UsageError(f"`cluster_filter` cannot be negative: {cluster_filter}")
        outer = ("T3, which defaults to T1,", thresholds.t1) if t3 is None else ("T3", t3)
        inner = ("T4, which defaults to T2,", thresholds.t2) if t4 is None else ("T4", t4)
        merging = Thresholds.checked(outer[1], inner[1], (outer[0], inner[0]))
        limit, may_lower = CanopyLimit(max_canopies), t3 is None and t4 is None
        return cls(measure, thresholds, merging, may_lower, cluster_filter or 0, limit)

    def no_seeds(self) -> Seeds:
        return Seeds(self.measure, self.thresholds, self.limit)

    def uncovered(self, points: Points) -> Points:
        """The points that are left for new canopies. Zero vectors are among them."""
        return points if self._known is None else take(points, np.flatnonzero(~self.covers(points)))

    def covers(self, points: Points) -> Mask:
        """Which points belong to the `known` clusters."""
        covered = np.zeros(points.shape[0], dtype=bool)
        if self._known:
            rows = np.flatnonzero(self.measure.measurable(points))
            covered[rows] = self._known.covers(take(points, rows), self.thresholds.t2)
        return covered

    @cached_property
    def _known(self) -> Search | None:
        usable = None if self.known is None else self.measure.measurable_rows(self.known)
        return Search(self.measure, usable) if usable is not None and usable.shape[0] else None

    def thresholds_by_name(self, merged_with: Thresholds | None) -> dict[str, float]:
        merging = {"t3": merged_with.t1, "t4": merged_with.t2} if merged_with else {}
        return vars(self.thresholds) | merging


class CanopyPass:
    """Canopies over a stream of blocks, in memory that depends on the canopies alone."""

    def __init__(self, seeds: Seeds, threads: int = 1) -> None:
        self.seeds = seeds
        self.unmeasurable = 0
        self._moments = Moments(np.empty((0, 0)))
        self._ahead = Pipeline(partial(_met_with_known_seeds, seeds.measure), threads)

    def observe(self, points: Points) -> None:
        if self._moments.model.shape[1] == 0:
            self._moments = Moments(points, self.seeds.measure)
        measurable = self.seeds.measure.measurable_rows(like(points, self._moments.model))
        self.unmeasurable += points.shape[0] - measurable.shape[0]
        for block in self._ahead.push(Visit(self.seeds, measurable)):
            self._finish(block)

    def canopies(self, spreads: bool = True) -> Clusters:
        for block in self._ahead.drain():
            self._finish(block)
        return Clusters.of(self._moments, len(self.seeds), spreads)

    def _finish(self, block: "_Met") -> None:
        points = block.visit.points
        for batch in block.batches:
            self._moments.absorb(batch)
        for pairs in block.visit.finish():
            self._moments.add(points, pairs.rows, pairs.centers)
        if is_sparse(points):
            self.seeds.limit.check_memory(self._moments.nbytes, len(self.seeds))


class _Met(NamedTuple):
    """A block that has met the seeds known so far, with what it adds to their canopies."""

    visit: Visit
    batches: list[Batch]


def _met_with_known_seeds(measure: Measure, visit: Visit) -> _Met:
    """The bulk of a block's work, which threads may do before earlier blocks have finished."""
    summands, met = measure.summands(visit.points), visit.meet_known()
    return _Met(visit, [b for pairs in met for b in batches(summands, pairs.rows, pairs.centers)])
