"""The sequential method: one canopy pass over all the input, and no merge."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from mr_canopy.core.canopy import CanopyPass, CanopySettings
from mr_canopy.core.clusters import Clusters
from mr_canopy.inputs.dataset import Cut
from mr_canopy.passes.task import ZERO_VECTORS, Pass, Task


@dataclass(frozen=True)
class Sequential(Pass[Clusters]):
    settings: CanopySettings

    title, cut, reads_only_points = "Finding canopies", Cut.WHOLE, True

    def summarise(self, task: Task) -> Clusters:
        found = CanopyPass(self.settings.no_seeds(), task.input.threads)
        for block in task.input.blocks():
            found.observe(self.settings.uncovered(block.points))
        canopies = found.canopies()
        task.input.count(ZERO_VECTORS, found.unmeasurable)
        search = found.seeds.search
        return replace(canopies, seeds=search.centers if search else None)

    def merge(self, summaries: Iterator[Clusters]) -> Clusters:
        return next(summaries)
