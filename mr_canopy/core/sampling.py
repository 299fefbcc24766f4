"""Points in the order of a hash of their values, which no reordering of the input can change."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mr_canopy.core.points import (
    Floats,
    Points,
    is_sparse,
    slices,
    stack,
    take,
    totals_by,
    values_per_row,
)

Hashes = NDArray[np.uint64]
SAMPLE_ROWS = 20_000
SAMPLE_VALUES = 4_000_000  # 32 MB of numbers
_LAST = 2**64 - 1


def hashes(points: Points, seed: int = 0) -> Hashes:
    """A 64-bit hash of each point. Zeros add nothing, so dense and sparse spellings agree.

    Stored results of the classic algorithm depend on these values: they must never change.
    """
    if is_sparse(points):
        running = np.zeros(points.nnz + 1, dtype=np.uint64)
        np.cumsum(_entry_hashes(points.data, points.indices), out=running[1:])
        totals = np.diff(running[points.indptr])
    else:
        totals, columns = np.empty(points.shape[0], dtype=np.uint64), np.arange(points.shape[1])
        for part in slices(len(totals), (1 << 15) // points.shape[1]):
            totals[part] = np.einsum("ij->i", _entry_hashes(points[part], columns))
    return _mix(totals + _mix(np.array([(seed + 1) % 2**64], dtype=np.uint64)))


def _entry_hashes(values: Floats, dimensions: NDArray[Any]) -> Hashes:
    salts = _mix(dimensions.astype(np.uint64) + np.uint64(1)) | np.uint64(1)
    bits = (values + 0.0).view(np.uint64)  # adding 0 turns -0 into 0
    bits ^= bits >> np.uint64(32)
    bits *= salts
    return _mix(bits)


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
        self, model: Points, rows: int = SAMPLE_ROWS, values: int = SAMPLE_VALUES, seed: int = 0
    ) -> None:
        self.rows, self.values, self._seed = rows, values, seed
        self._parts = [Sample(np.empty(0, dtype=np.uint64), model[:0], np.empty(0))]
        self._horizon = _LAST

    def of(self, drawn: Iterable[Sample]) -> Sample:
        for sample in drawn:
            self.absorb(sample)
        return self._pruned()

    def draw(self, points: Points) -> Sample:
        """The points that may belong, to pass to `of`. Safe in threads."""
        keys, horizon = hashes(points, self._seed), self._horizon
        rows = np.flatnonzero(keys <= np.uint64(horizon))
        return Sample(keys[rows], take(points, rows), np.ones(len(rows)), horizon)

    def is_whole(self, sample: Sample) -> bool:
        """Whether this is all that one sampler would have kept, and not cut short by a smaller."""
        order = np.arange(len(sample))
        return sample.is_complete or len(sample) >= self._room(sample.points, order)

    def absorb(self, sample: Sample) -> None:
        self._parts.append(sample)
        self._horizon = min(self._horizon, sample.horizon)
        rows, values = sum(map(len, self._parts)), sum(part.points.size for part in self._parts)
        if rows > 1.5 * self.rows or values > 1.5 * self.values:
            self._pruned()

    def _pruned(self) -> Sample:
        keys = np.concatenate([part.keys for part in self._parts])
        points = stack([part.points for part in self._parts])
        unique, first, place = np.unique(keys, return_index=True, return_inverse=True)
        counts = totals_by(place, np.concatenate([part.counts for part in self._parts]))
        size = int(np.searchsorted(unique, np.uint64(self._horizon), side="right"))
        room = self._room(points, first[:size])
        if size > room:
            size, self._horizon = room, int(unique[room - 1])
        whole = Sample(unique[:size], take(points, first[:size]), counts[:size], self._horizon)
        self._parts = [whole]
        return whole

    def _room(self, points: Points, order: NDArray[Any]) -> int:
        """The row that reaches the limit is kept, so that no later row could take its place."""
        if not is_sparse(points):
            return min(self.rows, max(1, self.values // values_per_row(points)))
        running = np.cumsum(np.diff(points.indptr)[order])
        return min(self.rows, int(np.searchsorted(running, self.values)) + 1)
