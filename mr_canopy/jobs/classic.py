"""ClassicRoundJob: one round of the classic algorithm.

Mappers drop the points within T2 of the seeds so far, and send the first of the survivors. The
reducer extends the seeds over the longest prefix of the order that it knows to be complete. In
the round that finds no survivor, the members that mappers sum along the way are the result.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mr_canopy.core import classic
from mr_canopy.core.measures import Measure
from mr_canopy.core.moments import Batch, Moments, batches
from mr_canopy.core.points import Points, stack, take
from mr_canopy.core.sampling import SAMPLE_VALUES, Sample, Sampler
from mr_canopy.core.search import Search
from mr_canopy.core.seeds import CanopyLimit, Seeds, Thresholds
from mr_canopy.errors import UsageError
from mr_canopy.formats.block import Block
from mr_canopy.jobs.base import Job
from mr_canopy.jobs.centroid import ZERO_VECTORS
from mr_canopy.jobs.reading import SplitReader, map_blocks
from mr_canopy.jobs.sample import mapper_sampler

SURVIVORS = 100_000  # the most that one round settles


@dataclass(frozen=True, eq=False)
class RoundSettings:
    measure: Measure
    thresholds: Thresholds
    limit: CanopyLimit
    by_hash: bool
    seeds: Points | None = None


class Prefix(NamedTuple):
    """A task's survivors, in input order."""

    first: Points
    is_complete: bool
    seeds: Points  # what they would all come to, were there no survivor in any earlier task


class Round(NamedTuple):
    survivors: Sample | Prefix | None  # from a mapper
    new_seeds: Points | None  # from the reducer
    members: Batch


class ClassicRoundJob(Job[RoundSettings, Round]):
    title = "Finding canopies"

    def map_splits(self, splits: Iterator[SplitReader]) -> Round:
        settings, model = self.settings, self.layout.no_points()
        search = None if settings.seeds is None else Search(settings.measure, settings.seeds)
        sampler = mapper_sampler(model, SURVIVORS, SAMPLE_VALUES, 0, self.share_of_input())
        members = Moments(model)

        def sift(block: Block) -> tuple[Points | Sample, list[Batch], int]:
            points = settings.measure.measurable_rows(block.points)
            covered = np.zeros(points.shape[0], dtype=bool)
            found = (
                classic.memberships(search, settings.thresholds, points, covered) if search else ()
            )
            summed = [
                batch for pairs in found for batch in batches(points, pairs.rows, pairs.centers)
            ]
            left = take(points, np.flatnonzero(~covered))
            return (
                sampler.draw(left) if settings.by_hash else left,
                summed,
                len(block) - len(covered),
            )

        def survivors() -> Iterator[Points | Sample]:
            for left, summed, unmeasurable in map_blocks(splits, sift):
                self.input.count(ZERO_VECTORS, unmeasurable)
                for batch in summed:
                    members.absorb(batch)
                yield left

        first = (
            sampler.of(survivors())
            if settings.by_hash
            else self._prefix(survivors(), model, sampler)
        )
        return Round(first, None, members.as_batch())

    def merge(self, summaries: Iterator[Round]) -> Round:
        settings, model = self.settings, self.layout.no_points()
        members, seeds = Moments(model), self._no_seeds()
        if not settings.by_hash:  # a mapper's seeds may all be seeds, and its own pass has warned
            seeds.limit = CanopyLimit(settings.limit.most)

        def survivors() -> Iterator[Sample | Prefix | None]:
            for summary in summaries:
                members.absorb(summary.members)
                yield summary.survivors

        if settings.by_hash:
            seeds.extend(Sampler(model, SURVIVORS, SAMPLE_VALUES).of(survivors()).points)
        else:
            _extend_over_prefix(seeds, survivors())
        if seeds.search is None:
            return Round(None, None, members.as_batch())
        new = seeds.search.centers
        if (settings.measure.between(new, new) >= settings.thresholds.t2).any():
            raise UsageError(
                "T2 must be larger than a point's distance to itself, or no round would be the last"
            )
        return Round(None, new, members.as_batch())

    def _prefix(self, survivors: Iterator[Points], model: Points, room: Sampler) -> Prefix:
        first, seeds, is_complete = [model], self._no_seeds(), True
        rows = values = 0
        for points in survivors:
            seeds.extend(points)
            is_complete = is_complete and (
                (rows < room.rows and values < room.values) or not points.shape[0]
            )
            if is_complete:
                first.append(points[: room.rows - rows])
                is_complete = first[-1].shape[0] == points.shape[0]
                rows, values = rows + first[-1].shape[0], values + first[-1].size
        return Prefix(stack(first), is_complete, seeds.search.centers if seeds.search else model)

    def _no_seeds(self) -> Seeds:
        return Seeds(self.settings.measure, self.settings.thresholds, self.settings.limit)


def _extend_over_prefix(seeds: Seeds, tasks: Iterator[Prefix]) -> None:
    is_known = True
    for task in tasks:
        if is_known and len(seeds) == 0:
            seeds.extend(task.seeds)  # so every round finishes at least one whole task
        elif is_known:
            seeds.extend(task.first)
            is_known = task.is_complete
