"""CentroidJob: mappers find the canopies of their splits, and one reducer merges them.

python -m mr_canopy.jobs.centroid --t1 3 --t2 2 points.jsonl
"""

from collections.abc import Iterable
from typing import Any

from mr_canopy import flags
from mr_canopy.core.canopy import CanopyPass, CanopySettings
from mr_canopy.core.merge import Merged, merge
from mr_canopy.core.thresholds import Thresholds
from mr_canopy.errors import UsageError
from mr_canopy.formats.block import Block
from mr_canopy.formats.layout import Layout
from mr_canopy.formats.packing import replayable
from mr_canopy.formats.results.cluster_records import centroid_records, cluster_records, clusters_of
from mr_canopy.formats.results.manifest import Manifest
from mr_canopy.inputs.dataset import Cut
from mr_canopy.jobs.block_job import BlockJob
from mr_canopy.jobs.protocol import Pair, Records, as_block
from mr_canopy.passes.task import ZERO_VECTORS
from mr_canopy.results.store import Store

MAPPER_CANOPIES = "mapper canopies"


class CentroidJob(BlockJob[CanopySettings]):
    """Its one step is made of the methods below, and of any that a subclass adds."""

    FLAGS = flags.THRESHOLDS
    CUT = Cut.HADOOP
    SORT_VALUES = True  # by "order", so that the reducer meets the canopies in input order

    merged: Merged | None = None  # before the filter

    def mapper_init(self) -> None:
        self.canopy_pass = CanopyPass(self.settings.no_seeds(), self.threads)

    def mapper(self, name: str | None, points: Block | Any) -> Iterable[Pair]:
        """Takes a block of points, a matrix of them, or one vector."""
        self.canopy_pass.observe(self.settings.uncovered(as_block(name, points).points))
        return ()

    def mapper_final(self) -> Iterable[Pair]:
        """Gives `"centroid"` and the `order`, `n`, `center` and `radius` of each canopy."""
        canopies = self.canopy_pass.canopies(spreads=self.task.writes)
        self.task.input.count(MAPPER_CANOPIES, len(canopies))
        self.task.input.count(ZERO_VECTORS, self.canopy_pass.unmeasurable)
        return Records(centroid_records(canopies, [self.place] * len(canopies)))

    def reducer(self, key: str, canopies: Iterable[dict[str, Any]]) -> Iterable[Pair]:
        """Gives `"C-0"`, `"C-1"` and so on. Canopies overlap, so each `n` is an upper bound."""
        with replayable(clusters_of(canopies)) as batches:
            self.merged = merge(self.settings, batches)
        if self.merged is None or not self.task.writes:
            return ()
        kept = self.merged.canopies.larger_than(self.settings.cluster_filter)
        self.task.input.count("canopies", len(kept))
        self.task.input.count("canopies filtered out", len(self.merged.canopies) - len(kept))
        thresholds = self.settings.thresholds_by_name(self.merged.thresholds)
        manifest = Manifest.of(self.settings.measure, kept, self.task.input.layout, thresholds)
        return Records(cluster_records(kept, manifest.encode()))

    def settings_from_flags(self, store: Store) -> CanopySettings:
        given = self.options
        if given.t1 is None or given.t2 is None:
            raise UsageError("--t1 and --t2 are required; `mr-canopy suggest` proposes them")
        thresholds = (Thresholds.checked(given.t1, given.t2), given.t3, given.t4)
        limits = given.cluster_filter, given.max_canopies
        return CanopySettings.checked(self.measure_from_flags(store), *thresholds, *limits)

    def check_layout(self, layout: Layout) -> None:
        self.settings.measure.check_points(layout.no_points())


if __name__ == "__main__":
    CentroidJob.run()
