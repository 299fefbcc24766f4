"""ClusterPointsJob: a map-only job that gives each point the id of its nearest centre.

    python -m mr_canopy.jobs.cluster_points --clusters out/clusters-0-final points.jsonl

Its summary, the moments of the points nearest to each centre, is also one step of k-means.
"""

import tempfile
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mr_canopy.core.assignment import NO_CLUSTER, Assigner
from mr_canopy.core.measures import Measure
from mr_canopy.core.moments import Batch, Moments, batches
from mr_canopy.errors import UsageError
from mr_canopy.formats.block import Block
from mr_canopy.formats.layout import Layout
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.results.records import clustered_records
from mr_canopy.jobs import flags
from mr_canopy.jobs.centroid import ZERO_VECTORS
from mr_canopy.jobs.reading import SplitReader, map_blocks
from mr_canopy.jobs.standalone import StandaloneJob
from mr_canopy.jobs.stored_clusters import StoredClusters, load_clusters
from mr_canopy.storage import Storages

REJECTED = "outliers rejected"


class _Assigned(NamedTuple):
    records: list[bytes]
    batches: list[Batch]
    unplaced: int
    rejected: int


class ClusterPointsJob(StandaloneJob[Assigner, Batch]):
    title = "Assigning points"

    def configure_args(self) -> None:
        super().configure_args()
        self.arg_parser.add_argument(
            "--clusters", "--canopies", "--centroids", metavar="PATH",
            help="a folder of clusters, or a file of CentroidJob's output",
        )  # fmt: skip
        flags.add_outlier_flag(self.arg_parser)

    def settings_from_flags(self) -> Assigner:
        clusters, manifest, _ = self._stored
        measure = self.measure_from_flags() if self.options.measure else manifest.measure
        threshold = self.options.outlier_threshold or 0
        return Assigner(
            measure or self.measure_from_flags(), clusters.ids, clusters.centers, threshold
        )

    def measure(self) -> Measure:
        return self.settings.measure

    def read_options(self) -> ReadOptions:
        return self._stored.manifest.read_options(super().read_options())

    def check_layout(self, layout: Layout) -> None:
        self.settings.check_dimensions(layout.dimensions)

    def map_splits(self, splits: Iterator[SplitReader]) -> Batch:
        moments = Moments(self.layout.no_points())
        for assigned in map_blocks(splits, self._assign):
            self.stdout.writelines(assigned.records)
            for batch in assigned.batches:
                moments.absorb(batch)
            self.input.count(ZERO_VECTORS, assigned.unplaced)
            self.input.count(REJECTED, assigned.rejected)
        return moments.as_batch()

    def merge(self, summaries: Iterator[Batch]) -> Batch:
        return Moments.of(self.layout.no_points(), summaries).as_batch()

    def _assign(self, block: Block) -> _Assigned:
        assigner, points = self._assigner, block.points
        nearest = assigner.nearest(points)
        placed = np.flatnonzero(nearest.positions != NO_CLUSTER)
        labels = assigner.labels(points, nearest) if self.writes else ()
        return _Assigned(
            [clustered_records(block, *some) for some in labels],
            batches(points, placed, nearest.positions[placed]) if self.reports else [],
            len(block) - len(placed),
            int(nearest.rejected.sum()),
        )

    @cached_property
    def _assigner(self) -> Assigner:
        return self.settings.for_points_like(self.layout.no_points())

    @cached_property
    def _stored(self) -> StoredClusters:
        if self.options.clusters is None:
            raise UsageError("--clusters is required")
        with tempfile.TemporaryDirectory(prefix="mr_canopy-") as scratch:
            return load_clusters(Storages(), self.options.clusters, Path(scratch))


if __name__ == "__main__":
    from mr_canopy.jobs import cluster_points  # under its own name, which tasks can import

    cluster_points.ClusterPointsJob.run()
