"""The three ways to find canopies from thresholds."""

import logging
from dataclasses import dataclass, replace
from typing import NamedTuple

from mr_canopy.core.canopy import CanopySettings
from mr_canopy.core.clusters import Clusters
from mr_canopy.core.moments import Moments
from mr_canopy.core.points import stack, values_per_row
from mr_canopy.core.thresholds import Thresholds
from mr_canopy.driver import sampling
from mr_canopy.driver.session import Input
from mr_canopy.errors import SuspectThresholdError
from mr_canopy.inputs.tally import SPLITS
from mr_canopy.jobs.as_passes import FindCanopies
from mr_canopy.jobs.centroid import MAPPER_CANOPIES
from mr_canopy.passes.classic import HashOrderRound, InputOrderRound
from mr_canopy.passes.sequential import Sequential
from mr_canopy.passes.task import ZERO_VECTORS

log = logging.getLogger(__name__)


class Found(NamedTuple):
    clusters: Clusters  # before the filter
    is_counted: bool  # else each `n` and radius are still to be measured, over the nearest points
    zero_vectors: int = 0
    rounds: int | None = None  # of the classic algorithm
    mapper_canopies: int | None = None  # these three are of the merge, if there was one
    splits: int | None = None
    merged_with: Thresholds | None = None


@dataclass(frozen=True)
class Method:
    is_sequential: bool
    is_classic: bool
    by_input: bool  # the classic algorithm's order, if not by hash

    @property
    def merges(self) -> bool:
        return not (self.is_sequential or self.is_classic)

    def find(self, data: Input, settings: CanopySettings) -> Found:
        """If the pass starts as though every point will be a seed, ask a sample before going on."""
        way = (
            self._in_rounds if self.is_classic else _sequentially if self.is_sequential else _merged
        )
        try:
            return way(data, replace(settings, limit=replace(settings.limit, warns_early=True)))
        except SuspectThresholdError as suspicion:
            log.info("%s; checking T2 against a sample of all the input", suspicion)
        if settings.known is None:  # else the sample would count the old clusters' points too
            sampling.refuse_if_doomed(data, settings)
        return way(data, settings)

    def _in_rounds(self, data: Input, settings: CanopySettings) -> Found:
        seeds = model = data.layout.no_points()
        kind, rounds = InputOrderRound if self.by_input else HashOrderRound, 0
        while True:
            rounds += 1
            work = kind(settings, seeds, self.is_sequential, f"Finding canopies, round {rounds}")
            tally, (new, members), _ = data.run(work)
            if new.shape[0] == 0:
                break
            seeds = stack([seeds, new])
            settings.limit.check(seeds.shape[0], values_per_row(seeds), settings.thresholds.t2)
        clusters = Clusters.of(Moments.of(model, [members], settings.measure), seeds.shape[0])
        return Found(replace(clusters, seeds=seeds), True, tally.counts[ZERO_VECTORS], rounds)


def _merged(data: Input, settings: CanopySettings) -> Found:
    report = data.run(FindCanopies(settings))
    counts, nothing = report.tally.counts, Clusters.at(data.layout.no_points())
    clusters, used = report.summary or (nothing, settings.merge_thresholds)
    merge = counts[MAPPER_CANOPIES], counts[SPLITS], used
    return Found(clusters, False, counts[ZERO_VECTORS], None, *merge)


def _sequentially(data: Input, settings: CanopySettings) -> Found:
    report = data.run(Sequential(settings))
    nothing = replace(Clusters.at(model := data.layout.no_points()), seeds=model)
    clusters = report.summary if len(report.summary) else nothing
    return Found(clusters, True, report.tally.counts[ZERO_VECTORS])
