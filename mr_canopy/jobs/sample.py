"""SampleJob: a bounded sample from across all the input, the same however it is split."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mr_canopy.core.measures import Measure
from mr_canopy.core.points import Points, take
from mr_canopy.core.sampling import Sample, Sampler
from mr_canopy.core.search import Search
from mr_canopy.formats.block import Block
from mr_canopy.jobs.base import Job
from mr_canopy.jobs.reading import SplitReader, map_blocks


class SampleSettings(NamedTuple):
    measure: Measure
    rows: int
    seed: int
    values: int
    beyond: tuple[Points, float] | None = None  # only points at least this far from these centres
    is_thrifty: bool = True  # mappers keep only their share, which is too few if rows repeat


def mapper_sampler(model: Points, rows: int, values: int, seed: int, share: float) -> Sampler:
    """A mapper with a small share of the input has few of the first points, so it keeps few."""
    share = min(1, 4 * share + 0.01)
    return Sampler(model, max(int(rows * share), 64), int(values * share), seed)


class SampleJob(Job[SampleSettings, Sample]):
    title = "Sampling"

    def map_splits(self, splits: Iterator[SplitReader]) -> Sample:
        settings, model = self.settings, self.layout.no_points()
        share = self.share_of_input() if settings.is_thrifty else 1
        sampler = mapper_sampler(model, settings.rows, settings.values, settings.seed, share)
        search = settings.beyond and Search(settings.measure, settings.beyond[0])

        def draw(block: Block) -> Sample:
            points = settings.measure.measurable_rows(block.points)
            if search and settings.beyond:
                points = take(points, np.flatnonzero(~search.covers(points, settings.beyond[1])))
            return sampler.draw(points)

        return sampler.of(map_blocks(splits, draw))

    def merge(self, summaries: Iterator[Sample]) -> Sample:
        model = self.layout.no_points()
        return Sampler(model, self.settings.rows, self.settings.values).of(summaries)
