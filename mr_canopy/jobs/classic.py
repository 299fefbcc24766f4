"""One round of the classic algorithm, in either order.

Mappers drop the points within T2 of the seeds so far, and send the first of the survivors. The
reducer extends the seeds over the longest prefix of the order that it knows to be complete. In
the round that finds no survivor, the members that mappers sum along the way are the result.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mr_canopy.core import classic
from mr_canopy.core.limits import CanopyLimit
from mr_canopy.core.measures import Measure
from mr_canopy.core.moments import Batch, Moments, batches
from mr_canopy.core.points import Points, stack, take, values_per_row
from mr_canopy.core.sampling import SAMPLE_VALUES, Sample, Sampler
from mr_canopy.core.search import Search
from mr_canopy.core.seeds import Seeds
from mr_canopy.core.thresholds import Thresholds
from mr_canopy.errors import UsageError
from mr_canopy.formats.block import Block
from mr_canopy.jobs.base import Job
from mr_canopy.jobs.centroid import ZERO_VECTORS
from mr_canopy.jobs.reading import SplitReader, map_blocks
from mr_canopy.jobs.sample import mapper_sampler

SURVIVORS = 100_000  # the most that one round settles


class RoundSettings(NamedTuple):
    measure: Measure
    thresholds: Thresholds
    limit: CanopyLimit
    seeds: Points  # so far


class Round(NamedTuple):
    survivors: Any  # from a mapper, its first ones; from the reducer, those that are new seeds
    members: Batch


class RoundJob(Job[RoundSettings, Round]):
    title = "Finding canopies"

    def first_of(self, survivors: Iterator[Points]) -> Any:
        """What a mapper sends of its survivors."""
        raise NotImplementedError

    def extend(self, seeds: Seeds, sent: Iterator[Any]) -> None:
        """Settle as many as is safe of the survivors that mappers sent."""
        raise NotImplementedError

    def map_splits(self, splits: Iterator[SplitReader]) -> Round:
        members = Moments(self.layout.no_points())

        def survivors() -> Iterator[Points]:
            for left, summed, unmeasurable in map_blocks(splits, self._sift):
                self.input.count(ZERO_VECTORS, unmeasurable)
                for batch in summed:
                    members.absorb(batch)
                yield left

        return Round(self.first_of(survivors()), members.as_batch())

    def merge(self, summaries: Iterator[Round]) -> Round:
        members, seeds = Moments(self.layout.no_points()), self._no_seeds()

        def sent() -> Iterator[Any]:
            for summary in summaries:
                members.absorb(summary.members)
                yield summary.survivors

        self.extend(seeds, sent())
        new = self._points_of(seeds)
        if len(seeds) and seeds.measure.between(new, new).max() >= seeds.thresholds.t2:
            raise UsageError("T2 must exceed a point's distance to itself, or no round is the last")
        return Round(new, members.as_batch())

    def _sift(self, block: Block) -> tuple[Points, list[Batch], int]:
        points, summed = self.settings.measure.measurable_rows(block.points), []
        covered = np.zeros(points.shape[0], dtype=bool)
        if self._search:
            found = classic.memberships(self._search, self.settings.thresholds, points, covered)
            for rows, canopies, _ in found:
                summed += batches(points, rows, canopies)
        return take(points, np.flatnonzero(~covered)), summed, len(block) - len(covered)

    @cached_property
    def _search(self) -> Search | None:
        measure, _, _, seeds = self.settings
        return Search(measure, seeds) if seeds.shape[0] else None

    def _mapper_sampler(self) -> Sampler:
        model = self.layout.no_points()
        return mapper_sampler(model, SURVIVORS, SAMPLE_VALUES, 0, self.share_of_input())

    def _no_seeds(self) -> Seeds:
        return Seeds(self.settings.measure, self.settings.thresholds, self.settings.limit)

    def _points_of(self, seeds: Seeds) -> Points:
        return seeds.search.centers if seeds.search else self.layout.no_points()


class HashOrderJob(RoundJob):
    def first_of(self, survivors: Iterator[Points]) -> Sample:
        sampler = self._mapper_sampler()
        return sampler.of(map(sampler.draw, survivors))

    def extend(self, seeds: Seeds, sent: Iterator[Sample]) -> None:
        seeds.extend(Sampler(self.layout.no_points(), SURVIVORS).of(sent).points)


class Prefix(NamedTuple):
    first: Points
    is_complete: bool
    seeds: Points  # what all the survivors would come to, were there none in an earlier task


class InputOrderJob(RoundJob):
    def first_of(self, survivors: Iterator[Points]) -> Prefix:
        limits, seeds = self._mapper_sampler(), self._no_seeds()
        first, room, is_complete = [self.layout.no_points()], limits.rows, True
        for points in survivors:
            seeds.extend(points)
            room = min(room, limits.values // values_per_row(points))
            first.append(points[:room].copy())
            is_complete &= points.shape[0] <= room
            room -= first[-1].shape[0]
        return Prefix(stack(first), is_complete, self._points_of(seeds))

    def extend(self, seeds: Seeds, sent: Iterator[Prefix]) -> None:
        seeds.limit = replace(seeds.limit, warns_early=False)  # a task's seeds are all seeds again
        is_known = True
        for task in sent:
            if len(seeds) == 0:
                seeds.extend(task.seeds)  # so every round finishes at least one whole task
            elif is_known:
                seeds.extend(task.first)
                is_known = task.is_complete
