"""`mr-canopy kmeans`."""

import logging
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple, Unpack

import numpy as np

from mr_canopy.core.assignment import Assigner, check_outlier_threshold, check_same_dimensions
from mr_canopy.core.clusters import Clusters
from mr_canopy.core.kmeans import settled_within, stepped
from mr_canopy.core.measures import Measure, Untrusted, short_name
from mr_canopy.core.points import Points, like
from mr_canopy.core.suggestion import suggest
from mr_canopy.driver import assignment, sampling
from mr_canopy.driver.assignment import ClusteringResult
from mr_canopy.driver.options import Inputs, MeasureOptions, PathLike, command
from mr_canopy.driver.scaling import scaled_measure, stored_measure_kept
from mr_canopy.driver.session import Input, Session, started
from mr_canopy.errors import CanopyError, UsageError
from mr_canopy.formats.layout import Layout
from mr_canopy.formats.results.manifest import Manifest
from mr_canopy.results.output import Output
from mr_canopy.results.parts import CLUSTERED_POINTS
from mr_canopy.storage import join

log = logging.getLogger(__name__)
MOST_ITERATIONS = 50


@dataclass(frozen=True, kw_only=True)
class KMeansResult(ClusteringResult):
    iterations: int
    converged: bool
    convergence_delta: float


@command
def kmeans(
    input: Inputs,
    output: PathLike,
    *,
    clusters: PathLike | None = None,
    k: int | None = None,
    max_iter: int | None = None,
    convergence_delta: float | None = None,
    measure: str | Measure | None = None,
    clustering: bool = False,
    overwrite: bool = False,
    method: str = "mapreduce",
    outlier_threshold: float = 0,
    seed: int = 0,
    **options: Unpack[MeasureOptions],
) -> KMeansResult:
    """Refine `clusters`, ours or Mahout's, or `k` centres picked as `canopy` picks them.

    With neither, a sample shows how many clusters there are.

    It stops when no centre moves further than `convergence_delta`, or after `max_iter` iterations.
    By default they are a hundredth of the usual length from a point to its centre, and 50.
    Clusters bring their own measure. Both methods give one result, so `method` changes nothing.
    """
    assignment.is_sequential(method)
    check_outlier_threshold(outlier_threshold)
    _check(k, max_iter, convergence_delta)
    with started(input, output, options) as session:
        stored = session.store.clusters(clusters) if clusters and k is None else None
        chosen = measure_of_clusters(session, measure, stored and stored.manifest)
        if clusters and k:
            session.notice(f"-k picks its own seeds, so {clusters} is neither read nor changed.")
        listing, names = session.list_input(), assignment.part_names("clusters-0", clustering)
        with session.replacing(output, names, overwrite) as result:
            data = session.read(listing, stored and stored.manifest)
            if stored:
                chosen = stored_measure_kept(data, chosen, options.get("scale"))
                start = _spelled_as_input(stored.clusters, data.layout)
            else:
                is_set = convergence_delta is not None
                chosen = scaled_measure(data, chosen, options.get("scale"), bool(measure), is_set)
                start = Clusters.at(_first_centers(data, chosen, k, seed))
            most, last = max_iter or MOST_ITERATIONS, None
            try:
                for last in _iterations(data, chosen, start, convergence_delta, most):
                    result.write_clusters(f"clusters-{last.number - 1}", last.start, last.manifest)
                assert last is not None
                final = last.clusters
                result.write_clusters(f"clusters-{last.number}-final", final, last.manifest)
                assigner = Assigner(chosen, final.ids, final.centers, outlier_threshold)
                rejected = assignment.write_points(data, assigner).rejected if clustering else 0
            except BaseException as error:
                if last:
                    _keep(last, result, str(output), most, error)
                raise
            assignment.notice_unplaced(data, last.zero_vectors, rejected, len(final))
            if empty := int((final.counts == 0).sum()):
                session.notice(
                    f"{empty:,} cluster(s) have no points; their centres stayed where they were."
                )
    return KMeansResult(
        measure=chosen,
        clusters=final,
        clusters_folder=join(str(output), f"clusters-{last.number}-final"),
        points_folder=join(str(output), CLUSTERED_POINTS) if clustering else None,
        zero_vectors=last.zero_vectors,
        rejected=rejected,
        iterations=last.number,
        converged=all_converged(final),
        convergence_delta=last.manifest.settings["convergenceDelta"],
        **data.outcome(output),
    )


