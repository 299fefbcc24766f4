"""`mr-canopy kmeans`."""

import logging
import math
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple, Unpack

import numpy as np

from mr_canopy.core.assignment import Assigner, check_outlier_threshold
from mr_canopy.core.clusters import Clusters
from mr_canopy.core.kmeans import settled_within, stepped
from mr_canopy.core.measures import Measure
from mr_canopy.core.points import Points
from mr_canopy.core.suggestion import suggest
from mr_canopy.driver import assignment, sampling
from mr_canopy.driver.assignment import ClusteringResult
from mr_canopy.driver.options import Inputs, MeasureOptions, PathLike, command
from mr_canopy.driver.scaling import scaled_measure, stored_measure_kept
from mr_canopy.driver.session import Input, started
from mr_canopy.driver.table import Delivery
from mr_canopy.errors import CanopyError, UsageError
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
    output: PathLike | None = None,
    *,
    clusters: PathLike | None = None,
    k: int | None = None,
    max_iter: int | None = None,
    convergence_delta: float | None = None,
    measure: str | Measure | None = None,
    clustering: bool = False,
    table: str | None = None,
    with_vectors: bool = False,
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
    delivery = Delivery.chosen(
        CLUSTERED_POINTS if clustering else None, table, with_vectors, output
    )
    with started(input, output, options) as session:
        stored = session.store.clusters(clusters) if clusters and k is None else None
        chosen = assignment.measure_of_clusters(session, measure, stored and stored.manifest)
        if clusters and k:
            session.notice(f"-k picks its own seeds, so {clusters} is neither read nor changed.")
        listing = session.list_input()
        with session.replacing(["clusters-0", *delivery.names], overwrite) as result:
            data = session.read(listing, stored and stored.manifest)
            if stored:
                chosen = stored_measure_kept(data, chosen, options.get("scale"))
                known = assignment.fitted_to(data, stored.clusters)
                start = Clusters(known.ids, known.counts, known.centers, known.radii)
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
                threshold = outlier_threshold if delivery.part else 0
                assigner = Assigner(chosen, final.ids, final.centers, threshold)
                census = assignment.last_pass(data, assigner, delivery)
            except BaseException as error:
                if last and output:
                    _keep(last, result, os.fspath(output), most, error)
                raise
            if empty := int((final.counts == 0).sum()):
                session.notice(
                    f"{empty:,} cluster(s) have no points; their centres stayed where they were."
                )
        return KMeansResult(
            clusters=final,
            clusters_folder=session.place(f"clusters-{last.number}-final"),
            iterations=last.number,
            converged=all_converged(final),
            convergence_delta=last.manifest.settings["convergenceDelta"],
            **assignment.outcome(data, census, delivery),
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
        mean_cost = census.costs.sum() / max(members.counts.sum(), 1)
        delta = settled_within(measure, mean_cost) if given_delta is None else given_delta
        how = {"algorithm": "kmeans", "convergenceDelta": delta}
        start, current = current, stepped(measure, current, members, delta)
        settled = np.count_nonzero(np.asarray(current.converged))
        manifest = Manifest.of(measure, current, data.layout, {}, **how)
        yield _Iteration(number, start, current, manifest)
        log.info("Iteration %d: %d of %d clusters have converged", number, settled, len(current))
        if all_converged(current):
            return


def _keep(last: _Iteration, result: Output, output: str, most: int, error: BaseException) -> None:
    with suppress(CanopyError, OSError):  # the first error is the one to tell
        folder = join(output, result.keep_unfinished(last.number, last.clusters, last.manifest))
        error.add_note(f"Iteration {last.number} is kept in {folder}; pass that as `clusters`.")
        vars(error)["unfinished"] = Unfinished(folder, max(most - last.number, 1))


def _check(k: int | None, max_iter: int | None, delta: float | None) -> None:
    if k is not None:
        sampling.check_k(k)
    if max_iter is not None and max_iter < 1:
        raise UsageError(f"--maxIter must be at least 1, not {max_iter}")
    if delta is not None and not 0 <= delta < math.inf:
        raise UsageError(f"--convergenceDelta must be a finite number from 0 up, not {delta:g}")
