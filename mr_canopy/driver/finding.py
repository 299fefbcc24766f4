"""The three ways to find canopies from thresholds."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from mr_canopy.core.clusters import Clusters
from mr_canopy.core.moments import Moments
from mr_canopy.core.points import stack, values_per_row
from mr_canopy.core.thresholds import Thresholds
from mr_canopy.driver import sampling
from mr_canopy.driver.session import Session
from mr_canopy.errors import SuspectThresholdError
from mr_canopy.jobs.centroid import (
    MAPPER_CANOPIES,
    SPLITS,
    ZERO_VECTORS,
    CanopySettings,
    CentroidJob,
    SequentialJob,
)
from mr_canopy.jobs.classic import HashOrderJob, InputOrderJob, RoundSettings
from mr_canopy.runners.plan import Cut

log = logging.getLogger(__name__)


class Found(NamedTuple):
    clusters: Clusters  # before the filter
    zero_vectors: int = 0
    mapper_canopies: int | None = None  # before the merge, if there was one
    splits: int | None = None
    rounds: int | None = None  # of the classic algorithm
    merged_with: Thresholds | None = None


Method = Callable[[Session, CanopySettings], Found]


def find(session: Session, settings: CanopySettings, method: Method) -> Found:
    """If the pass starts as though every point will be a seed, ask a sample before going on."""
    try:
        return method(session, replace(settings, limit=replace(settings.limit, warns_early=True)))
    except SuspectThresholdError as suspicion:
        log.info("%s; checking T2 against a sample of all the input", suspicion)
    sampling.refuse_if_doomed(session, settings)
    return method(session, settings)


def by_mapreduce(session: Session, settings: CanopySettings) -> Found:
    tally, merged = session.run(CentroidJob, settings)
    counts, nothing = tally.counts, Clusters.at(session.dataset.layout.no_points())
    clusters, used = merged or (nothing, settings.merge_thresholds)
    mapped = counts[MAPPER_CANOPIES], counts[SPLITS]
    return Found(clusters, counts[ZERO_VECTORS], *mapped, merged_with=used)


def sequentially(session: Session, settings: CanopySettings) -> Found:
    tally, clusters = session.run(SequentialJob, settings)
    return Found(clusters, tally.counts[ZERO_VECTORS])


def in_rounds(
    session: Session, settings: CanopySettings, by_input: bool, sequential: bool
) -> Found:
    """The classic algorithm."""
    seeds = model = session.dataset.layout.no_points()
    job = InputOrderJob if by_input else HashOrderJob
    rounds = 0
    while True:
        rounds += 1
        known = RoundSettings(settings.measure, settings.thresholds, settings.limit, seeds)
        tally, (new, members) = session.run(job, known, cut=Cut.WHOLE if sequential else None)
        if new.shape[0] == 0:
            break
        seeds = stack([seeds, new])
        settings.limit.check(seeds.shape[0], values_per_row(seeds), settings.thresholds.t2)
    clusters = Clusters.of(Moments.of(model, [members]), seeds.shape[0])
    return Found(replace(clusters, seeds=seeds), tally.counts[ZERO_VECTORS], rounds=rounds)
