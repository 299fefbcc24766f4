"""`mr-canopy canopy`."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Unpack

from mr_canopy.core import suggestion
from mr_canopy.core.assignment import Assigner, Overlap, check_outlier_threshold
from mr_canopy.core.clusters import Clusters
from mr_canopy.core.measures import Measure
from mr_canopy.core.thresholds import Thresholds
from mr_canopy.driver import assigning, finding, sampling
from mr_canopy.driver.assigning import ClusteringResult
from mr_canopy.driver.canopy_advice import advice
from mr_canopy.driver.finding import Found
from mr_canopy.driver.options import Inputs, MeasureOptions, PathLike, TextSink, command, one_of
from mr_canopy.driver.session import Session, started
from mr_canopy.driver.trace import traced_points, write_trace
from mr_canopy.errors import UsageError
from mr_canopy.jobs.centroid import CanopySettings
from mr_canopy.results.parts import CLUSTERED_POINTS
from mr_canopy.storage import join

FINAL_CLUSTERS = "clusters-0-final"


@dataclass(frozen=True, kw_only=True)
class CanopyResult(ClusteringResult):
    thresholds: dict[str, float]  # t1 and t2, and t3 and t4 if there was a merge; none with k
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
    is nearer than `t2`, which therefore sets their number. Thresholds that are not given come from
    a sample, or from each other. `k` asks for exactly that many canopies instead. The other
    arguments are the flags of the command; `trace` is a stream to explain each step to.
    """
    sequential = assigning.is_sequential(method)
    classic = one_of("--algorithm", algorithm, "mahout", "classic") == "classic"
    by_input = one_of("--order", order or "hash", "hash", "input") == "input"
    overlaps = one_of("--membership", membership, "nearest", "all") == "all"
    check_outlier_threshold(outlier_threshold)
    given = {"t1": t1, "t2": t2, "t3": t3, "t4": t4, "cf": cluster_filter}
    _refuse_conflicts(k, classic, overlaps, order, trace, given)
    way: finding.Method = finding.sequentially if sequential else finding.by_mapreduce
    if classic:
        way = partial(finding.in_rounds, by_input=by_input, sequential=sequential)

    with started(input, output, options) as session:
        chosen = session.measure(measure)

        def checked(pair: Thresholds) -> CanopySettings:
            return CanopySettings.checked(chosen, pair, t3, t4, cluster_filter, max_canopies)

        has_thresholds = (t1, t2) != (None, None)
        settings = checked(_given_pair(session, chosen, t1, t2)) if has_thresholds else None
        if not clustering and (overlaps or outlier_threshold):
            session.notice("--membership and --outlierThreshold have no effect without -cl.")
        if sequential and (t3, t4) != (None, None):
            session.notice("T3 and T4 are for the merge, which the sequential method lacks.")
        session.list_input()
        with session.open_output(
            output, overwrite, assigning.part_names(FINAL_CLUSTERS, clustering)
        ):
            chosen.check_dimensions(session.read().layout.dimensions)
            if k is None:
                settings = settings or checked(_suggested_pair(session, chosen, seed))
                if trace:
                    parts = traced_points(session)
                found = finding.find(session, settings, way)
                if trace:
                    write_trace(parts, settings, found.merged_with, trace)
                kept = found.clusters.larger_than(settings.cluster_filter)
                for line in advice(settings, found, session.outcome()["points"]):
                    session.notice(line)
            else:
                kept = Clusters.at(sampling.pick_centers(session, chosen, k, seed)[0])
                found = Found(kept)

            overlap = None
            if overlaps and settings:
                overlap = Overlap(settings.thresholds, found.clusters.seeds)
            assigner = Assigner(
                chosen, kept.ids, kept.centers, outlier_threshold * clustering, overlap
            )
            kept, zero_vectors, rejected = _last_pass(
                session,
                found,
                kept,
                assigner,
                clustering,
                counts=k is not None or way is finding.by_mapreduce,
            )
            thresholds = settings.as_stored(found.merged_with) if settings else {}
            manifest = session.manifest(
                chosen, thresholds, algorithm=algorithm.lower(), method=method.lower()
            )
            session.write_clusters(FINAL_CLUSTERS, kept, manifest)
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
            **session.outcome(output),
        )


def _last_pass(
    session: Session, found: Found, kept: Clusters, assigner: Assigner, writes: bool, counts: bool
) -> tuple[Clusters, int, int]:
    """The clusters, and how many points are zero vectors and outliers.

    With `counts`, each cluster's `n` and radius become those of the points nearest to it.
    """
    zero_vectors, rejected = found.zero_vectors, 0
    if counts and len(kept):
        members, zero_vectors, rejected, _ = assigning.assign(session, assigner, writes)
        kept = kept.described_by(members)
    elif writes:
        rejected = assigning.write_points(session, assigner)
    assigning.notice_unplaced(session, zero_vectors, rejected, len(kept))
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
        flags += (
            ["--algorithm classic"] * classic
            + ["--membership all"] * overlaps
            + ["--trace"] * bool(trace)
        )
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
) -> Thresholds:
    pair = Thresholds.paired(measure, t1, t2)
    if t1 is None or t2 is None:
        session.notice(
            f"T1 {pair.t1:g} is derived from T2."
            if t1 is None
            else f"T2 {pair.t2:g} is derived from T1."
        )
    return pair


def _suggested_pair(session: Session, measure: Measure, seed: int) -> Thresholds:
    found = suggestion.suggest(measure, sampling.draw(session, measure, seed))
    session.notice(f"Chose T1 {found.t1:g} and T2 {found.t2:g} from a sample: {found.reason}.")
    return Thresholds(found.t1, found.t2)
