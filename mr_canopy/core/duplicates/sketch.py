"""Short vectors of whole numbers that stand in for points, the same however the input is split."""

import math
from dataclasses import dataclass, replace

import numpy as np

from mr_canopy.core.lattice import Lattice, Snapped
from mr_canopy.core.measures import Cosine, Euclidean, Measure, Tanimoto
from mr_canopy.core.points import Floats, Points, from_rows, is_sparse, to_dense, to_sparse
from mr_canopy.core.sampling import salts
from mr_canopy.core.screens.projected import MOST_DIMENSIONS, principal_directions

WIDTH = 128
_NARROW = 64  # so few dimensions are kept whole, on the fine lattice
_HASHED_WIDTH = 256
_AXIS_LENGTH = 2048


@dataclass(frozen=True, eq=False)
class Sketcher:
    measure: Measure
    lattice: Lattice
    axes: Snapped | None  # the first principal ones, in whole numbers

    @classmethod
    def fitted(cls, measure: Measure, sample: Points) -> "Sketcher":
        flat, geometry = _flat(measure, sample), _geometry(measure)
        geometry = Euclidean() if _is_hashed(sample) else geometry
        sketcher = cls(measure, Lattice.around(geometry, flat, flat.shape[1] <= _NARROW), None)
        if sketcher.lattice.is_fine:
            return sketcher
        some = flat[: 8 * flat.shape[1] + 1000]
        axes = principal_directions(sketcher.lattice.snapped(some).astype(np.float32))[:, :WIDTH]
        return replace(sketcher, axes=np.rint(axes * _AXIS_LENGTH))

    def __call__(self, points: Points) -> Snapped:
        """As floats."""
        snapped: Snapped = self.lattice.snapped(_flat(self.measure, points)).astype(
            self.lattice.floats
        )
        return snapped if self.axes is None else np.rint(snapped @ self.axes / _AXIS_LENGTH)

    def reach(self, distance: float, model: Points) -> float:
        """Points nearer than `distance` have sketches nearer than this."""
        measure, width = self.measure, model.shape[1]
        if (
            _is_hashed(model)
            or measure.order is None
            or (isinstance(measure, Tanimoto) and distance >= 1)
        ):
            return math.inf
        length = float(_geometry(measure).length(distance * (1 + 1e-6) + measure.noise))
        reach = length * width ** max(0, 1 / 2 - 1 / measure.order) * self.lattice.scale
        reach += math.sqrt(width + 1) + 1  # both were rounded
        if self.axes is None:
            return reach
        return reach * float(np.linalg.norm(self.axes, 2)) / _AXIS_LENGTH + math.sqrt(WIDTH) + 1


def _geometry(measure: Measure) -> Measure:
    """Below 1, no Tanimoto distance is less than the cosine distance."""
    return Cosine() if isinstance(measure, Tanimoto) else measure


def _is_hashed(points: Points) -> bool:
    return points.shape[1] > (_HASHED_WIDTH if is_sparse(points) else MOST_DIMENSIONS)


def _flat(measure: Measure, points: Points) -> Floats:
    """Very many dimensions are added up in a few, with random signs, which keeps most distances."""
    if not _is_hashed(points):
        return to_dense(points)
    embedded = to_sparse(_geometry(measure).embed(points))
    bits = salts(embedded.indices) >> np.uint64(8)
    values = np.where(bits & np.uint64(1), embedded.data, -embedded.data)
    columns = (bits >> np.uint64(1)) % np.uint64(_HASHED_WIDTH)
    return from_rows(values, columns, embedded.indptr, _HASHED_WIDTH).toarray()
