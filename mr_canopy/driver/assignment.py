"""The last pass of `canopy`, `kmeans` and `assign`: counts, quality, and the points themselves."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from mr_canopy.core.assignment import Assigner, check_same_dimensions
from mr_canopy.core.clusters import Clusters
from mr_canopy.core.measures import Measure, Untrusted, short_name
from mr_canopy.core.points import Ints, canonical, stored_values
from mr_canopy.core.threads import core_count
from mr_canopy.driver.options import Inputs, MeasureChoice, one_of, reference_to
from mr_canopy.driver.rows import RowsResult
from mr_canopy.driver.session import Input, Session
from mr_canopy.driver.table import Delivery
from mr_canopy.formats.block import all_usable
from mr_canopy.formats.results.manifest import Manifest
from mr_canopy.inputs import memory
from mr_canopy.jobs.as_passes import ClusterPoints
from mr_canopy.passes.members import AssignRows, Census, CountMembers


@dataclass(frozen=True, kw_only=True)
class Clustering(RowsResult):
    """Clusters, with where they are stored. `mr_canopy.load` gives one."""

    measure: Measure
    clusters: Clusters
    clusters_folder: str

    def _folders(self) -> list[str | None]:
        return [self.points_folder, self.clusters_folder]

    def predict(self, input: Inputs) -> Ints:
        """The id of the nearest centre for each row, as by `assign`."""
        from mr_canopy.driver.assign import assign

        if memory.paths_in(input) is None and not memory.is_frame(input):
            points = (
                canonical(input)
                if sparse.issparse(input)
                else memory.as_array(input).astype(float, copy=False)
            )
            if len(points.shape) == 2 and all_usable(stored_values(points)):  # which needs no file
                assigner = Assigner(self.measure, self.clusters.ids, self.clusters.centers)
                assigner.check_dimensions(points.shape[1])
                with threadpool_limits(1):
                    return assigner.nearest_of_all(points, core_count())
        self._check_is_still_stored()
        assigned = assign(input, clusters=self.clusters_folder, measure=self.measure)
        return np.asarray(assigned.assignments["cluster"])


@dataclass(frozen=True, kw_only=True)
class ClusteringResult(Clustering):
    zero_vectors: int  # points that have no distance under cosine
    rejected: int  # points below the outlier threshold, or too far from every cluster
    cost: float  # the sum of the points' squared distances to their centres
    silhouette: float | None  # from -1 to 1, on a sample; None for fewer than two clusters


def fitted_to(data: Input, stored: Clusters) -> Clusters:
    check_same_dimensions(data.layout.dimensions, stored.centers)
    return stored.like(data.layout.no_points())


def count_members(data: Input, assigner: Assigner, title: str, cached: bool) -> Census:
    work = CountMembers(assigner.for_points_like(data.layout.no_points()), title, samples=False)
    return Census(work.assigner, [data.run(work, cached=cached).summary])


def last_pass(
    data: Input, assigner: Assigner, delivery: Delivery, made_with: str | None = "clusters"
) -> Census:
    assigner = assigner.for_points_like(data.layout.no_points())
    if delivery.format:
        plan = delivery.plan(data, AssignRows.kinds(assigner))
        members, _ = delivery.write_table(data, partial(AssignRows, assigner), plan, made_with)
    elif delivery.part:
        members = data.run(ClusterPoints(assigner), delivery.part).summary
    else:
        members = data.run(CountMembers(assigner), cached=data.is_cached).summary
    _notice_unplaced(data, census := Census(assigner, [members]))
    return census


def outcome(data: Input, census: Census, delivery: Delivery) -> dict[str, Any]:
    """The fields of `ClusteringResult`, but for the clusters. Call while the session lasts."""
    return delivery.outcome(data) | {
        "measure": census.assigner.measure,
        "zero_vectors": census.zero_vectors,
        "rejected": census.rejected,
        "cost": float(f"{census.costs.sum():.10g}"),  # later digits depend on the order of the sum
        "silhouette": census.silhouette(),
    }


def threshold_in_effect(session: Session, outlier_threshold: float, delivery: Delivery) -> float:
    """As in Mahout, outliers are rejected only where each point's cluster is written."""
    if outlier_threshold and not delivery.part:
        session.notice("--outlierThreshold has no effect without --table or -cl.")
        return 0
    return outlier_threshold


def is_sequential(method: str) -> bool:
    return one_of("the method", method, "mapreduce", "sequential") == "sequential"


def measure_of_clusters(
    session: Session, named: MeasureChoice | None, manifest: Manifest | None
) -> Measure:
    """As in Mahout, clusters bring their own measure, whatever -dm says, unless it is code."""
    stored = manifest.measure if manifest else None
    named = reference_to(named) if callable(named) else named
    if manifest and not stored and not named:
        session.notice(
            "The clusters do not say which measure made them, so squaredeuclidean is used. "
            "If it was another, name it with -dm."
        )
    if stored and named and (name := short_name(named)) != stored.name:
        outcome = "gives way to" if isinstance(stored, Untrusted) else "overrides"
        session.notice(f"The clusters were made with {stored} distance, which {outcome} {name}.")
    if isinstance(stored, Untrusted):
        return session.measure(named, stored)
    return session.measure(None if stored else named, stored)


def _notice_unplaced(data: Input, census: Census) -> None:
    if census.zero_vectors:
        data.notice(
            f"{census.zero_vectors:,} zero vector(s) have no direction, "
            "so under cosine they get the cluster -1."
        )
    if census.rejected and census.assigner.outlier_threshold:
        clusters = len(census.costs)
        data.notice(
            f"--outlierThreshold rejected {census.rejected:,} point(s), which get the cluster -1. "
            f"It is a share of a point's scores for all {clusters:,} clusters, so a point that is "
            f"as near to each of them has {1 / clusters:.3g}."
        )
