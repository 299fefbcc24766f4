"""The iterations of `kmeans`, exact or approximate, one at a time."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from mr_canopy.core.assignment import Assigner
from mr_canopy.core.clusters import Clusters
from mr_canopy.core.kmeans import settled_within, stepped
from mr_canopy.core.measures import Measure
from mr_canopy.core.suggestion import suggest
from mr_canopy.driver import assignment, sampling
from mr_canopy.driver.rough_kmeans import RoughKMeans, TooFarApartError
from mr_canopy.driver.session import Input
from mr_canopy.formats.results.manifest import Manifest

log = logging.getLogger(__name__)
MOST_ITERATIONS = 50


def all_converged(clusters: Clusters) -> bool:
    return clusters.converged is not None and bool(clusters.converged.all())


class Iteration(NamedTuple):
    number: int
    unwritten: dict[int, Clusters]  # an earlier iteration's clusters, by its number
    clusters: Clusters
    manifest: Manifest
    is_settled: bool
    is_rough: bool = False


@dataclass(frozen=True)
class Iterations:
    data: Input
    measure: Measure
    given_delta: float | None
    most: int

    def from_stored(self, clusters: Clusters) -> Iterator[Iteration]:
        known = assignment.fitted_to(self.data, clusters)
        return self._exact(Clusters(known.ids, known.counts, known.centers, known.radii))

    def afresh(self, k: int | None, seed: int) -> Iterator[Iteration]:
        data, measure = self.data, self.measure
        if k is None:
            plan = suggest(measure, sample := sampling.draw(data, measure, seed), seed=seed)
            centers = plan.centers(measure, sample)
            data.notice(f"Chose {centers.shape[0]:,} clusters from a sample. {plan.reason}")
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

    def _exact(self, start: Clusters) -> Iterator[Iteration]:
        data, measure, current = self.data, self.measure, _unconverged(start)
        for number in range(1, self.most + 1):
            assigner = Assigner(measure, current.ids, current.centers)
            title = f"K-means, iteration {number}"
            census = assignment.count_members(data, assigner, title, cached=self.most > 2)
            members = Clusters.of(census.moments, len(current))
            delta = self.given_delta
            if delta is None:
                delta = settled_within(measure, census.costs.sum() / max(members.counts.sum(), 1))
            start, current = current, stepped(measure, current, members, delta)
            settled = np.count_nonzero(np.asarray(current.converged))
            manifest, is_settled = self._manifest(current, delta), all_converged(current)
            yield Iteration(number, {number - 1: start}, current, manifest, is_settled)
            log.info(
                "Iteration %d: %d of %d clusters have converged", number, settled, len(current)
            )
            if is_settled:
                return

    def _rough(self, rough: RoughKMeans) -> Iterator[Iteration]:
        steps = rough.iterations(self.most, self.given_delta)
        for at, (number, clusters, delta, is_settled) in enumerate(steps):
            seeds = {} if at else {0: _unconverged(Clusters.at(rough.seeds))}
            manifest = self._manifest(clusters, delta)
            yield Iteration(number, seeds, clusters, manifest, is_settled, is_rough=True)

    def _manifest(self, clusters: Clusters, delta: float) -> Manifest:
        how: dict[str, Any] = {"algorithm": "kmeans", "convergenceDelta": delta}
        return Manifest.of(
            self.measure, clusters, self.data.layout, {}, terms=self.data.terms, **how
        )


def _unconverged(clusters: Clusters) -> Clusters:
    return replace(clusters, converged=np.zeros(len(clusters), dtype=bool))
