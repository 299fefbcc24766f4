"""`mr-canopy canopy`."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np

from mr_canopy.core import continuation, suggestion
from mr_canopy.core.assignment import Assigner, Overlap, check_outlier_threshold
from mr_canopy.core.canopy import CanopySettings
from mr_canopy.core.clusters import Clusters
from mr_canopy.core.measures import Measure
from mr_canopy.core.points import Points
from mr_canopy.core.thresholds import Thresholds
from mr_canopy.driver import assignment, sampling
from mr_canopy.driver.assignment import ClusteringResult
from mr_canopy.driver.canopy_advice import advice
from mr_canopy.driver.canopy_methods import Found
from mr_canopy.driver.canopy_request import Request
from mr_canopy.driver.options import Inputs, MeasureOptions, PathLike, TextSink, command
from mr_canopy.driver.rough_kmeans import RoughKMeans, TooFarApartError
from mr_canopy.driver.scaling import scaled_measure, stored_measure_kept
from mr_canopy.driver.session import Input, Session, started
from mr_canopy.driver.table import Delivery
from mr_canopy.driver.trace import traced_points, write_trace
from mr_canopy.errors import TooManyCanopiesError, UsageError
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
    measure: str | Measure | None = None,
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
        _notice_idle_flags(session, request, delivery, outlier_threshold)
        listing = session.list_input()
        with session.replacing([FINAL_CLUSTERS, *delivery.names], overwrite) as result:
            data, scale = session.read(listing, known), options.get("scale")
            if old:
                chosen, old = (
                    stored_measure_kept(data, chosen, scale),
                    assignment.fitted_to(data, old),
                )
            else:
                chosen = scaled_measure(data, chosen, scale, bool(measure), request.has_thresholds)
            settings, found = _canopies(data, chosen, request, old)
            kept = _kept(data, request, settings, found, old)
            assigner = _assigner(chosen, request, settings, found, kept, old)
            if delivery.part:
                assigner = replace(assigner, outlier_threshold=outlier_threshold)
            census = assignment.last_pass(data, assigner, delivery)
            if len(kept) and (old or not found.is_counted):
                kept = kept.described_by(census.moments)
            thresholds = settings.thresholds_by_name(found.merged_with) if settings else {}
            how = request.choices()
            if request.rule == "nearest":
                del how["membership"]
            manifest = Manifest.of(chosen, kept, data.layout, thresholds, **how)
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


def _notice_idle_flags(
    session: Session, request: Request, delivery: Delivery, outlier_threshold: float
) -> None:
    if not delivery.part and (request.rule == "all" or outlier_threshold):
        session.notice("--membership all and --outlierThreshold have no effect without -cl.")
    if request.way.is_sequential and (request.t3, request.t4) != (None, None):
        session.notice("T3 and T4 are for the merge, which the sequential method lacks.")


def _canopies(
    data: Input, measure: Measure, request: Request, old: Clusters | None
) -> tuple[CanopySettings | None, Found]:
    """The new ones. There are no settings if centres were picked in place of a pass."""
    if request.k is not None:
        return None, _at(_picked(data, measure, request.k, request.seed), request)
    if old and not request.has_pair:
        request = replace(request, t2=continuation.reach_of(measure, old))
        if request.t2 is None:
            raise UsageError("the old clusters have neither thresholds nor radii; pass -t2")
        data.notice(f"The old clusters have no thresholds; T2 {request.t2:g} spans the widest.")
    if not request.has_pair:
        return _unguided(data, measure, request)
    settings = request.settings(measure)
    if request.t1 is None:
        data.notice(f"T1 {settings.thresholds.t1:g} is derived from T2.")
    if request.t2 is None:
        data.notice(f"T2 {settings.thresholds.t2:g} is derived from T1.")
    if old:
        settings = replace(settings, known=continuation.anchors(old, request.rule == "seed"))
    return settings, _found(data, settings, request)


def _picked(data: Input, measure: Measure, k: int, seed: int) -> Points:
    sample = sampling.draw_for(data, measure, k, seed)
    with suppress(TooFarApartError):
        if rough := RoughKMeans.suiting(data, measure, sample, k, seed):
            [step] = rough.iterations(1)
            return step.clusters.centers
    return sampling.pick_centers(data, measure, sample, k, seed)[0]


def _found(data: Input, settings: CanopySettings, request: Request) -> Found:
    traced = traced_points(data.dataset) if request.trace else {}
    found = request.way.find(data, settings)
    if request.trace:
        write_trace(traced, settings, found.merged_with, request.trace)
    data.notice(*advice(settings, found, data.points))
    return found


def _unguided(
    data: Input, measure: Measure, request: Request
) -> tuple[CanopySettings | None, Found]:
    """The clusters that a sample shows: by thresholds if those find them, and else by centres."""
    sample = sampling.draw(data, measure, request.seed)
    plan = suggestion.suggest(measure, sample, seed=request.seed)
    count = None if request.needs_thresholds else plan.counted
    if plan.thresholds_suffice or not count:
        settings = request.settings(measure, Thresholds(plan.t1, plan.t2))
        found = _found(data, settings, request)
        if not count or len(found.clusters) == count.clusters:
            why = plan.reason if plan.thresholds_suffice else "they come nearest to its clusters"
            data.notice(f"Chose T1 {plan.t1:g} and T2 {plan.t2:g} from a sample: {why}.")
            return settings, found
    data.notice(f"Chose {count.clusters:,} clusters from a sample: {plan.reason}.")
    return None, _at(count.centers, request)


def _at(centers: Points, request: Request) -> Found:
    if request.max_canopies is not None and centers.shape[0] > request.max_canopies:
        raise TooManyCanopiesError(
            f"{centers.shape[0]:,} clusters are more than `max_canopies`; raise it, or lower -k"
        )
    return Found(Clusters.at(centers), is_counted=False)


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
