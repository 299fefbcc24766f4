"""The two jobs as passes, which is how the commands run them and hear back from them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mr_canopy.core import small_splits
from mr_canopy.core.canopy import CanopySettings
from mr_canopy.core.merge import Merged
from mr_canopy.core.points import starts_of, take
from mr_canopy.formats.block import Block
from mr_canopy.formats.results.cluster_records import centroid_records
from mr_canopy.jobs.centroid import MAPPER_CANOPIES, CentroidJob
from mr_canopy.jobs.cluster_points import ClusterPointsJob
from mr_canopy.passes.members import Census, CountMembers, Members
from mr_canopy.passes.task import ZERO_VECTORS, Pass, Task


@dataclass(frozen=True)
class FindCanopies(Pass[Merged | None]):
    settings: CanopySettings

    title, cut, reducers = "Finding canopies", CentroidJob.CUT, 1
    reads_only_points = True

    def summarise(self, task: Task) -> None:
        job = CentroidJob.within(task, self.settings)
        for splits in task.input.bundles():
            if (block := task.input.joined(splits)) is not None:
                self._map_joined(job, block)
            else:
                for split in splits:
                    job.map_split(split)

    def reduce(self, task: Task, lines: Iterator[bytes]) -> Merged | None:
        job = CentroidJob.within(task, self.settings, lines)
        job.run_reducer()
        return job.merged

    def merge(self, summaries: Iterator[Merged | None]) -> Merged | None:
        return next(filter(None, summaries), None)

    def _map_joined(self, job: CentroidJob, block: Block) -> None:
        """What the job's mapper would give for each of the block's splits."""
        settings, task, points = self.settings, job.task, block.points
        sizes = np.array([origin.rows for origin in block.origins])
        is_small, starts = small_splits.are_small(sizes, points), starts_of(sizes)
        for at in np.flatnonzero(~is_small).tolist():
            job.map_split(block.origins[at].split, [Block(points[starts[at] : starts[at + 1]])])
        splits, is_measurable = (
            np.repeat(np.arange(len(sizes)), sizes),
            settings.measure.measurable(points),
        )
        task.input.count(ZERO_VECTORS, (is_small[splits] & ~is_measurable).sum())
        rows = np.flatnonzero(is_small[splits] & is_measurable & ~settings.covers(points))
        if len(rows):
            canopies, owners = small_splits.canopies_of_each(
                settings, take(points, rows), splits[rows], task.writes
            )
            task.input.count(MAPPER_CANOPIES, len(canopies))
            places = [block.origins[at].split.place for at in owners.tolist()]
            task.out.writelines(centroid_records(canopies, places))


class ClusterPoints(CountMembers):
    def summarise(self, task: Task) -> Members:
        job = ClusterPointsJob.within(task, self.assigner)
        job.census = census = Census(self.assigner)
        for block in task.input.blocks():  # it keeps no state, so small files may share a block
            job.emit(job.mapper(None, block))
        return census.total()
