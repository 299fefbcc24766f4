"""The last pass of `canopy` and `kmeans`: exact counts, and with `-cl` the points themselves."""

from dataclasses import dataclass
from typing import NamedTuple

from mr_canopy.core.assignment import Assigner
from mr_canopy.core.clusters import Clusters
from mr_canopy.core.measures import Measure
from mr_canopy.core.moments import Moments
from mr_canopy.driver.options import Result, one_of
from mr_canopy.driver.session import Session
from mr_canopy.jobs.centroid import ZERO_VECTORS
from mr_canopy.jobs.cluster_points import REJECTED, ClusterPointsJob
from mr_canopy.results.parts import CLUSTERED_POINTS


@dataclass(frozen=True, kw_only=True)
class ClusteringResult(Result):
    measure: Measure
    clusters: Clusters
    clusters_folder: str
    points_folder: str | None  # None unless the points were assigned
    zero_vectors: int  # points that have no distance under cosine
    rejected: int  # points below the outlier threshold


class Assigned(NamedTuple):
    members: Moments  # of the points nearest to each centre
    zero_vectors: int
    rejected: int
    cost: float  # the sum of those points' squared lengths to their centres


def assign(session: Session, assigner: Assigner, writes: bool) -> Assigned:
    tally, (batch, cost) = session.run(
        ClusterPointsJob, assigner, CLUSTERED_POINTS if writes else None
    )
    members = Moments.of(session.dataset.layout.no_points(), [batch])
    return Assigned(members, tally.counts[ZERO_VECTORS], tally.counts[REJECTED], cost)


def write_points(session: Session, assigner: Assigner) -> int:
    """Write `clusteredPoints` where counts are not needed. Gives the number of outliers."""
    return assign(session, assigner, writes=True).rejected


def notice_unplaced(session: Session, zero_vectors: int, rejected: int, clusters: int) -> None:
    if zero_vectors:
        session.notice(
            f"{zero_vectors:,} zero vector(s) have no direction, "
            "so under cosine they join no cluster (key -1)."
        )
    if rejected:
        session.notice(
            f"--outlierThreshold rejected {rejected:,} point(s) (key -1). It is a share of the "
            f"scores of all {clusters:,} clusters, where an even share is {1 / clusters:.3g}."
        )


def is_sequential(method: str) -> bool:
    return one_of("the method", method, "mapreduce", "sequential") == "sequential"


def part_names(clusters: str, clustering: bool) -> list[str]:
    return [clusters, CLUSTERED_POINTS] if clustering else [clusters]
