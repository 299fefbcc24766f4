"""`mr-canopy density`."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from mr_canopy.core.assignment import Assigner
from mr_canopy.core.clusters import Clusters
from mr_canopy.core.density import ClusterKey, DensityModel
from mr_canopy.core.density_fit import Evidence, check_size
from mr_canopy.core.kmeans import settled_within, stepped
from mr_canopy.core.measures import Measure
from mr_canopy.core.points import to_dense
from mr_canopy.driver import sampling
from mr_canopy.driver.assignment import measure_of_clusters
from mr_canopy.driver.kmeans_iterations import MOST_ITERATIONS, all_converged
from mr_canopy.driver.options import Inputs, MeasureChoice, MeasureOptions, PathLike, command
from mr_canopy.driver.rows import RowsResult
from mr_canopy.driver.scaling import scaled_measure, stored_measure_kept
from mr_canopy.driver.session import Input, Session, started
from mr_canopy.driver.table import Delivery
from mr_canopy.errors import DataError, UsageError
from mr_canopy.formats.results.density_model import MODEL_NAME, StoredModel
from mr_canopy.formats.results.manifest import Manifest, reading_settings
from mr_canopy.inputs.listing import Listing
from mr_canopy.passes.density import GatherEvidence, ScorePoints, ScoreRows, ScoreSummary, Unlikely
from mr_canopy.results.parts import SCORED_POINTS

_READING: dict[str, Any] = dict.fromkeys(
    ("models_missing", "allows_categories", "uses_weights"), True
)


@dataclass(frozen=True, kw_only=True)
class DensityResult(RowsResult):
    model: DensityModel
    measure: Measure | None  # by which points found their cluster, if they had to
    log_likelihood: float  # the mean log density of the points
    least_likely: list[Unlikely]


@command
def density(
    input: Inputs,
    output: PathLike | None = None,
    *,
    clusters: PathLike | None = None,
    cluster_column: str | None = None,
    k: int | None = None,
    model: PathLike | None = None,
    measure: MeasureChoice | None = None,
    min_std_dev: float = 1e-6,
    per_cluster: bool = False,
    table: str | None = None,
    with_vectors: bool = False,
    overwrite: bool = False,
    seed: int = 0,
    **options: Unpack[MeasureOptions],
) -> DensityResult:
    """Fit a density model to a clustering, and score each point by it.

    The clustering is a folder of `clusters`, a `cluster_column` of the input, or k-means with `k`.
    Given a `model` from an earlier run instead, it only scores.
    """
    if sum(source is not None for source in (clusters, cluster_column, k, model)) != 1:
        raise UsageError("density needs exactly one of -c, --cluster-column, -k and --model")
    if not 1e-50 <= min_std_dev < 1e100:
        raise UsageError(f"--min-std-dev must be from 1e-50 to 1e100, not {min_std_dev:g}")
    if k is not None:
        sampling.check_k(k)
    delivery = Delivery.chosen(SCORED_POINTS, table, with_vectors, output)
    with started(input, output, options) as session:
        stored = session.store.density_model(model) if model else None
        wrapped = session.store.clusters(clusters) if clusters else None
        known = wrapped.manifest if wrapped else None
        chosen = measure_of_clusters(session, measure, known) if wrapped or k else None
        if chosen is None and (measure or options.get("scale")):
            session.notice("-dm and --scale have no effect without -c or -k.")
        listing = session.list_input()
        with session.replacing([MODEL_NAME, *delivery.names], overwrite) as result:
            if stored:
                data = _read_for(session, listing, stored)
            else:
                data = session.read(listing, known, cluster_column=cluster_column, **_READING)
                if chosen is None:
                    keys, evidence = _by_column(data)
                elif wrapped:
                    chosen = stored_measure_kept(data, chosen, options.get("scale"))
                    keys, evidence = _by_nearest(data, chosen, wrapped.clusters)
                else:
                    chosen = scaled_measure(data, chosen, options.get("scale"), bool(measure))
                    keys, evidence = _by_kmeans(data, chosen, k or 1, seed)
                stored = _fitted(data, keys, evidence, min_std_dev)
            scores = _scores(data, stored.model, per_cluster, delivery)
            log_likelihood = scores.total / scores.points
            (result.local / MODEL_NAME).write_bytes(stored.encode(log_likelihood, result.sources))
    return DensityResult(
        model=stored.model, measure=chosen, log_likelihood=log_likelihood,
        least_likely=scores.least_likely, **delivery.outcome(data),
    )  # fmt: skip


def _scores(
    data: Input, model: DensityModel, per_cluster: bool, delivery: Delivery
) -> ScoreSummary:
    if delivery.format is None:
        return data.run(ScorePoints(model, per_cluster), SCORED_POINTS).summary
    plan = delivery.plan(data, ScoreRows.kinds(model, per_cluster))
    return delivery.write_table(data, partial(ScoreRows, model, per_cluster), plan, "density")[0]


def _by_column(data: Input) -> tuple[list[ClusterKey], Evidence]:
    layout = data.layout
    name = layout.cluster_column
    if name is None or name not in layout.label_columns:
        raise UsageError(
            f"the input has no column {name!r} to give the clusters; it is {layout.describe()}"
        )
    evidence = data.run(GatherEvidence(layout, name)).summary
    keys = sorted(
        (key for key in evidence.weights if key is not None),
        key=lambda key: (isinstance(key, str), key),
    )
    if not keys:
        raise DataError(f"the column {name!r} gives no point a cluster")
    return keys, evidence


def _by_nearest(
    data: Input, measure: Measure, clusters: Clusters, title: str = GatherEvidence.title
) -> tuple[list[ClusterKey], Evidence]:
    assigner = Assigner(measure, clusters.ids, clusters.centers)
    assigner.check_dimensions(data.layout.dimensions)
    check_size(*clusters.centers.shape)
    assigner = assigner.for_points_like(data.layout.no_points())
    return clusters.ids.tolist(), data.run(GatherEvidence(data.layout, assigner, title)).summary


def _by_kmeans(
    data: Input, measure: Measure, k: int, seed: int
) -> tuple[list[ClusterKey], Evidence]:
    """The fit is also a step of k-means, and one that skips missing values."""
    dimensions = data.layout.dimensions
    if dimensions == 0:
        raise UsageError("-k needs a numeric column to measure distances by")
    if measure.is_on_earth:
        raise UsageError("for places, run `kmeans -k` first, and give its clusters with -c")
    check_size(k, dimensions)
    sample = sampling.draw_for(data, measure, k, seed)
    centers, mean_cost = sampling.pick_centers(data, measure, sample, k, seed)
    current, delta = Clusters.at(to_dense(centers)), settled_within(measure, mean_cost)
    for number in range(1, MOST_ITERATIONS + 1):
        keys, evidence = _by_nearest(data, measure, current, f"K-means, iteration {number}")
        weights, means, _ = evidence.numeric(keys)
        moved = np.where(weights > 0, means, to_dense(current.centers))
        members = replace(current, counts=np.count_nonzero(weights, axis=1), centers=moved)
        current = stepped(measure, current, members, delta)
        if all_converged(current):
            break
    return keys, evidence


def _fitted(
    data: Input, keys: list[ClusterKey], evidence: Evidence, min_std_dev: float
) -> StoredModel:
    if weight := evidence.weights.get(None):
        data.notice(
            f"{weight:,.6g} point(s) are in no cluster. "
            "They are scored, but shape no cluster of the model."
        )
    layout = data.layout
    settings = {"minStdDev": min_std_dev, **reading_settings(layout)}
    model = evidence.model(keys, layout.nominal, min_std_dev)
    return StoredModel(model, layout.attributes, settings, data.terms)


def _read_for(session: Session, listing: Listing, stored: StoredModel) -> Input:
    """Read the input as the model's own was read."""
    model = stored.model
    dimensions = model.means.shape[1]
    manifest = Manifest(None, dimensions, stored.columns, {}, stored.settings, stored.terms)
    data = session.read(listing, manifest, nominal_columns=tuple(model.nominal), **_READING)
    layout = data.layout
    if layout.dimensions != dimensions or not set(model.nominal) <= set(layout.label_columns):
        nominal = f" and the nominal {', '.join(model.nominal)}" if model.nominal else ""
        raise UsageError(
            f"the model needs {dimensions:,} numeric attributes{nominal}, "
            f"but the input is {layout.describe()}"
        )
    return data
