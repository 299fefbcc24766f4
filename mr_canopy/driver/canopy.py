"""`mr-canopy canopy`."""

import math
from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np

from mr_canopy.core import continuation
from mr_canopy.core.assignment import Assigner, Overlap, check_outlier_threshold
from mr_canopy.core.canopy import CanopySettings
from mr_canopy.core.clusters import Clusters
from mr_canopy.core.measures import Measure
from mr_canopy.driver import assignment
from mr_canopy.driver.assignment import ClusteringResult
from mr_canopy.driver.canopy_choice import new_canopies
from mr_canopy.driver.canopy_methods import Found
from mr_canopy.driver.canopy_request import Request
from mr_canopy.driver.options import (
    Inputs,
    MeasureChoice,
    MeasureOptions,
    PathLike,
    TextSink,
    command,
)
from mr_canopy.driver.scaling import scaled_measure, stored_measure_kept
from mr_canopy.driver.session import Input, Session, started
from mr_canopy.driver.table import Delivery
from mr_canopy.formats.results.manifest import Manifest
from mr_canopy.passes.seed_names import NameSeeds
from mr_canopy.results.parts import CLUSTERED_POINTS

FINAL_CLUSTERS = "clusters-0-final"


@dataclass(frozen=True, kw_only=True)
class CanopyResult(ClusteringResult):
    thresholds: dict[str, float]  # t1 and t2, with t3 and t4 after a merge; none for centres
    old: int  # clusters kept from an earlier run
    found: int  # new canopies, before the filter
    mapper_canopies: int | None  # before the merge, if there was one
    splits: int | None
    rounds: int | None  # of the classic algorithm


@command
def canopy(
    input: Inputs,
    output: PathLike | None = None,
    *,
    t1: float | None = None,
    t2: float | None = None,
    t3: float | None = None,
    t4: float | None = None,
    measure: MeasureChoice | None = None,
    cluster_filter: int | None = None,
    clustering: bool = False,
    table: str | None = None,
    with_vectors: bool = False,
    overwrite: bool = False,
    method: str | None = None,
    outlier_threshold: float = 0,
    k: int | None = None,
    clusters: PathLike | None = None,
    algorithm: str | None = None,
    order: str | None = None,
    membership: str | None = None,
    max_canopies: int | None = None,
    seed: int = 0,
    trace: TextSink | None = None,
    **options: Unpack[MeasureOptions],
) -> CanopyResult:
    """Find canopies, and with `clustering` or `table` assign each point to the nearest.

    A point joins every canopy whose seed is nearer than `t1`, and seeds a new one unless some seed
    is nearer than `t2`, which therefore sets their number. One threshold gives the other, and with
    neither a sample shows how many clusters there are. `k` asks for exactly that many instead.
    Earlier `clusters` keep their ids and centres, and only what they do not cover gets canopies.
    The other arguments are the flags of the command; `trace` is a stream to explain each step to.
    """
    request = Request(
        t1=t1, t2=t2, t3=t3, t4=t4, cluster_filter=cluster_filter, max_canopies=max_canopies, k=k,
        algorithm=algorithm, method=method, order=order, membership=membership, seed=seed,
        trace=trace,
    )  # fmt: skip
    check_outlier_threshold(outlier_threshold)
    delivery = Delivery.chosen(
        CLUSTERED_POINTS if clustering else None, table, with_vectors, output
    )
    with started(input, output, options) as session:
        old, known = session.store.clusters(clusters) if clusters else (None, None)
        request = request.after(known) if known else request
        request.check()
        chosen = assignment.measure_of_clusters(session, measure, known)
        if request.has_pair:  # a mistake here should not wait for the input
            request.settings(chosen)
        _notice_idle_flags(session, request, delivery)
        outlier_threshold = assignment.threshold_in_effect(session, outlier_threshold, delivery)
        listing = session.list_input()
        with session.replacing([FINAL_CLUSTERS, *delivery.names], overwrite) as result:
            data, scale = session.read(listing, known), options.get("scale")
            if old:
                chosen = stored_measure_kept(data, chosen, scale)
                old = assignment.fitted_to(data, old)
            else:
                chosen = scaled_measure(data, chosen, scale, bool(measure), request.has_thresholds)
            settings, found = new_canopies(data, chosen, request, old)
            kept = _kept(data, request, settings, found, old)
            assigner = _assigner(chosen, request, settings, found, kept, old)
            assigner = replace(assigner, outlier_threshold=outlier_threshold)
            census = assignment.last_pass(data, assigner, delivery)
            if len(kept) and (old or request.rule == "seed" or not found.is_counted):
                kept = kept.described_by(census.moments)
            thresholds = settings.thresholds_by_name(found.merged_with) if settings else {}
            how = request.choices()
            if request.rule == "nearest":
                del how["membership"]
            manifest = Manifest.of(chosen, kept, data.layout, thresholds, terms=data.terms, **how)
            result.write_clusters(FINAL_CLUSTERS, kept, manifest)
        return CanopyResult(
            clusters=kept,
            clusters_folder=session.place(FINAL_CLUSTERS),
            thresholds=thresholds,
            old=len(old or ()),
            found=len(found.clusters),
            mapper_canopies=found.mapper_canopies,
            splits=found.splits,
            rounds=found.rounds,
            **assignment.outcome(data, census, delivery),
        )


def _notice_idle_flags(session: Session, request: Request, delivery: Delivery) -> None:
    if request.rule == "all" and not delivery.part:
        session.notice("--membership all has no effect without --table or -cl.")
    if request.way.is_sequential and (request.t3, request.t4) != (None, None):
        session.notice("T3 and T4 have no effect, since the sequential method has no merge.")


def _kept(
    data: Input,
    request: Request,
    settings: CanopySettings | None,
    found: Found,
    old: Clusters | None,
) -> Clusters:
    kept = found.clusters.larger_than(settings.cluster_filter) if settings else found.clusters
    if request.rule == "seed" and kept.seeds is not None:
        names = np.full(0, None)
        if len(kept):
            tally, rows, _ = data.run(naming := NameSeeds(kept.seeds))
            names = naming.names(rows, tally)
        kept = replace(kept, seed_names=names)
    return continuation.continued(old, kept) if old else kept


def _assigner(
    measure: Measure,
    request: Request,
    settings: CanopySettings | None,
    found: Found,
    kept: Clusters,
    old: Clusters | None,
) -> Assigner:
    if settings and request.rule == "seed" and kept.seeds is not None:
        below_t2 = math.nextafter(settings.thresholds.t2, 0)  # the filter may have taken its seed
        return Assigner(measure, kept.ids, kept.seeds, max_distance=below_t2)
    overlap = None
    if settings and request.rule == "all":
        is_classic = request.way.is_classic and not old
        overlap = Overlap(settings.thresholds, found.clusters.seeds if is_classic else None)
    return Assigner(measure, kept.ids, kept.centers, overlap=overlap)
