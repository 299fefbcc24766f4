"""`mr-canopy canopy`."""

import logging
from dataclasses import dataclass, replace
from typing import NamedTuple, Unpack

from mr_canopy.core import suggestion
from mr_canopy.core.assignment import Assigner, Overlap, check_outlier_threshold
from mr_canopy.core.clusters import Clusters
from mr_canopy.core.measures import Measure
from mr_canopy.core.seeds import Thresholds
from mr_canopy.driver import assigning, sampling
from mr_canopy.driver.assigning import CLUSTERED_POINTS, ClusteringResult
from mr_canopy.driver.classic import classic_canopies
from mr_canopy.driver.session import Inputs, MeasureOptions, PathLike, Session, started
from mr_canopy.driver.trace import TextSink, write_trace
from mr_canopy.errors import SuspectThresholdError, UsageError
from mr_canopy.jobs.centroid import (
    MAPPER_CANOPIES,
    SPLITS,
    ZERO_VECTORS,
    CanopySettings,
    CentroidJob,
    SequentialJob,
)
from mr_canopy.storage import join

log = logging.getLogger(__name__)
FINAL_CLUSTERS = "clusters-0-final"


@dataclass(frozen=True, kw_only=True)
class CanopyResult(ClusteringResult):
    thresholds: dict[str, float]  # t1 and t2, and t3 and t4 if there was a merge; none with k
    found: int  # canopies before the filter
    mapper_canopies: int | None  # before the merge, if there was one
    splits: int | None
    rounds: int | None  # of the classic algorithm


class _Found(NamedTuple):
    clusters: Clusters
    zero_vectors: int = 0
    mapper_canopies: int | None = None
    splits: int | None = None
    rounds: int | None = None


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

    >>> result = canopy("sample_input/example.jsonl", out, t1=30.2, t2=5.3, measure="manhattan")
    >>> result.clusters.counts.tolist()
    [7, 3]
    """
    sequential, classic = (
        assigning.is_sequential(method),
        _choice("algorithm", algorithm, "mahout", "classic"),
    )
    by_input = _choice("order", order or "hash", "hash", "input")
    overlaps = _choice("membership", membership, "nearest", "all")
    check_outlier_threshold(outlier_threshold)
    _refuse_conflicts(
        k, classic, overlaps, order, trace, t1=t1, t2=t2, t3=t3, t4=t4, cf=cluster_filter
    )
    with started(input, output, options) as session:
        chosen = session.measure(measure)

        def checked(pair: Thresholds) -> CanopySettings:
            return CanopySettings.checked(
                chosen, pair.t1, pair.t2, t3, t4, cluster_filter, max_canopies
            )

        settings = (
            None if t1 is None and t2 is None else checked(_given_pair(session, chosen, t1, t2))
        )
        if sequential and (t3, t4) != (None, None):
            session.notice(
                "T3 and T4 are for the merge, which the sequential method does not have."
            )
        session.list_input()
        with session.open_output(output, overwrite):
            chosen.check_dimensions(session.read().layout.dimensions)
            if k is None:
                settings = settings or checked(_suggested_pair(session, chosen, seed))
                if trace:
                    write_trace(session, settings, sequential, trace)
                found = _find(session, settings, classic, not by_input, sequential)
            else:
                found = _Found(Clusters.at(sampling.pick_centers(session, chosen, k, seed)[0]))

            kept = found.clusters.larger_than(cluster_filter or 0) if settings else found.clusters
            overlap = (
                Overlap(settings.thresholds, found.clusters.seeds)
                if overlaps and settings
                else None
            )
            assigner = Assigner(
                chosen, kept.ids, kept.centers, outlier_threshold * clustering, overlap
            )
            zero_vectors, rejected = found.zero_vectors, 0
            if len(kept) and (k or not (classic or sequential)):
                members, zero_vectors, rejected = assigning.assign(session, assigner, clustering)
                kept = kept.described_by(members)
            elif clustering:
                rejected = assigning.write_points(session, assigner)

            thresholds = _used_thresholds(settings, merges=found.splits is not None)
            manifest = session.manifest(
                chosen, thresholds, algorithm=algorithm.lower(), method=method.lower()
            )
            session.write_clusters(FINAL_CLUSTERS, kept, manifest)
            assigning.notice_unplaced(session, zero_vectors, rejected, len(kept))
            result = CanopyResult(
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
            for doubt in _doubts(result, cluster_filter):
                session.notice(doubt)
        return result


def _find(
    session: Session, settings: CanopySettings, classic: bool, by_hash: bool, sequential: bool
) -> _Found:
    def attempt(settings: CanopySettings) -> _Found:
        if classic:
            clusters, rounds, zero_vectors = classic_canopies(
                session, settings, by_hash, sequential
            )
            return _Found(clusters, zero_vectors, rounds=rounds)
        if sequential:
            tally, clusters = session.run(SequentialJob, settings)
            return _Found(clusters, tally.counts[ZERO_VECTORS])
        tally, merged = session.run(CentroidJob, settings)
        counts, nothing = tally.counts, Clusters.at(session.dataset.layout.no_points())
        return _Found(
            merged or nothing, counts[ZERO_VECTORS], counts[MAPPER_CANOPIES], counts[SPLITS]
        )

    try:
        return attempt(replace(settings, limit=replace(settings.limit, warns_early=True)))
    except SuspectThresholdError as suspicion:
        log.info("%s; checking T2 against a sample of all the input", suspicion)
    sampling.refuse_if_doomed(session, settings)
    return attempt(settings)


def _choice(flag: str, value: str, first: str, second: str) -> bool:
    if value.lower() not in (first, second):
        raise UsageError(f"--{flag} must be {first} or {second}, not {value!r}")
    return value.lower() == second


def _refuse_conflicts(
    k: int | None,
    classic: bool,
    overlaps: bool,
    order: str | None,
    trace: TextSink | None,
    **given: float | None,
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
    pair = suggestion.paired(measure, t1, t2)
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


def _used_thresholds(settings: CanopySettings | None, merges: bool) -> dict[str, float]:
    if settings is None:
        return {}
    merging = {"t3": settings.merge_thresholds.t1, "t4": settings.merge_thresholds.t2}
    return vars(settings.thresholds) | (merging if merges else {})


def _doubts(result: CanopyResult, cluster_filter: int | None) -> list[str]:
    """Signs that the thresholds do not suit the data, each with its cure."""
    if not result.thresholds:
        return []
    doubts, t2, ceiling = [], result.thresholds["t2"], result.measure.ceiling
    before_merge = result.mapper_canopies or result.found
    if t2 > ceiling or (t2 > 1 and ceiling <= 2 and result.found == 1):
        doubts.append(
            f"T2 {t2:g} exceeds what {result.measure} distance can reach (at most {ceiling:.3g}, and 1 "
            "without negative values), so all points share one canopy. Lower T2 to below 1."
        )
    if result.points >= 10 and result.found >= 0.8 * (result.points - result.zero_vectors) > 0:
        doubts.append(
            f"Nearly every point is its own canopy ({result.found:,} of {result.points:,}). "
            "Raise T2; `mr-canopy suggest` proposes one."
        )
    if result.splits and 2 * result.found < before_merge / result.splits:
        doubts.append(
            f"The merge collapsed most canopies, from {before_merge / result.splits:,.0f} a split to "
            f"{result.found:,} in all, since centres lie closer together than seeds. To keep more, "
            "lower --t3 and --t4, or use --algorithm classic."
        )
    if result.found and not len(result.clusters):
        doubts.append(
            f"No canopy has more than {cluster_filter} points, so none is left. Lower -cf."
        )
    return doubts
