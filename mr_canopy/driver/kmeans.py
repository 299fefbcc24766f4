"""`mr-canopy kmeans`."""

import logging
import math
from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np

from mr_canopy.core.assignment import Assigner, check_outlier_threshold, check_same_dimensions
from mr_canopy.core.clusters import Clusters
from mr_canopy.core.kmeans import settled_within, stepped
from mr_canopy.core.measures import Measure, Untrusted, short_name
from mr_canopy.core.points import like
from mr_canopy.driver import assigning, sampling
from mr_canopy.driver.assigning import ClusteringResult
from mr_canopy.driver.options import Inputs, MeasureOptions, PathLike, command
from mr_canopy.driver.session import Session, started
from mr_canopy.errors import UsageError
from mr_canopy.formats.layout import Layout
from mr_canopy.formats.results.manifest import Manifest
from mr_canopy.jobs.spill import spilled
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

    It stops when no centre moves further than `convergence_delta`, or after `max_iter` iterations.
    By default they are a hundredth of the usual length from a point to its centre, and 50.
    Clusters bring their own measure. Both methods give one result, so `method` changes nothing.
    """
    assigning.is_sequential(method)
    check_outlier_threshold(outlier_threshold)
    _check(clusters, k, max_iter, convergence_delta)
    with started(input, output, options) as session:
        stored = session.load_clusters(clusters) if clusters and k is None else None
        chosen = measure_of_clusters(session, measure, stored and stored.manifest)
        if clusters and k:
            session.notice(f"-k picks its own seeds, so {clusters} is neither read nor changed.")
        session.list_input()
        with session.open_output(output, overwrite, assigning.part_names("clusters-0", clustering)):
            layout = session.read(stored and stored.manifest).layout
            chosen.check_dimensions(layout.dimensions)
            if stored:
                start = _spelled_as_input(stored.clusters, layout)
            else:
                start = Clusters.at(sampling.pick_centers(session, chosen, k or 1, seed)[0])
            current, iterations, delta, zero_vectors = _iterate(
                session, chosen, start, convergence_delta, max_iter or MOST_ITERATIONS
            )
            final = f"clusters-{iterations}-final"
            _write(session, final, current, chosen, delta)
            assigner = Assigner(chosen, current.ids, current.centers, outlier_threshold)
            rejected = assigning.write_points(session, assigner) if clustering else 0
            assigning.notice_unplaced(session, zero_vectors, rejected, len(current))
            if empty := int((current.counts == 0).sum()):
                session.notice(
                    f"{empty:,} cluster(s) have no points; their centres stayed where they were."
                )
        return KMeansResult(
            measure=chosen,
            clusters=current,
            clusters_folder=join(str(output), final),
            points_folder=join(str(output), CLUSTERED_POINTS) if clustering else None,
            zero_vectors=zero_vectors,
            rejected=rejected,
            iterations=iterations,
            converged=all_converged(current),
            convergence_delta=delta,
            **session.outcome(output),
        )


def all_converged(clusters: Clusters) -> bool:
    return clusters.converged is not None and bool(clusters.converged.all())


def _iterate(
    session: Session, measure: Measure, start: Clusters, given_delta: float | None, most: int
) -> tuple[Clusters, int, float, int]:
    """The last clusters, the iterations, the last delta and the number of zero vectors."""
    current, dataset = replace(start, converged=np.zeros(len(start), dtype=bool)), session.dataset
    done, delta, zero_vectors = 0, given_delta or 0.0, 0
    while done < most and not all_converged(current):
        if done == 1 and most > 4:
            session.dataset = spilled(session.engine, dataset)
        assigner = Assigner(measure, current.ids, current.centers)
        members, zero_vectors, _, cost = assigning.assign(session, assigner, writes=False)
        moved = Clusters.of(members, len(current))
        if given_delta is None:
            delta = settled_within(measure, cost / max(moved.counts.sum(), 1))
        _write(session, f"clusters-{done}", current, measure, delta)
        current = stepped(measure, current, moved, delta)
        done += 1
        settled = np.count_nonzero(np.asarray(current.converged))
        log.info("Iteration %d: %d of %d clusters have converged", done, settled, len(current))
    session.dataset = dataset
    return current, done, delta, zero_vectors


def _write(session: Session, name: str, clusters: Clusters, measure: Measure, delta: float) -> None:
    manifest = session.manifest(measure, {}, algorithm="kmeans", convergenceDelta=delta)
    session.write_clusters(name, clusters, manifest)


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
        return session.measure(named or stored)
    return session.measure(None if stored else named, stored)


def _check(
    clusters: PathLike | None, k: int | None, max_iter: int | None, delta: float | None
) -> None:
    if k is not None:
        sampling.check_k(k)
    elif clusters is None:
        raise UsageError("kmeans needs clusters to start from (-c), or their number (-k)")
    if max_iter is not None and max_iter < 1:
        raise UsageError(f"--maxIter must be at least 1, not {max_iter}")
    if delta is not None and not 0 <= delta < math.inf:
        raise UsageError(f"--convergenceDelta must be a finite number from 0 up, not {delta:g}")
