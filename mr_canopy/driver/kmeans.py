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
from mr_canopy.core.suggestion import suggest
from mr_canopy.driver import assignment, sampling
from mr_canopy.driver.assignment import ClusteringResult
from mr_canopy.driver.options import Inputs, MeasureOptions, PathLike, command
from mr_canopy.driver.rough_kmeans import RoughKMeans, TooFarApartError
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
            session.notice(f"-k picks its own seeds, so {clusters} is neither read nor changed.")
        listing = session.list_input()
        with session.replacing(["clusters-0", *delivery.names], overwrite) as result:
            data = session.read(listing, stored and stored.manifest)
            if stored:
                chosen = stored_measure_kept(data, chosen, options.get("scale"))
            else:
                is_set = convergence_delta is not None
                chosen = scaled_measure(data, chosen, options.get("scale"), bool(measure), is_set)
            run, last = _Run(data, chosen, convergence_delta, max_iter or MOST_ITERATIONS), None
            try:
                for last in run.from_stored(stored.clusters) if stored else run.afresh(k, seed):
                    if last.start is not None:
                        result.write_clusters(
                            f"clusters-{last.start[0]}", last.start[1], last.manifest
                        )
                assert last is not None
                final, threshold = last.clusters, outlier_threshold if delivery.part else 0
                census = assignment.last_pass(
                    data, Assigner(chosen, final.ids, final.centers, threshold), delivery
                )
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


def all_converged(clusters: Clusters) -> bool:
    return clusters.converged is not None and bool(clusters.converged.all())


class Unfinished(NamedTuple):
    """Where a run that failed or was interrupted had got to. Its error has this as `unfinished`."""

    clusters: str  # a folder to go on from
    max_iter: int  # what is left of it


class _Iteration(NamedTuple):
    number: int
    start: tuple[int, Clusters] | None  # an earlier iteration that is still to be written
    clusters: Clusters
    manifest: Manifest
    is_settled: bool
    is_rough: bool = False


@dataclass(frozen=True)
class _Run:
    data: Input
    measure: Measure
    given_delta: float | None
    most: int

    def from_stored(self, clusters: Clusters) -> Iterator[_Iteration]:
        known = assignment.fitted_to(self.data, clusters)
        return self._exact(Clusters(known.ids, known.counts, known.centers, known.radii))

    def afresh(self, k: int | None, seed: int) -> Iterator[_Iteration]:
        data, measure = self.data, self.measure
        if k is None:
            plan = suggest(measure, sample := sampling.draw(data, measure, seed), seed=seed)
            centers = plan.centers(measure, sample)
            data.notice(f"Chose {centers.shape[0]:,} clusters from a sample: {plan.reason}.")
        else:
            sample = sampling.draw_for(data, measure, k, seed)
            if rough := RoughKMeans.suiting(data, measure, sample, k, seed):
                del sample  # which may be large
                with suppress(TooFarApartError):  # raised before the first iteration ends
                    yield from self._rough(rough)
                    return
                sample = sampling.draw_for(data, measure, k, seed)
            centers = sampling.pick_centers(data, measure, sample, k, seed)[0]
        del sample
        yield from self._exact(Clusters.at(centers))

    def _exact(self, start: Clusters) -> Iterator[_Iteration]:
        data, measure, current = self.data, self.measure, _unconverged(start)
        for number in range(1, self.most + 1):
            assigner, title = (
                Assigner(measure, current.ids, current.centers),
                f"K-means, iteration {number}",
            )
            census = assignment.count_members(data, assigner, title, cached=self.most > 2)
            members = Clusters.of(census.moments, len(current))
            delta = self.given_delta
            if delta is None:
                delta = settled_within(measure, census.costs.sum() / max(members.counts.sum(), 1))
            start, current = current, stepped(measure, current, members, delta)
            settled = np.count_nonzero(np.asarray(current.converged))
            yield _Iteration(
                number,
                (number - 1, start),
                current,
                self._manifest(current, delta),
                all_converged(current),
            )
            log.info(
                "Iteration %d: %d of %d clusters have converged", number, settled, len(current)
            )
            if all_converged(current):
                return

    def _rough(self, rough: RoughKMeans) -> Iterator[_Iteration]:
        steps = rough.iterations(self.most, self.given_delta)
        for at, (number, clusters, delta, is_settled) in enumerate(steps):
            start = None if at else (0, _unconverged(Clusters.at(rough.seeds)))
            yield _Iteration(
                number, start, clusters, self._manifest(clusters, delta), is_settled, True
            )

    def _manifest(self, clusters: Clusters, delta: float) -> Manifest:
        how = {"algorithm": "kmeans", "convergenceDelta": delta}
        return Manifest.of(self.measure, clusters, self.data.layout, {}, **how)


def _unconverged(clusters: Clusters) -> Clusters:
    return replace(clusters, converged=np.zeros(len(clusters), dtype=bool))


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
