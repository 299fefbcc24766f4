"""What fitting a density model gathers from the points, and the model that follows from it."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from mr_canopy.core.assignment import NO_CLUSTER, Assigner
from mr_canopy.core.cell_moments import cell_batches
from mr_canopy.core.density import (
    NO_VALUES_DEVIATION,
    ClusterKey,
    DensityModel,
    Nominal,
)
from mr_canopy.core.missing import is_missing
from mr_canopy.core.moments import Batch, Moments
from mr_canopy.core.points import (
    Floats,
    Ints,
    Points,
    slices,
    stored_values,
    to_dense,
)
from mr_canopy.errors import UsageError

MAX_PARAMETERS = 5_000_000
_MOST_CLUSTERS = 200_000
_ONE_COLUMN = np.empty((0, 1))


class Evidence:
    """Sums by cluster. The key None holds the points of no cluster."""

    def __init__(self, dimensions: int) -> None:
        self.dimensions = dimensions
        self.weights: dict[ClusterKey | None, float] = {}  # the clusters are numbered in this order
        self.cells = Moments(_ONE_COLUMN)  # a group for each cluster and attribute
        self.nominal: dict[str, Counter[tuple[ClusterKey | None, str]]] = {}

    @classmethod
    def of(
        cls,
        points: Points,
        weights: Floats,
        keys: Sequence[ClusterKey | None],
        clusters: Ints,
        nominal: Mapping[str, Sequence[str]],
    ) -> "Evidence":
        """The evidence of one block. Point `i` is in the cluster `keys[clusters[i]]`."""
        found = cls(points.shape[1])
        totals = np.bincount(clusters, weights, len(keys))
        found.weights = dict(zip(keys, totals.tolist(), strict=True))
        check_size(len(keys), found.dimensions)
        rows = np.flatnonzero(weights > 0)
        for batch in cell_batches(points, rows, clusters[rows], weights):
            found.cells.absorb(batch)
        for name, cells in nominal.items():
            counts = found.nominal[name] = Counter()
            by_point = zip(clusters.tolist(), cells, weights.tolist(), strict=True)
            for cluster, cell, weight in by_point:
                counts[keys[cluster], cell] += weight
        return found

    def absorb(self, other: "Evidence") -> None:
        for key, weight in other.weights.items():
            self.weights[key] = self.weights.get(key, 0) + weight
        for name, counts in other.nominal.items():
            self.nominal.setdefault(name, Counter()).update(counts)
        check_size(len(self.weights), self.dimensions)
        self.cells.absorb(other._renumbered(self._numbers(list(other.weights))))

    def numeric(self, keys: Sequence[ClusterKey]) -> tuple[Floats, Floats, Floats]:
        """Weight, mean and deviation, each as cluster by attribute."""
        numbers, groups = self._numbers(keys), (len(self.weights) + 1) * self.dimensions
        columns = (
            self.cells.counts(groups),
            self.cells.means(groups),
            self.cells.deviations(groups),
        )
        weights, means, deviations = (
            to_dense(c).reshape(len(self.weights) + 1, self.dimensions)[numbers] for c in columns
        )
        return weights, means, deviations

    def model(
        self,
        keys: Sequence[ClusterKey],
        declared: Mapping[str, Sequence[str] | None],
        min_deviation: float,
    ) -> DensityModel:
        priors = 1 + np.array([self.weights.get(key, 0) for key in keys], dtype=float)
        weights, means, deviations = self.numeric(keys)
        overall = self._overall_deviations()
        fallback = np.where(overall > min_deviation, overall, min_deviation)
        deviations = np.where(deviations > min_deviation, deviations, fallback)
        deviations[weights == 0] = NO_VALUES_DEVIATION
        nominal = {name: self._counts(name, keys, values) for name, values in declared.items()}
        return DensityModel(keys, priors / priors.sum(), means, deviations, nominal)

    def _counts(
        self, name: str, keys: Sequence[ClusterKey], declared: Sequence[str] | None
    ) -> Nominal:
        seen = self.nominal.get(name, Counter())
        values = declared or sorted({value for _, value in seen if not is_missing(value)})
        check_size(len(keys), len(values))
        rows, columns = ({item: at for at, item in enumerate(items)} for items in (keys, values))
        counts = np.ones((len(keys), len(values)))
        for (key, value), weight in seen.items():
            if key in rows and value in columns:
                counts[rows[key], columns[value]] += weight
        return Nominal(values, counts)

    def _overall_deviations(self) -> Floats:
        """The sample deviation of each attribute over all rows; 0 where that is undefined."""
        batch, pooled = self.cells.as_batch(), Moments(_ONE_COLUMN)
        clusters = batch.groups // max(self.dimensions, 1)
        for part in np.split(np.arange(len(clusters)), np.flatnonzero(np.diff(clusters)) + 1):
            sums = batch.sums.at(part)
            pooled.absorb(Batch(sums.keys % max(self.dimensions, 1), sums.weight[:, 0], sums))
        weights = pooled.counts(self.dimensions)
        correction = np.divide(weights, weights - 1, out=np.zeros_like(weights), where=weights > 1)
        return pooled.deviations(self.dimensions)[:, 0] * np.sqrt(correction)

    def _numbers(self, keys: Sequence[ClusterKey | None]) -> Ints:
        """The number of each key, or the first unused one for a key with no points."""
        known = {key: number for number, key in enumerate(self.weights)}
        return np.array([known.get(key, len(known)) for key in keys], dtype=np.int64)

    def _renumbered(self, numbers: Ints) -> Batch:
        batch = self.cells.as_batch()
        clusters, attributes = np.divmod(batch.groups, max(self.dimensions, 1))
        return batch._replace(groups=numbers[clusters] * self.dimensions + attributes)


def check_size(clusters: int, parameters_each: int) -> None:
    if clusters > _MOST_CLUSTERS:
        raise UsageError(
            f"{clusters:,} clusters are past the limit of a density model, {_MOST_CLUSTERS:,}; "
            "use fewer clusters"
        )
    if clusters * parameters_each > MAX_PARAMETERS:
        raise UsageError(
            f"{clusters:,} clusters of {parameters_each:,} attributes or values each are past "
            f"the limit of a density model, {MAX_PARAMETERS:,} in all; "
            "use fewer clusters or columns"
        )


def nearest_skipping_missing(assigner: Assigner, points: Points) -> Ints:
    """The position of each point's nearest centre, measured over the values that it has."""
    if not np.isnan(stored_values(points)).any():
        return assigner.nearest(points).positions
    points, centers, measure = to_dense(points), to_dense(assigner.centers), assigner.measure
    missing = np.isnan(points)
    is_whole = ~missing.any(axis=1)
    positions = np.empty(len(points), dtype=np.int64)
    positions[is_whole] = assigner.nearest(points[is_whole]).positions
    gapped = np.flatnonzero(~is_whole)
    for part in slices(len(gapped), (1 << 16) // centers.size):
        rows = gapped[part]
        pairs = np.broadcast_arrays(points[rows, None], centers)
        own, theirs = (
            np.where(missing[rows, None], 0, side).reshape(-1, centers.shape[1]) for side in pairs
        )
        usable = measure.measurable(own) & measure.measurable(theirs)
        distances = np.full(len(own), np.inf)
        distances[usable] = measure.between(own[usable], theirs[usable])
        table = distances.reshape(len(rows), -1)
        positions[rows] = np.where(np.isinf(table).all(axis=1), NO_CLUSTER, table.argmin(axis=1))
    return positions