def _first_centers(data: Input, measure: Measure, k: int | None, seed: int) -> Points:
    if k is not None:
        return sampling.pick_centers(data, measure, k, seed)[0]
    sample = sampling.draw(data, measure, seed)
    plan = suggest(measure, sample, seed=seed)
    centers = plan.centers(measure, sample)
    data.notice(f"Chose {centers.shape[0]:,} clusters from a sample: {plan.reason}.")
    return centers


def all_converged(clusters: Clusters) -> bool:
    return clusters.converged is not None and bool(clusters.converged.all())


class Unfinished(NamedTuple):
    """Where a run that failed or was interrupted had got to. Its error has this as `unfinished`."""

    clusters: str  # a folder to go on from
    max_iter: int  # what is left of it


class _Iteration(NamedTuple):
    number: int
    start: Clusters
    clusters: Clusters
    manifest: Manifest
    zero_vectors: int


def _iterations(
    data: Input, measure: Measure, start: Clusters, given_delta: float | None, most: int
) -> Iterator[_Iteration]:
    current = replace(start, converged=np.zeros(len(start), dtype=bool))
    for number in range(1, most + 1):
        assigner, title = (
            Assigner(measure, current.ids, current.centers),
            f"K-means, iteration {number}",
        )
        census = assignment.count_members(data, assigner, title, cached=most > 2)
        members = Clusters.of(census.moments, len(current))
        mean_cost = census.cost / max(members.counts.sum(), 1)
        delta = settled_within(measure, mean_cost) if given_delta is None else given_delta
        how = {"algorithm": "kmeans", "convergenceDelta": delta}
        start, current = current, stepped(measure, current, members, delta)
        settled = np.count_nonzero(np.asarray(current.converged))
        manifest = Manifest.of(measure, current, data.layout, {}, **how)
        yield _Iteration(number, start, current, manifest, census.zero_vectors)
        log.info("Iteration %d: %d of %d clusters have converged", number, settled, len(current))
        if all_converged(current):
            return


def _keep(last: _Iteration, result: Output, output: str, most: int, error: BaseException) -> None:
    with suppress(CanopyError, OSError):  # the first error is the one to tell
        folder = join(output, result.keep_unfinished(last.number, last.clusters, last.manifest))
        error.add_note(f"Iteration {last.number} is kept in {folder}; pass that as `clusters`.")
        vars(error)["unfinished"] = Unfinished(folder, max(most - last.number, 1))


def _spelled_as_input(clusters: Clusters, layout: Layout) -> Clusters:
    check_same_dimensions(layout.dimensions, clusters.centers)
    model = layout.no_points()
    centers, radii = like(clusters.centers, model), like(clusters.radii, model)
    return Clusters(clusters.ids, clusters.counts, centers, radii)


def measure_of_clusters(
    session: Session, named: str | Measure | None, manifest: Manifest | None
) -> Measure:
    """As in Mahout, clusters bring their own measure, whatever -dm says, unless it is code."""
    stored = manifest.measure if manifest else None
    if manifest and not stored and not named:
        session.notice("The clusters do not give their measure; if not the default, pass -dm.")
    if stored and named and (name := short_name(named)) != stored.name:
        outcome = "gives way to" if isinstance(stored, Untrusted) else "overrides"
        session.notice(f"The clusters were made with {stored} distance, which {outcome} {name}.")
    if isinstance(stored, Untrusted):
        return session.measure(named, stored)
    return session.measure(None if stored else named, stored)


def _check(k: int | None, max_iter: int | None, delta: float | None) -> None:
    if k is not None:
        sampling.check_k(k)
    if max_iter is not None and max_iter < 1:
        raise UsageError(f"--maxIter must be at least 1, not {max_iter}")
    if delta is not None and not 0 <= delta < math.inf:
        raise UsageError(f"--convergenceDelta must be a finite number from 0 up, not {delta:g}")
