"""A bounded sample from across all the input, the same however it is split."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mr_canopy.core.measures import Measure
from mr_canopy.core.points import Points, take
from mr_canopy.core.sampling import Sample, Sampler
from mr_canopy.core.search import Search
from mr_canopy.formats.block import Block
from mr_canopy.passes.task import Pass, Task


def mapper_sampler(
    model: Points, rows: int, values: int, seed: int, share: float, is_quick: bool = False
) -> Sampler:
    """A mapper with a small share of the input has few of the first points, so it keeps few."""
    share = min(1, 1.5 * share + 0.01)
    return Sampler(model, max(int(rows * share), 64), int(values * share), seed, is_quick)


@dataclass(frozen=True)
class DrawSample(Pass[Sample]):
    measure: Measure
    model: Points
    rows: int
    values: int
    seed: int
    beyond: tuple[Points, float] | None = None  # only points at least this far from these centres
    is_thrifty: bool = True  # mappers keep only their share, which is too few if rows repeat
    is_quick: bool = False  # whether to use the quicker hash

    title = "Sampling"

    def summarise(self, task: Task) -> Sample:
        share = task.share if self.is_thrifty else 1
        sampler = mapper_sampler(
            self.model, self.rows, self.values, self.seed, share, self.is_quick
        )
        search = self.beyond and Search(self.measure, self.beyond[0])

        def draw(block: Block) -> Sample:
            points = self.measure.measurable_rows(block.points)
            if search and self.beyond:
                points = take(points, np.flatnonzero(~search.covers(points, self.beyond[1])))
            return sampler.draw(points)

        return sampler.of(task.input.map(draw))

    def merge(self, summaries: Iterator[Sample]) -> Sample:
        return self.sampler().of(summaries)

    def sampler(self) -> Sampler:
        return Sampler(self.model, self.rows, self.values)
