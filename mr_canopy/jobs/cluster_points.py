"""ClusterPointsJob: a map-only job that gives each point the id of its nearest centre.

    python -m mr_canopy.jobs.cluster_points --clusters out/clusters-0-final points.jsonl

Its summary, the moments of the points nearest to each centre, is also one step of k-means.
"""

import logging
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

log = logging.getLogger(__name__)
REJECTED = "outliers rejected"


class Members(NamedTuple):
    sums: Batch  # of the points nearest to each centre
    cost: float  # the sum of their squared lengths to it


class _Assigned(NamedTuple):
    cost: float
    records: list[bytes]
    batches: list[Batch]
    unplaced: int
    rejected: int


class ClusterPointsJob(StandaloneJob[Assigner, Members]):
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
        if measure is None:
            log.warning("The clusters do not give their measure; if not the default, pass -dm.")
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

    def map_splits(self, splits: Iterator[SplitReader]) -> Members:
        moments, cost = Moments(self.layout.no_points()), 0.0
        for assigned in map_blocks(splits, self._assign):
            self.stdout.writelines(assigned.records)
            cost += assigned.cost
            for batch in assigned.batches:
                moments.absorb(batch)
            self.input.count(ZERO_VECTORS, assigned.unplaced)
            self.input.count(REJECTED, assigned.rejected)
        return Members(moments.as_batch(), cost)

    def merge(self, summaries: Iterator[Members]) -> Members:
        moments, cost = Moments(self.layout.no_points()), 0.0
        for members in summaries:
            moments.absorb(members.sums)
            cost += members.cost
        return Members(moments.as_batch(), cost)

    def _assign(self, block: Block) -> _Assigned:
        assigner, points = self._assigner, block.points
        nearest = assigner.nearest(points)
        placed = np.flatnonzero(nearest.positions != NO_CLUSTER)
        labels = assigner.labels(points, nearest) if self.writes else ()
        return _Assigned(
            float(np.sum(assigner.measure.length(nearest.distances[placed]) ** 2)),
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
