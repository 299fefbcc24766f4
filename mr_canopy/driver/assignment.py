"""The last pass of `canopy` and `kmeans`: exact counts, and with `-cl` the points themselves."""

from dataclasses import dataclass

from mr_canopy.core.assignment import Assigner
from mr_canopy.core.clusters import Clusters
from mr_canopy.core.measures import Measure
from mr_canopy.driver.options import Result, one_of
from mr_canopy.driver.session import Input
from mr_canopy.jobs.as_passes import ClusterPoints
from mr_canopy.passes.members import Census, CountMembers
from mr_canopy.results.parts import CLUSTERED_POINTS


@dataclass(frozen=True, kw_only=True)
class ClusteringResult(Result):
    measure: Measure
    clusters: Clusters
    clusters_folder: str
    points_folder: str | None  # None unless the points were assigned
    zero_vectors: int  # points that have no distance under cosine
    rejected: int  # points below the outlier threshold


def count_members(
    data: Input, assigner: Assigner, title: str = "Counting points", cached: bool = False
) -> Census:
    model = data.layout.no_points()
    work = CountMembers(assigner.for_points_like(model), title)
    return Census(work.assigner, [data.run(work, cached=cached).summary])


def write_points(data: Input, assigner: Assigner) -> Census:
    model = data.layout.no_points()
    work = ClusterPoints(assigner.for_points_like(model))
    return Census(work.assigner, [data.run(work, CLUSTERED_POINTS).summary])


def notice_unplaced(data: Input, zero_vectors: int, rejected: int, clusters: int) -> None:
    if zero_vectors:
        data.notice(
            f"{zero_vectors:,} zero vector(s) have no direction, "
            "so under cosine they join no cluster (key -1)."
        )
    if rejected:
        data.notice(
            f"--outlierThreshold rejected {rejected:,} point(s) (key -1). It is a share of the "
            f"scores of all {clusters:,} clusters, where an even share is {1 / clusters:.3g}."
        )


def is_sequential(method: str) -> bool:
    return one_of("the method", method, "mapreduce", "sequential") == "sequential"


def part_names(clusters: str, clustering: bool) -> list[str]:
    return [clusters, CLUSTERED_POINTS] if clustering else [clusters]
