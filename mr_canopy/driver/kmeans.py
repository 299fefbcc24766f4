"""`mr-canopy kmeans`."""

import math
import os
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, Unpack

from mr_canopy.core.assignment import Assigner, check_outlier_threshold
from mr_canopy.driver import assignment, sampling
from mr_canopy.driver.assignment import ClusteringResult
from mr_canopy.driver.kmeans_iterations import MOST_ITERATIONS, Iteration, Iterations
from mr_canopy.driver.options import Inputs, MeasureChoice, MeasureOptions, PathLike, command
from mr_canopy.driver.scaling import scaled_measure, stored_measure_kept
from mr_canopy.driver.session import started
from mr_canopy.driver.table import Delivery
from mr_canopy.errors import CanopyError, UsageError
from mr_canopy.results.output import Output
from mr_canopy.results.parts import CLUSTERED_POINTS
from mr_canopy.storage import join


@dataclass(frozen=True, kw_only=True)
class KMeansResult(ClusteringResult):
    iterations: int
    converged: bool
    approximate: bool  # of the iterations; the last assignment is always exact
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
    measure: MeasureChoice | None = None,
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
    For many clusters, `k` gives approximate iterations, which also stop once the cost has settled.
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
            session.notice(f"-k picks its own centres, so {clusters} is neither read nor changed.")
        outlier_threshold = assignment.threshold_in_effect(session, outlier_threshold, delivery)
        listing = session.list_input()
        with session.replacing(["clusters-0", *delivery.names], overwrite) as result:
            data = session.read(listing, stored and stored.manifest)
            if stored:
                chosen = stored_measure_kept(data, chosen, options.get("scale"))
            else:
                is_set = convergence_delta is not None
                chosen = scaled_measure(data, chosen, options.get("scale"), bool(measure), is_set)
            run = Iterations(data, chosen, convergence_delta, max_iter or MOST_ITERATIONS)
            last = None
            try:
                for last in run.from_stored(stored.clusters) if stored else run.afresh(k, seed):
                    for number, earlier in last.unwritten.items():
                        result.write_clusters(f"clusters-{number}", earlier, last.manifest)
                assert last is not None
                final = last.clusters
                assigner = Assigner(chosen, final.ids, final.centers, outlier_threshold)
                census = assignment.last_pass(data, assigner, delivery)
                final = final.described_by(census.moments) if last.is_rough else final
                result.write_clusters(f"clusters-{last.number}-final", final, last.manifest)
            except BaseException as error:
                if last and output:
                    _keep(last, result, os.fspath(output), run.most, error)
                raise
            if empty := int((final.counts == 0).sum()):
                session.notice(
                    f"{empty:,} cluster(s) have no points; their centres stayed where they were."
                )
        return KMeansResult(
            clusters=final,
            clusters_folder=session.place(f"clusters-{last.number}-final"),
            iterations=last.number,
            converged=last.is_settled,
            approximate=last.is_rough,
            convergence_delta=last.manifest.settings["convergenceDelta"],
            **assignment.outcome(data, census, delivery),
        )


class Unfinished(NamedTuple):
    """Where a run that failed or was interrupted had got to. Its error has this as `unfinished`."""

    clusters: str  # a folder to go on from
    max_iter: int  # what is left of it


def _keep(last: Iteration, result: Output, output: str, most: int, error: BaseException) -> None:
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
