"""The two jobs as passes, which is how the commands run them and hear back from them."""

from collections.abc import Iterator
from dataclasses import dataclass

from mr_canopy.core.canopy import CanopySettings
from mr_canopy.core.merge import Merged
from mr_canopy.jobs.centroid import CentroidJob
from mr_canopy.jobs.cluster_points import ClusterPointsJob
from mr_canopy.passes.members import Census, CountMembers, Members
from mr_canopy.passes.task import Pass, Task


@dataclass(frozen=True)
class FindCanopies(Pass[Merged | None]):
    settings: CanopySettings

    title, cut, reducers = "Finding canopies", CentroidJob.CUT, 1

    def summarise(self, task: Task) -> None:
        CentroidJob.within(task, self.settings).map_splits()

    def reduce(self, task: Task, lines: Iterator[bytes]) -> Merged | None:
        job = CentroidJob.within(task, self.settings, lines)
        job.run_reducer()
        return job.merged

    def merge(self, summaries: Iterator[Merged | None]) -> Merged | None:
        return next(filter(None, summaries), None)


class ClusterPoints(CountMembers):
    def summarise(self, task: Task) -> Members:
        job = ClusterPointsJob.within(task, self.assigner)
        job.census = census = Census(self.assigner)
        job.map_splits()
        return census.total()
