"""The partial sums from which means and deviations follow."""

from typing import NamedTuple

import numpy as np

from mr_canopy.core.points import (
    Floats,
    Ints,
    slices,
)

CACHED_VALUES = 1 << 14


class Sums(NamedTuple):
    """For each key: Σw, Σw(x - origin) and Σw(x - origin)². Weights are a column."""

    keys: Ints
    weight: Floats
    origin: Floats
    first: Floats
    second: Floats

    @classmethod
    def zeros(cls, count: int, width: int) -> "Sums":
        origin, first, second = (np.zeros((count, width)) for _ in range(3))
        return cls(np.arange(count), np.zeros((count, 1)), origin, first, second)

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self)

    def at(self, places: Ints) -> "Sums":
        return Sums._make(column.take(places, axis=0) for column in self)

    def part(self, places: slice) -> "Sums":
        return Sums._make(column[places] for column in self)

    def add_at(self, places: Ints, other: "Sums") -> None:
        """Add each row of `other` to the row at its place. No place may occur twice."""
        for part in slices(len(places), CACHED_VALUES // self.first.shape[1]):
            some, rows = other.part(part), places[part]
            addends = some.weight, *some.about(self.origin.take(rows, axis=0))
            for total, addend in zip((self.weight, self.first, self.second), addends, strict=True):
                total[rows] = total.take(rows, axis=0) + addend

    def about(self, origin: Floats) -> tuple[Floats, Floats]:
        """The first and second sums, had they been taken about another origin."""
        shift = self.origin - origin
        first = shift * self.weight
        first += self.first
        shift *= first + self.first
        shift += self.second
        return first, shift

    def mean(self, weight: Floats) -> Floats:
        """The mean, counting as zeros whatever `weight` has beyond what was summed."""
        is_origin = (self.first == 0) & (self.weight == weight)
        total = self.origin * self.weight + self.first
        return np.where(is_origin, self.origin, _ratio(total, weight))

    def deviation(self, weight: Floats) -> Floats:
        """The population deviation, with the same zeros counted as in `mean`."""
        offset = _ratio(self.first, self.weight)
        scatter = np.maximum(self.second - self.first * offset, 0)
        zeros = np.maximum(weight - self.weight, 0)
        if zeros.any():
            scatter += (self.origin + offset) ** 2 * _ratio(self.weight * zeros, weight)
        return np.sqrt(_ratio(scatter, weight))


class Entries(NamedTuple):
    """Stored values of sparse points. Few in one block share a key, so they are summed later."""

    keys: Ints
    values: Floats
    weights: Floats | None


class Batch(NamedTuple):
    """What some points add to their groups. Making one touches no shared state.

    The keys of its sums are groups if the points are dense, else group * width + dimension.
    """

    groups: Ints
    counts: Floats
    sums: Sums
    entries: Entries | None = None

    @classmethod
    def of(cls, sums: Sums) -> "Batch":
        """The batch of some sums whose keys are groups."""
        return cls(sums.keys, sums.weight[:, 0], sums)


def _ratio(values: Floats, weights: Floats) -> Floats:
    return values / np.where(weights > 0, weights, 1)
