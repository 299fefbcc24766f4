"""`mr-canopy canopy`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Unpack

from mr_canopy.core import suggestion
from mr_canopy.core.assignment import Assigner, Overlap, check_outlier_threshold
from mr_canopy.core.canopy import CanopySettings
from mr_canopy.core.clusters import Clusters
from mr_canopy.core.measures import Measure
from mr_canopy.core.points import Points
from mr_canopy.core.thresholds import Thresholds
from mr_canopy.driver import assignment, sampling
from mr_canopy.driver.assignment import ClusteringResult
from mr_canopy.driver.canopy_advice import advice
from mr_canopy.driver.canopy_methods import Found, Method
from mr_canopy.driver.options import Inputs, MeasureOptions, PathLike, TextSink, command, one_of
from mr_canopy.driver.scaling import scaled_measure
from mr_canopy.driver.session import Input, Session, started
from mr_canopy.driver.trace import traced_points, write_trace
from mr_canopy.errors import UsageError
from mr_canopy.formats.results.manifest import Manifest
from mr_canopy.results.parts import CLUSTERED_POINTS
from mr_canopy.storage import join

FINAL_CLUSTERS = "clusters-0-final"


@dataclass(frozen=True, kw_only=True)
class CanopyResult(ClusteringResult):
    thresholds: dict[str, float]  # t1 and t2, with t3 and t4 after a merge; none for centres
    found: int  # canopies before the filter
    mapper_canopies: int | None  # before the merge, if there was one
    splits: int | None
    rounds: int | None  # of the classic algorithm


@command
def canopy(
    input: Inputs,
    output: PathLike,
    *,
    t1: float | None = None,
    t2: float | None = None,
    t3: float | None = None,
    t4: float | None = None,
    measure: str | Measure | None = None,
    cluster_filter: int | None = None,
    clustering: bool = False,
    overwrite: bool = False,
    method: str = "mapreduce",
    outlier_threshold: float = 0,
    k: int | None = None,
    algorithm: str = "mahout",
    order: str | None = None,
    membership: str = "nearest",
    max_canopies: int | None = None,
    seed: int = 0,
    trace: TextSink | None = None,
    **options: Unpack[MeasureOptions],
) -> CanopyResult:
    """Find canopies, and with `clustering` assign each point to the nearest.

    A point joins every canopy whose seed is nearer than `t1`, and seeds a new one unless some seed
    is nearer than `t2`, which therefore sets their number. One threshold gives the other, and with
    neither a sample shows how many clusters there are. `k` asks for exactly that many instead. The
    other arguments are the flags of the command; `trace` is a stream to explain each step to.
    """
    way = Method(
        assignment.is_sequential(method),
        is_classic=one_of("--algorithm", algorithm, "mahout", "classic") == "classic",
        by_input=one_of("--order", order or "hash", "hash", "input") == "input",
    )
    overlaps = one_of("--membership", membership, "nearest", "all") == "all"
    check_outlier_threshold(outlier_threshold)
    given = {"t1": t1, "t2": t2, "t3": t3, "t4": t4, "cf": cluster_filter}
    _refuse_conflicts(k, way.is_classic, overlaps, order, trace, given)
    with started(input, output, options) as session:
        chosen, rest = session.measure(measure), (t3, t4, cluster_filter, max_canopies)
        if t1 is not None or t2 is not None:  # a mistake here should not wait for the input
            CanopySettings.checked(chosen, Thresholds.paired(chosen, t1, t2), *rest)
        if not clustering and (overlaps or outlier_threshold):
            session.notice("--membership and --outlierThreshold have no effect without -cl.")
        if way.is_sequential and (t3, t4) != (None, None):
            session.notice("T3 and T4 are for the merge, which the sequential method lacks.")
        listing, names = session.list_input(), assignment.part_names(FINAL_CLUSTERS, clustering)
        with session.replacing(output, names, overwrite) as result:
            data = session.read(listing)
            is_set = any(given[name] is not None for name in ("t1", "t2", "t3", "t4"))
            chosen = scaled_measure(data, chosen, options.get("scale"), bool(measure), is_set)
            pair = _given_pair(session, chosen, t1, t2)
            settings = pair and CanopySettings.checked(chosen, pair, *rest)
            if k is not None:
                found = _at(sampling.pick_centers(data, chosen, k, seed)[0])
            elif settings:
                found = _found(data, settings, way, trace)
            else:
                is_free = not (way.is_classic or overlaps or trace or is_set or cluster_filter)
                settings, found = _unguided(data, chosen, rest, way, trace, seed, is_free)
            kept = (
                found.clusters.larger_than(settings.cluster_filter) if settings else found.clusters
            )
            overlap = (
                Overlap(settings.thresholds, found.clusters.seeds)
                if settings and overlaps
                else None
            )
            threshold = outlier_threshold if clustering else 0
            assigner = Assigner(chosen, kept.ids, kept.centers, threshold, overlap)
            kept, zero_vectors, rejected = _last_pass(data, found, kept, assigner, clustering)
            thresholds = settings.thresholds_by_name(found.merged_with) if settings else {}
            how = {"algorithm": algorithm.lower(), "method": method.lower()}
            manifest = Manifest.of(chosen, kept, data.layout, thresholds, **how)
            result.write_clusters(FINAL_CLUSTERS, kept, manifest)
    return CanopyResult(
        measure=chosen,
        clusters=kept,
        clusters_folder=join(str(output), FINAL_CLUSTERS),
        points_folder=join(str(output), CLUSTERED_POINTS) if clustering else None,
        zero_vectors=zero_vectors,
        rejected=rejected,
        thresholds=thresholds,
        found=len(found.clusters),
        mapper_canopies=found.mapper_canopies,
        splits=found.splits,
        rounds=found.rounds,
        **data.outcome(output),
    )


def _found(data: Input, settings: CanopySettings, way: Method, trace: TextSink | None) -> Found:
    traced = traced_points(data.dataset) if trace else {}
    found = way.find(data, settings)
    if trace:
        write_trace(traced, settings, found.merged_with, trace)
    data.notice(*advice(settings, found, data.points))
    return found


def _last_pass(
    data: Input, found: Found, kept: Clusters, assigner: Assigner, writes: bool
) -> tuple[Clusters, int, int]:
    """The clusters with their final counts, and how many points are zero vectors and outliers."""
    census = assignment.write_points(data, assigner) if writes else None
    zero_vectors, rejected = found.zero_vectors, census.rejected if census else 0
    if len(kept) and not found.is_counted:
        census = census or assignment.count_members(data, assigner)
        kept, zero_vectors = kept.described_by(census.moments), census.zero_vectors
    assignment.notice_unplaced(data, zero_vectors, rejected, len(kept))
    return kept, zero_vectors, rejected


def _refuse_conflicts(
    k: int | None,
    classic: bool,
    overlaps: bool,
    order: str | None,
    trace: TextSink | None,
    given: Mapping[str, float | None],
) -> None:
    flags = [f"-{name}" for name, value in given.items() if value is not None]
    if k is not None:
        sampling.check_k(k)
        others = {"--algorithm classic": classic, "--membership all": overlaps, "--trace": trace}
        flags += [flag for flag, value in others.items() if value]
        if flags:
            raise UsageError(
                f"-k picks the canopies itself, so it cannot go with {flags[0]}; drop one of them"
            )
    if classic and (merging := [flag for flag in flags if flag in ("-t3", "-t4")]):
        raise UsageError(f"the classic algorithm has no merge for {merging[0]} to steer; drop it")
    if classic and trace:
        raise UsageError("--trace follows Mahout's algorithm; drop --algorithm classic")
    if not classic and order and order.lower() == "hash":
        raise UsageError(
            "--order hash needs --algorithm classic; Mahout's takes points in input order"
        )


def _given_pair(
    session: Session, measure: Measure, t1: float | None, t2: float | None
) -> Thresholds | None:
    if t1 is None and t2 is None:
        return None
    pair = Thresholds.paired(measure, t1, t2)
    if t1 is None or t2 is None:
        session.notice(
            f"T1 {pair.t1:g} is derived from T2."
            if t1 is None
            else f"T2 {pair.t2:g} is derived from T1."
        )
    return pair


def _unguided(
    data: Input,
    measure: Measure,
    rest: tuple[Any, ...],
    way: Method,
    trace: TextSink | None,
    seed: int,
    is_free: bool,
) -> tuple[CanopySettings | None, Found]:
    """The clusters that a sample shows: by thresholds if those find them, and else by centres.

    Unless it `is_free`, the user has asked for something that only thresholds give.
    """
    plan = suggestion.suggest(measure, sampling.draw(data, measure, seed), seed=seed)
    count = plan.counted if is_free else None
    if plan.thresholds_suffice or not count:
        settings = CanopySettings.checked(measure, Thresholds(plan.t1, plan.t2), *rest)
        found = _found(data, settings, way, trace)
        if not count or len(found.clusters) == count.clusters:
            why = plan.reason if plan.thresholds_suffice else "they come nearest to its clusters"
            data.notice(f"Chose T1 {plan.t1:g} and T2 {plan.t2:g} from a sample: {why}.")
            return settings, found
    data.notice(f"Chose {count.clusters:,} clusters from a sample: {plan.reason}.")
    return None, _at(count.centers)


def _at(centers: Points) -> Found:
    return Found(Clusters.at(centers), is_counted=False)
