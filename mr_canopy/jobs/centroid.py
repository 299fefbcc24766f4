"""CentroidJob: mappers find the canopies of their splits, and one reducer merges them.

    python -m mr_canopy.jobs.centroid --t1 3 --t2 2 points.jsonl

Mappers write `"centroid"` records. The reducer writes `"C-0"`, `"C-1"` and so on. Canopies
overlap, so its `n` is an upper bound; `mr-canopy canopy` goes on to count exactly.
"""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from mr_canopy.core.canopy import CanopyPass
from mr_canopy.core.clusters import Clusters
from mr_canopy.core.limits import CanopyLimit
from mr_canopy.core.measures import Measure
from mr_canopy.core.merge import Merged, merge
from mr_canopy.core.seeds import Seeds
from mr_canopy.core.thresholds import Thresholds
from mr_canopy.errors import UsageError
from mr_canopy.formats.results.cluster_records import (
    centroid_records,
    cluster_records,
    read_clusters,
)
from mr_canopy.formats.results.manifest import Manifest
from mr_canopy.jobs import flags
from mr_canopy.jobs.base import Job
from mr_canopy.jobs.reading import SplitReader, TaskInput, map_blocks
from mr_canopy.jobs.standalone import StandaloneJob
from mr_canopy.runners.plan import Cut

ZERO_VECTORS, MAPPER_CANOPIES, SPLITS = "zero vectors", "mapper canopies", "splits"


@dataclass(frozen=True)
class CanopySettings:
    measure: Measure
    thresholds: Thresholds
    merge_thresholds: Thresholds
    cluster_filter: int
    limit: CanopyLimit
    may_lower: bool  # neither T3 nor T4 was given

    @classmethod
    def checked(
        cls,
        measure: Measure,
        thresholds: Thresholds,
        t3: float | None,
        t4: float | None,
        cluster_filter: int | None,
        max_canopies: int | None,
    ) -> "CanopySettings":
        if (cluster_filter or 0) < 0:
            raise UsageError(f"--clusterFilter cannot be negative: {cluster_filter}")
        outer = ("T3, which defaults to T1,", thresholds.t1) if t3 is None else ("T3", t3)
        inner = ("T4, which defaults to T2,", thresholds.t2) if t4 is None else ("T4", t4)
        merging = Thresholds.checked(outer[1], inner[1], (outer[0], inner[0]))
        limit, may_lower = CanopyLimit(max_canopies), t3 is None and t4 is None
        return cls(measure, thresholds, merging, cluster_filter or 0, limit, may_lower)

    def as_stored(self, merged_with: Thresholds | None) -> dict[str, float]:
        merging = {"t3": merged_with.t1, "t4": merged_with.t2} if merged_with else {}
        return vars(self.thresholds) | merging

    def describe_lowering(self, used: Thresholds) -> str:
        return (
            f"Merged with T3 {used.t1:g} and T4 {used.t2:g}, since with T1 and T2 the merge would "
            "have lost more than half of the spread among the canopies. For Mahout's answer, pass "
            f"-t3 {self.thresholds.t1:.12g} -t4 {self.thresholds.t2:.12g}."
        )


class CentroidJob(StandaloneJob[CanopySettings, Merged | None]):
    """Its summary is the merged canopies before the filter, or None if there are none."""

    title = "Finding canopies"
    cut = Cut.HADOOP
    shuffles_records = True
    JOBCONF = {"mapreduce.job.reduces": "1"}  # noqa: RUF012

    def configure_args(self) -> None:
        super().configure_args()
        flags.add_threshold_flags(self.arg_parser)

    def settings_from_flags(self) -> CanopySettings:
        given = self.options
        if given.t1 is None or given.t2 is None:
            raise UsageError("--t1 and --t2 are required; `mr-canopy suggest` proposes them")
        thresholds = (Thresholds.checked(given.t1, given.t2), given.t3, given.t4)
        return CanopySettings.checked(
            self.measure_from_flags(), *thresholds, given.cluster_filter, given.max_canopies
        )

    def measure(self) -> Measure:
        return self.settings.measure

    def map_splits(self, splits: Iterator[SplitReader]) -> None:
        for reader in splits:
            # The driver goes on to measure exact radii, and has no use for pooled ones.
            canopies = canopy_pass(self.settings, self.input, [reader]).canopies(
                spreads=not self.reports
            )
            self.input.count(MAPPER_CANOPIES, len(canopies))
            self.input.count(SPLITS, 1)
            for records in centroid_records(canopies, self.place(reader.split)):
                self.write(records)

    def reduce(self, records: Iterator[bytes], summaries: Iterator[Merged | None]) -> Merged | None:
        settings = self.settings
        with tempfile.SpooledTemporaryFile(32 << 20) as kept:
            for line in records:
                kept.write(line)

            def mapped() -> Iterator[Clusters]:
                kept.seek(0)
                return read_clusters(kept)

            limit = CanopyLimit(settings.limit.most)
            merged = merge(
                settings.measure, settings.merge_thresholds, limit, mapped, settings.may_lower
            )
        if merged is None:
            return None
        large = merged.canopies.larger_than(settings.cluster_filter)
        self.count("canopies", len(large))
        self.count("canopies filtered out", len(merged.canopies) - len(large))
        if not self.reports:
            thresholds = settings.as_stored(merged.thresholds)
            manifest = (
                Manifest.of(settings.measure, self.layout, thresholds)
                if self.plan
                else Manifest(settings.measure, large.centers.shape[1], thresholds=thresholds)
            )
            self.stdout.writelines(cluster_records(large, manifest.encode()))
        return merged


class SequentialJob(Job[CanopySettings, Clusters]):
    """The sequential method: one pass over all the input, and no merge."""

    title = CentroidJob.title
    cut = Cut.WHOLE

    def map_splits(self, splits: Iterator[SplitReader]) -> Clusters:
        return canopy_pass(self.settings, self.input, splits).canopies()

    def merge(self, summaries: Iterator[Clusters]) -> Clusters:
        return next(summaries)


def canopy_pass(
    settings: CanopySettings, task: TaskInput, splits: Iterable[SplitReader]
) -> CanopyPass:
    seeds = Seeds(settings.measure, settings.thresholds, settings.limit)
    found = CanopyPass(seeds, task.layout.no_points())
    for prepared in map_blocks(iter(splits), lambda block: found.prepare(block.points)):
        found.commit(prepared)
    task.count(ZERO_VECTORS, found.unmeasurable)
    return found


if __name__ == "__main__":
    from mr_canopy.jobs import centroid  # under its own name, which tasks can import

    centroid.CentroidJob.run()
