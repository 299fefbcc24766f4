"""`mr-canopy kmeans`."""

import logging
import math
from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np

from mr_canopy.core.assignment import Assigner, check_outlier_threshold, check_same_dimensions
from mr_canopy.core.clusters import Clusters
from mr_canopy.core.kmeans import stepped
from mr_canopy.core.measures import Measure, short_name
from mr_canopy.core.points import like
from mr_canopy.driver import assigning, sampling
from mr_canopy.driver.assigning import ClusteringResult
from mr_canopy.driver.options import Inputs, MeasureOptions, PathLike
from mr_canopy.driver.session import Session, started
from mr_canopy.errors import UsageError
from mr_canopy.formats.layout import Layout
from mr_canopy.formats.results.manifest import Manifest
from mr_canopy.jobs.spill import spilled
from mr_canopy.storage import join
from mr_canopy.storage.output import CLUSTERED_POINTS

log = logging.getLogger(__name__)
MAHOUT_DELTA = 0.5
ITERATIONS_WITH_K = 50
_SETTLED_SHARE = 0.01  # of the usual length from a point to its centre


@dataclass(frozen=True, kw_only=True)
class KMeansResult(ClusteringResult):
    iterations: int
    converged: bool
    convergence_delta: float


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
    With `k`, both have defaults that suit the data. Clusters bring their own measure. The two
    methods give the same result, so `method` changes nothing.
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
        with session.open_output(output, overwrite):
            layout = session.read(stored and stored.manifest).layout
            chosen.check_dimensions(layout.dimensions)
            if stored:
                start, delta = _spelled_as_input(stored.clusters, layout), MAHOUT_DELTA
            else:
                start, delta = seeded(session, chosen, k or 1, seed)
            delta = delta if convergence_delta is None else convergence_delta
            manifest = session.manifest(chosen, {}, algorithm="kmeans", convergenceDelta=delta)
            current, iterations, zero_vectors = _iterate(
                session, chosen, start, delta, max_iter or ITERATIONS_WITH_K, manifest
            )
            final = f"clusters-{iterations}-final"
            session.write_clusters(final, current, manifest)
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
    session: Session, measure: Measure, start: Clusters, delta: float, most: int, manifest: Manifest
) -> tuple[Clusters, int, int]:
    """The last clusters, the number of iterations and that of zero vectors. Writes the others."""
    current, dataset = replace(start, converged=np.zeros(len(start), dtype=bool)), session.dataset
    done = zero_vectors = 0
    while done < most and not all_converged(current):
        session.write_clusters(f"clusters-{done}", current, manifest)
        if done == 1 and most > 4:
            session.dataset = spilled(session.engine, dataset)
        assigner = Assigner(measure, current.ids, current.centers)
        members, zero_vectors, _ = assigning.assign(session, assigner, writes=False)
        current = stepped(measure, current, Clusters.of(members, len(current)), delta)
        done += 1
        settled = np.count_nonzero(np.asarray(current.converged))
        log.info("Iteration %d: %d of %d clusters have converged", done, settled, len(current))
    session.dataset = dataset
    return current, done, zero_vectors


def _spelled_as_input(clusters: Clusters, layout: Layout) -> Clusters:
    check_same_dimensions(layout.dimensions, clusters.centers)
    model = layout.no_points()
    centers, radii = like(clusters.centers, model), like(clusters.radii, model)
    return Clusters(clusters.ids, clusters.counts, centers, radii)


def seeded(session: Session, measure: Measure, k: int, seed: int) -> tuple[Clusters, float]:
    """`k` clusters to start from, and a convergence delta in the data's own scale."""
    centers, usual_length = sampling.pick_centers(session, measure, k, seed)
    return Clusters.at(centers), max(
        float(measure.distance(_SETTLED_SHARE * usual_length)), 2 * measure.noise
    )


def measure_of_clusters(
    session: Session, named: str | Measure | None, manifest: Manifest | None
) -> Measure:
    """As in Mahout, clusters bring their own measure, whatever -dm says."""
    stored = manifest.measure if manifest else None
    if manifest and not stored and not named:
        session.notice("The clusters do not give their measure; if not the default, pass -dm.")
    if stored and named and (name := short_name(named)) != stored.name:
        session.notice(f"The clusters were made with {stored} distance, which overrides {name}.")
    return session.measure(None if stored else named, stored)


def _check(
    clusters: PathLike | None, k: int | None, max_iter: int | None, delta: float | None
) -> None:
    if k is not None:
        sampling.check_k(k)
    elif clusters is None:
        raise UsageError("kmeans needs clusters to start from (-c), or their number (-k)")
    elif max_iter is None:
        raise UsageError("with -c, kmeans needs the most iterations to run, such as -x 10")
    if max_iter is not None and max_iter < 1:
        raise UsageError(f"--maxIter must be at least 1, not {max_iter}")
    if delta is not None and not 0 <= delta < math.inf:
        raise UsageError(f"--convergenceDelta must be a finite number from 0 up, not {delta:g}")
