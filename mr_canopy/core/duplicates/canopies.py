"""Overlapping canopies for finding close pairs.

A row is at home in the nearest canopy. It is a guest in any other whose border with its home is
within a margin. A pair is compared if either row is in the other's home. With a margin of half the
distance that holds for every close pair, and with less it holds for most.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mr_canopy.core.duplicates.sketch import Sketcher
from mr_canopy.core.lattice import Snapped, half_norms
from mr_canopy.core.points import (
    Floats,
    Ints,
    slices,
    squared_norms,
)
from mr_canopy.core.screens.screen import CACHED_TILE

# Recall is measured for pairs of these lengths, as shares of the longest that is still close.
LENGTH_SHARES = np.array([0.25, 0.5, 0.75, 1])


class SketchScreen(NamedTuple):
    """Close rows have sketches whose first `width` values are nearer than `reach`."""

    width: int
    reach: float


@dataclass(frozen=True, eq=False)
class Blocking:
    sketcher: Sketcher
    canopies: Snapped
    margin: float
    screen: SketchScreen | None  # None if the rows themselves are compared
    recalls: Floats | None = None  # for each of `LENGTH_SHARES`; None if no pair is missed
    copies: float = 1  # how many canopies a row is in, on average

    def memberships(self, sketches: Snapped) -> tuple[Ints, Ints, Ints]:
        """The row and the canopy of each membership, and each row's home."""
        places, homes = [np.empty(0, np.int64)], np.empty(len(sketches), np.int64)
        for part in slices(len(sketches), CACHED_TILE // 2 // len(self.canopies)):
            homes[part], gaps = self._gaps(sketches[part])
            found = np.flatnonzero(gaps <= self._allowed.take(homes[part], axis=0))
            places.append(found + part.start * len(self.canopies))
        return *np.divmod(np.concatenate(places), len(self.canopies)), homes

    def recall(self, length_shares: Floats) -> float | None:
        """An estimate from the lengths of the pairs that were found, or None if it is exact.

        A pair that had odds p of being found stands for 1 / p pairs in all.
        """
        if self.recalls is None:
            return None
        shares = length_shares if len(length_shares) else LENGTH_SHARES[1:]
        odds = np.interp(shares, [0, *LENGTH_SHARES], [1, *self.recalls])
        return float(1 / np.mean(1 / np.maximum(odds, 0.01)))

    def margins_for(self, first: Snapped, second: Snapped) -> Floats:
        """The least margin at which each of these pairs is compared."""
        own, gaps = self._gaps(first)
        theirs, their_gaps = self._gaps(second)
        rows = np.arange(len(first))
        return np.minimum(gaps[rows, theirs], their_gaps[rows, own]) / self._apart[own, theirs]

    def _gaps(self, sketches: Snapped) -> tuple[Ints, Snapped]:
        """Each row's home, and its distance to the border of that with each other canopy.

        The distances come multiplied by `_apart`, which keeps them whole numbers.
        """
        tile = half_norms(self.canopies) - sketches @ self.canopies.T
        homes = tile.argmin(axis=1)
        tile -= tile[np.arange(len(tile)), homes, None]
        return homes, tile

    @cached_property
    def _apart(self) -> Floats:
        """The distance between each two canopies' centres."""
        canopies = self.canopies.astype(float)
        norms = squared_norms(canopies)
        return np.sqrt(np.maximum(norms[:, None] + norms - 2 * canopies @ canopies.T, 1))

    @cached_property
    def _allowed(self) -> Snapped:
        """The margin in the units of `_gaps`, with 2 more for the rounding of `half_norms`."""
        return np.floor(self.margin * self._apart + 2).astype(self.canopies.dtype)
