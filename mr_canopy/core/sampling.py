"""Points in the order of a hash of their values, which no reordering of the input can change."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mr_canopy.core.points import (
    Floats,
    Ints,
    Points,
    gathered,
    is_sparse,
    row_sizes,
    slices,
    take,
    totals_by,
)

Hashes = NDArray[np.uint64]
SAMPLE_ROWS = 20_000
SAMPLE_VALUES = 4_000_000  # 32 MB of numbers
_LAST = 2**64 - 1


def hashes(points: Points, seed: int = 0, is_quick: bool = False) -> Hashes:
    """A 64-bit hash of each point. Zeros add nothing, so dense and sparse spellings agree.

    Stored results of the classic algorithm depend on these values: they must never change.
    The quick kind is a third of the work. Two points share one with odds of under 1 in 2³².
    """
    if is_sparse(points):
        running = np.zeros(points.nnz + 1, dtype=np.uint64)
        np.cumsum(_entry_hashes(points.data, salts(points.indices), is_quick), out=running[1:])
        totals = np.diff(running[points.indptr])
    else:
        totals, factors = np.empty(points.shape[0], np.uint64), salts(np.arange(points.shape[1]))
        for part in slices(len(totals), (1 << 15) // points.shape[1]):
            totals[part] = np.einsum("ij->i", _entry_hashes(points[part], factors, is_quick))
    return _mix(totals + _mix(np.array([(seed + 1) % 2**64], dtype=np.uint64)))


def salts(dimensions: NDArray[Any]) -> Hashes:
    """An odd number for each dimension, which looks random."""
    return _mix(dimensions.astype(np.uint64) + np.uint64(1)) | np.uint64(1)


def _entry_hashes(values: Floats, factors: Hashes, is_quick: bool) -> Hashes:
    bits = (values + 0.0).view(np.uint64)  # adding 0 turns -0 into 0
    bits ^= bits >> np.uint64(32)
    bits *= factors
    return bits if is_quick else _mix(bits)


def _mix(bits: Hashes) -> Hashes:
    """The finaliser of SplitMix64, in place. It maps 0 to 0."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    return bits


@dataclass(frozen=True, eq=False)
class Sample:
    """Every distinct point whose hash is `horizon` or less, in hash order, with its multiplicity.

    That is both a uniform sample of the distinct points and a complete prefix of the hash order.
    """

    keys: Hashes
    points: Points
    counts: Floats
    horizon: int = _LAST

    @property
    def is_complete(self) -> bool:
        return self.horizon == _LAST

    @property
    def share(self) -> float:
        """About what share of all distinct points this is."""
        return (self.horizon + 1) / 2**64

    def __len__(self) -> int:
        return len(self.keys)


class Sampler:
    """Keeps the first points in hash order: at most `rows`, and about `values` numbers in all."""

    def __init__(
        self,
        model: Points,
        rows: int = SAMPLE_ROWS,
        values: int = SAMPLE_VALUES,
        seed: int = 0,
        is_quick: bool = False,
    ) -> None:
        self.rows, self.values, self._seed, self._is_quick = rows, values, seed, is_quick
        self._parts = [Sample(np.empty(0, dtype=np.uint64), model[:0], np.empty(0))]
        self._model, self._horizon = model[:0], _LAST

    def of(self, drawn: Iterable[Sample]) -> Sample:
        for sample in drawn:
            self.absorb(sample)
        return self._pruned()

    def draw(self, points: Points) -> Sample:
        """The points that may belong, to pass to `of`. Safe in threads."""
        keys, horizon = hashes(points, self._seed, self._is_quick), self._horizon
        rows = np.flatnonzero(keys <= np.uint64(horizon))
        return Sample(keys[rows], take(points, rows), np.ones(len(rows)), horizon)

    def is_whole(self, sample: Sample) -> bool:
        """Whether the sample is all that this sampler keeps. Smaller ones may have cut it short."""
        return sample.is_complete or len(sample) >= self._room(row_sizes(sample.points))

    def absorb(self, sample: Sample) -> None:
        self._parts.append(sample)
        self._horizon = min(self._horizon, sample.horizon)
        rows, values = sum(map(len, self._parts)), sum(part.points.size for part in self._parts)
        if rows > 1.5 * self.rows or values > 1.5 * self.values:
            self._pruned()

    def _pruned(self) -> Sample:
        parts, self._parts = self._parts, []
        keys = np.concatenate([part.keys for part in parts])
        sizes = np.concatenate([row_sizes(part.points) for part in parts])
        unique, first, place = np.unique(keys, return_index=True, return_inverse=True)
        counts = totals_by(place, np.concatenate([part.counts for part in parts]))
        size = int(np.searchsorted(unique, np.uint64(self._horizon), side="right"))
        room = self._room(sizes[first[:size]])
        if size > room:
            size, self._horizon = room, int(unique[room - 1])
        points = gathered([part.points for part in parts], first[:size])
        self._parts = [Sample(unique[:size], points, counts[:size], self._horizon)]
        return self._parts[0]

    def _room(self, sizes: Ints) -> int:
        """How many rows of these sizes fit.

        The row that reaches the limit is kept, so that no later row could take its place.
        """
        if not is_sparse(self._model):
            return min(self.rows, max(1, self.values // max(self._model.shape[1], 1)))
        return min(self.rows, int(np.searchsorted(np.cumsum(sizes), self.values)) + 1)
