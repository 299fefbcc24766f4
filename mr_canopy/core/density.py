"""The density model of Weka's MakeDensityBasedClusterer, except that missing values are skipped.

Each cluster has a prior, a normal distribution for each numeric attribute, and counts for each
nominal one. Attributes are independent within a cluster.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mr_canopy.core.missing import is_missing
from mr_canopy.core.points import (
    Floats,
    Points,
    is_sparse,
    slices,
    squares,
    stored_values,
    take,
    to_dense,
)

NO_VALUES_DEVIATION = float(np.finfo(float).max)

ClusterKey = int | float | str


class Nominal(NamedTuple):
    values: Sequence[str]
    counts: Floats  # cluster by value, each starting from 1


class Scores(NamedTuple):
    per_cluster: Floats  # the log density in each cluster, without its prior
    log_density: Floats
    distribution: Floats


@dataclass(frozen=True, eq=False)
class DensityModel:
    clusters: Sequence[ClusterKey]  # ascending
    priors: Floats
    means: Floats
    deviations: Floats
    nominal: Mapping[str, Nominal]

    def score(self, points: Points, labels: Mapping[str, Sequence[str]]) -> Scores:
        per_cluster = self._numeric_part(points)
        for name, (codes, table) in self._log_probabilities.items():
            missing, unseen = len(codes), len(codes) + 1
            rows = {
                cell: codes.get(cell, missing if is_missing(cell) else unseen)
                for cell in set(labels[name])
            }
            per_cluster += table[list(map(rows.__getitem__, labels[name]))]
        joint = per_cluster + np.log(self.priors)
        highest = joint.max(axis=1, keepdims=True)
        joint -= highest
        # exp is slow where it underflows, and such terms are 0 to every digit that is kept.
        shares = np.exp(joint, out=np.zeros_like(joint), where=joint > -700)
        totals = shares.sum(axis=1, keepdims=True)
        shares /= totals
        return Scores(per_cluster, (highest + np.log(totals))[:, 0], shares)

    def _numeric_part(self, points: Points) -> Floats:
        """Σ((x - mean) / deviation)² expands into matrix products, which are redone directly
        wherever their terms cancel too far."""
        has_gaps = bool(np.isnan(stored_values(points)).any())
        points = to_dense(points) if has_gaps else points
        terms = self._terms_about_zero if is_sparse(points) else self._terms_about_middle
        shifted: Any = points if is_sparse(points) else points - terms.origin
        if has_gaps:
            present = (~np.isnan(shifted)).astype(float)
            shifted = np.nan_to_num(shifted)
            constant, scale = present @ terms.constant, present @ self._log_scales.T
        else:
            constant, scale = terms.constant.sum(axis=0), self._log_scales.sum(axis=1)
        positive = squares(shifted) @ terms.square
        positive += constant
        total = shifted @ terms.linear
        total += positive
        rows, clusters = np.nonzero(positive > 1e4 * (total + 1))
        for part in slices(len(rows), (1 << 18) // max(1, points.shape[1])):
            gaps = to_dense(take(points, rows[part])) - self.means[clusters[part]]
            total[rows[part], clusters[part]] = np.nansum(
                (gaps / self.deviations[clusters[part]]) ** 2, axis=1
            )
        total *= -0.5
        total -= scale
        return total

    @cached_property
    def _log_scales(self) -> Floats:
        return np.log(self.deviations) + np.log(2 * np.pi) / 2

    @cached_property
    def _terms_about_zero(self) -> "_Terms":
        return self._terms(np.zeros(self.means.shape[1]))

    @cached_property
    def _terms_about_middle(self) -> "_Terms":
        return self._terms(np.median(self.means, axis=0))

    def _terms(self, origin: Floats) -> "_Terms":
        precision, offsets = (1 / self.deviations) ** 2, self.means - origin
        parts = (precision, -2 * precision * offsets, precision * offsets**2)
        return _Terms(origin, *(np.ascontiguousarray(part.T) for part in parts))

    @cached_property
    def _log_probabilities(self) -> dict[str, tuple[dict[str, int], Floats]]:
        """For each attribute, the row of each value in a table. The last two rows are for a
        missing value, which adds nothing, and a new one, which counts as never seen."""
        tables = {}
        for name, (values, counts) in self.nominal.items():
            totals = np.maximum(counts.sum(axis=1), 1)
            codes = {value: at for at, value in enumerate(values)}
            tables[name] = (
                codes,
                np.log(np.vstack([counts.T, totals, np.ones_like(totals)]) / totals),
            )
        return tables


class _Terms(NamedTuple):
    origin: Floats
    square: Floats  # each is attribute by cluster
    linear: Floats
    constant: Floats
