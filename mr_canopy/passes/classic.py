"""One round of the classic algorithm, in either order.

Mappers drop the points within T2 of the seeds so far, and send the first of the survivors. The
merge extends the seeds over the longest prefix of the order that it knows to be complete. In
the round that finds no survivor, the members that mappers sum along the way are the result.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mr_canopy.core import classic
from mr_canopy.core.canopy import CanopySettings
from mr_canopy.core.moments import Batch, Moments, batches
from mr_canopy.core.points import Points, stack, take, values_per_row
from mr_canopy.core.sampling import SAMPLE_VALUES, Sample, Sampler
from mr_canopy.core.search import Search
from mr_canopy.core.seeds import Seeds
from mr_canopy.errors import UsageError
from mr_canopy.formats.block import Block
from mr_canopy.inputs.dataset import Cut
from mr_canopy.passes.sample import mapper_sampler
from mr_canopy.passes.task import ZERO_VECTORS, Pass, Task

SURVIVORS = 100_000  # the most that one round settles


class Outcome(NamedTuple):
    survivors: Any  # from a mapper, its first ones; from the merge, those that are new seeds
    members: Batch


@dataclass(frozen=True)
class Round(Pass[Outcome]):
    settings: CanopySettings
    seeds: Points  # so far
    is_sequential: bool
    title: str = "Finding canopies"

    @property
    def cut(self) -> Cut:
        return Cut.WHOLE if self.is_sequential else Cut.FREE

    def first_of(self, survivors: Iterator[Points], sampler: Sampler) -> Any:
        """What a mapper sends of its survivors."""
        raise NotImplementedError

    def extend(self, seeds: Seeds, sent: Iterator[Any]) -> None:
        """Settle as many as is safe of the survivors that mappers sent."""
        raise NotImplementedError

    def summarise(self, task: Task) -> Outcome:
        members = Moments(self.seeds[:0], self.settings.measure)

        def survivors() -> Iterator[Points]:
            for left, summed, unmeasurable in task.input.map(self._sift):
                task.input.count(ZERO_VECTORS, unmeasurable)
                for batch in summed:
                    members.absorb(batch)
                yield left

        sampler = mapper_sampler(self.seeds[:0], SURVIVORS, SAMPLE_VALUES, 0, task.share)
        return Outcome(self.first_of(survivors(), sampler), members.as_batch())

    def merge(self, summaries: Iterator[Outcome]) -> Outcome:
        members, seeds = Moments(self.seeds[:0], self.settings.measure), self.settings.no_seeds()

        def sent() -> Iterator[Any]:
            for summary in summaries:
                members.absorb(summary.members)
                yield summary.survivors

        self.extend(seeds, sent())
        new = self._points_of(seeds)
        if len(seeds) and seeds.measure.between(new, new).max() >= seeds.thresholds.t2:
            raise UsageError("T2 must exceed a point's distance to itself, or no round is the last")
        return Outcome(new, members.as_batch())

    def _sift(self, block: Block) -> tuple[Points, list[Batch], int]:
        given = self.settings.uncovered(block.points)
        points, summed = self.settings.measure.measurable_rows(given), []
        covered = np.zeros(points.shape[0], dtype=bool)
        if self._search:
            found = classic.memberships(self._search, self.settings.thresholds, points, covered)
            summands = self.settings.measure.summands(points)
            for rows, canopies, _ in found:
                summed += batches(summands, rows, canopies)
        return take(points, np.flatnonzero(~covered)), summed, given.shape[0] - len(covered)

    @cached_property
    def _search(self) -> Search | None:
        return Search(self.settings.measure, self.seeds) if self.seeds.shape[0] else None

    def _points_of(self, seeds: Seeds) -> Points:
        return seeds.search.centers if seeds.search else self.seeds[:0]


class HashOrderRound(Round):
    def first_of(self, survivors: Iterator[Points], sampler: Sampler) -> Sample:
        return sampler.of(map(sampler.draw, survivors))

    def extend(self, seeds: Seeds, sent: Iterator[Sample]) -> None:
        seeds.extend(Sampler(self.seeds[:0], SURVIVORS).of(sent).points)


class Prefix(NamedTuple):
    first: Points
    is_complete: bool
    seeds: Points  # what all the survivors would come to, were there none in an earlier task


class InputOrderRound(Round):
    def first_of(self, survivors: Iterator[Points], sampler: Sampler) -> Prefix:
        seeds = self.settings.no_seeds()
        first, room, is_complete = [self.seeds[:0]], sampler.rows, True
        for points in survivors:
            seeds.extend(points)
            room = min(room, sampler.values // values_per_row(points))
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
