"""ClusterPointsJob: a map-only job that gives each point the id of its nearest centre.

python -m mr_canopy.jobs.cluster_points --clusters out/clusters-0-final points.jsonl
"""

import logging
from collections.abc import Iterable
from typing import Any

import numpy as np

from mr_canopy import flags
from mr_canopy.core.assignment import Assigner
from mr_canopy.errors import UsageError
from mr_canopy.formats.block import Block
from mr_canopy.formats.layout import Layout
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.results.records import clustered_records
from mr_canopy.jobs.block_job import BlockJob
from mr_canopy.jobs.protocol import Pair, Records, as_block
from mr_canopy.passes.members import Census
from mr_canopy.passes.task import ZERO_VECTORS
from mr_canopy.results.store import Store

log = logging.getLogger(__name__)


class ClusterPointsJob(BlockJob[Assigner]):
    """Its one step is the mapper below, with any reducer or combiner that a subclass adds."""

    FLAGS = flags.OUTLIERS | {
        "--clusters --canopies --centroids PATH": "a folder of clusters, or CentroidJob's output"
    }

    census: Census | None = None  # set by a command that wants each cluster's count and radius

    def mapper(self, name: str | None, points: Block | Any) -> Iterable[Pair]:
        """Takes what CentroidJob's mapper does. Gives each point's cluster id and record."""
        block = as_block(name, points)
        assigner = self.settings = self.settings.for_points_like(block.points)
        nearest = assigner.nearest(block.points)
        self.task.input.count(ZERO_VECTORS, np.isnan(nearest.distances).sum())
        self.task.input.count("outliers rejected", nearest.rejected.sum())
        if self.census:
            self.census.add(self.census.members(block.points, nearest))
        labels = assigner.labels(block.points, nearest)
        return Records(clustered_records(block, *some) for some in labels)

    def settings_from_flags(self, store: Store) -> Assigner:
        if self.options.clusters is None:
            raise UsageError("--clusters is required")
        clusters, self._manifest = store.clusters(self.options.clusters)
        if not (self._manifest.measure or self.options.measure):
            log.warning("The clusters do not give their measure; if not the default, pass -dm.")
        measure = self.measure_from_flags(store, self._manifest.measure)
        return Assigner(
            measure, clusters.ids, clusters.centers, self.options.outlier_threshold or 0
        )

    def read_options(self) -> ReadOptions:
        return self._manifest.read_options(super().read_options())

    def check_layout(self, layout: Layout) -> None:
        self.settings.check_dimensions(layout.dimensions)


if __name__ == "__main__":
    ClusterPointsJob.run()
