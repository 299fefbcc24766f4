"""What sets a cluster apart from all the others: its dimensions, and its members' labels."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from mr_canopy.core.clusters import Clusters
from mr_canopy.core.points import Floats, Ints, distinct, from_rows, is_sparse, squares

_SLIGHT = 0.25  # of a standard deviation
_SLIGHT_SHARE = 0.2
_BY_CHANCE = 3  # standard errors


class Difference(NamedTuple):
    dimension: int
    own: float  # the cluster's mean
    rest: float  # the mean of all the other points


class CommonValue(NamedTuple):
    value: str
    own: float  # the share of the cluster's points that have it
    rest: float  # the share of all the other points


class Contrast:
    """Each cluster beside all the others, worked out from counts, centres and radii."""

    def __init__(self, clusters: Clusters) -> None:
        centers, radii = clusters.centers, clusters.radii
        self._dimensions = np.arange(0 if is_sparse(centers) else centers.shape[1])
        if is_sparse(centers):  # whose width may be far beyond what memory holds
            self._dimensions, columns = distinct(np.concatenate([centers.indices, radii.indices]))
            centers, radii = (
                from_rows(part.data, own, part.indptr, len(self._dimensions))
                for part, own in zip(
                    (centers, radii), np.split(columns, [centers.nnz]), strict=True
                )
            )
        self._centers, self._shares = centers, clusters.counts / max(clusters.counts.sum(), 1)
        self._means = self._shares @ centers
        spreads = self._shares @ (squares(centers) + squares(radii)) - self._means**2
        if not is_sparse(centers):  # the mean comes off first, so large values lose no precision
            spreads = self._shares @ (squares(centers - self._means) + squares(radii))
        self._deviations = np.sqrt(np.maximum(spreads, 0))

    def differences(self, position: int, most: int) -> list[Difference]:
        """The largest, as measured in standard deviations. A lone cluster has none."""
        dimensions, own, rest, deviations = self._beside_others(position)
        gaps = abs(own - rest) / np.where(deviations > 0, deviations, np.inf)
        largest = _largest(gaps, most, _SLIGHT) if self._shares[position] < 1 else []
        return [Difference(int(dimensions[at]), own[at], rest[at]) for at in largest]

    def top_terms(self, position: int, most: int) -> list[int]:
        """The dimensions in which it most outweighs the others."""
        dimensions, own, rest, _ = self._beside_others(position)
        return [int(dimensions[at]) for at in _largest(own - rest, most, 0)]

    def _beside_others(self, position: int) -> tuple[Ints, Floats, Floats, Floats]:
        """Dimensions, with the cluster's value, the others' mean and the deviation of all."""
        row, share = self._centers[position : position + 1], self._shares[position]
        columns, own = (row.indices, row.data) if is_sparse(row) else (slice(None), row[0])
        rest = (self._means[columns] - share * own) / (1 - share) if share < 1 else own * 0
        return self._dimensions[columns], own, rest, self._deviations[columns]


def common_value(own: Counter[str], everywhere: Counter[str]) -> CommonValue | None:
    """The value of a column that is most over-represented in a cluster, unless that may be chance.

    The counts are of the cluster's points, and of all the points.
    """
    size, total = own.total(), everywhere.total()
    if size in (0, total):
        return None
    shares = (
        CommonValue(value, count / size, (everywhere[value] - count) / (total - size))
        for value, count in own.items()
    )
    best = max(shares, key=lambda found: found.own - found.rest)
    overall = everywhere[best.value] / total
    error = math.sqrt(overall * (1 - overall) * (1 / size + 1 / (total - size)))
    is_clear = own[best.value] > 2 and best.own - best.rest > max(_SLIGHT_SHARE, _BY_CHANCE * error)
    return best if is_clear else None


def _largest(values: Floats, most: int, floor: float) -> list[int]:
    order = np.argsort(-values, kind="stable")[:most]
    return [int(at) for at in order[values[order] > floor]]
