"""Short vectors of whole numbers that stand in for points, the same however the input is split."""

import math
from dataclasses import dataclass

import numpy as np

from mr_canopy.core.lattice import Lattice, Snapped
from mr_canopy.core.measures import Cosine, Euclidean, Measure, Tanimoto
from mr_canopy.core.points import Floats, Points, from_rows, is_sparse, to_dense, to_sparse
from mr_canopy.core.projection import principal_directions
from mr_canopy.core.sampling import salts
from mr_canopy.core.screens.projected import MOST_DIMENSIONS

WIDTH = 128
_NARROW = 64  # points with no more dimensions than this keep them all, on the fine lattice
_HASHED_WIDTH = 256
_AXIS_LENGTH = 2048


@dataclass(frozen=True, eq=False)
class Sketcher:
    """Rounds points to a lattice and, if they are wide, projects them onto `WIDTH` axes."""

    measure: Measure
    lattice: Lattice
    axes: Snapped | None  # the first principal ones, as whole numbers of length `_AXIS_LENGTH`

    @classmethod
    def fitted(cls, measure: Measure, sample: Points) -> "Sketcher":
        flat = _flat(measure, sample)
        geometry = Euclidean() if _is_hashed(sample) else _geometry(measure)
        lattice = Lattice.around(geometry, flat, is_fine=flat.shape[1] <= _NARROW)
        if lattice.is_fine:
            return cls(measure, lattice, None)
        some = lattice.snapped(flat[: 8 * flat.shape[1] + 1000]).astype(np.float32)
        return cls(measure, lattice, np.rint(principal_directions(some)[:, :WIDTH] * _AXIS_LENGTH))

    def __call__(self, points: Points) -> Snapped:
        """The sketches, as floats."""
        lattice = self.lattice
        snapped: Snapped = lattice.snapped(_flat(self.measure, points)).astype(lattice.floats)
        return snapped if self.axes is None else np.rint(snapped @ self.axes / _AXIS_LENGTH)

    def reach(self, distance: float, model: Points) -> float:
        """Points nearer than `distance` have sketches nearer than this, which may be infinite."""
        measure, width = self.measure, model.shape[1]
        is_beyond_cosine = isinstance(measure, Tanimoto) and distance >= 1
        if measure.order is None or _is_hashed(model) or is_beyond_cosine:
            return math.inf
        length = float(_geometry(measure).length(distance * (1 + 1e-6) + measure.noise))
        reach = length * width ** max(0, 1 / 2 - 1 / measure.order) * self.lattice.scale
        if reach > 2 * self.lattice.radius:  # it rules nothing out, and might overflow a float32
            return math.inf
        reach += math.sqrt(width + 1) + 1  # for rounding both points to the lattice
        if self.axes is None:
            return reach
        return reach * float(np.linalg.norm(self.axes, 2)) / _AXIS_LENGTH + math.sqrt(WIDTH) + 1


def _geometry(measure: Measure) -> Measure:
    """The measure whose lengths the sketches follow.

    A Tanimoto distance below 1 is never less than the cosine distance, so that can stand in for it.
    """
    return Cosine() if isinstance(measure, Tanimoto) else measure


def _is_hashed(points: Points) -> bool:
    return points.shape[1] > (_HASHED_WIDTH if is_sparse(points) else MOST_DIMENSIONS)


def _flat(measure: Measure, points: Points) -> Floats:
    """The points as a dense array.

    Very many dimensions are added up into a few, with random signs. That keeps most distances
    roughly as they are, but it promises nothing.
    """
    if not _is_hashed(points):
        return to_dense(points)
    embedded = to_sparse(_geometry(measure).embed(points))
    bits = salts(embedded.indices) >> np.uint64(8)
    values = np.where(bits & np.uint64(1), embedded.data, -embedded.data)
    columns = (bits >> np.uint64(1)) % np.uint64(_HASHED_WIDTH)
    return from_rows(values, columns, embedded.indptr, _HASHED_WIDTH).toarray()
