"""Overlapping canopies for finding close pairs, and how a sample chooses them.

A row is at home in the nearest canopy. It is a guest in any other whose border with its home is
within a margin. A pair is compared if either row is in the other's home. With a margin of half the
distance that holds for every close pair, and with less it holds for most.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mr_canopy.core import coarse
from mr_canopy.core.duplicates.sketch import WIDTH, Sketcher
from mr_canopy.core.lattice import Snapped
from mr_canopy.core.measures import Measure
from mr_canopy.core.points import (
    Floats,
    Ints,
    Points,
    is_sparse,
    slices,
    squared_norms,
    values_per_row,
)
from mr_canopy.core.sampling import Sample
from mr_canopy.core.screens.screen import CACHED_TILE
from mr_canopy.core.search import Search

_SHARES = np.array([0.25, 0.5, 0.75, 1])  # of the distance's length, at which recall is measured
_PROBES = 1_200
_SPARE = 0.75  # of the pairs that may be missed, the share to plan for
_SAMPLED_PER_CANOPY, _MOST_CANOPIES = 5, 2_048
_FEWEST_CANOPIES = 4  # so that much work is shared among reducers
_SCREEN_WIDTHS = (32, 48, 64, 96, 128)
_MOST_LEFT = 12  # pairs for each row, to compare in all of the sketch
# Rough nanoseconds, by which plans are compared.
_ROW, _VALUE, _PRODUCT = 300, 10, 1 / 35
_QUICK = 2e9  # so much is spent to be exact


@dataclass(frozen=True, eq=False)
class Blocking:
    sketcher: Sketcher
    canopies: Snapped
    margin: float
    recalls: Floats | None = None  # None if no pair is missed
    copies: float = 1  # of each row, on average
    screen: tuple[int, float] | None = (
        None  # close pairs are this near in so many of a sketch's values
    )

    def memberships(self, sketches: Snapped) -> tuple[Ints, Ints, Ints]:
        """Rows with their canopies, and each row's home."""
        places, homes = [np.empty(0, np.int64)], np.empty(len(sketches), np.int64)
        for part in slices(len(sketches), CACHED_TILE // 2 // len(self.canopies)):
            homes[part], gaps = self._gaps(sketches[part])
            found = np.flatnonzero(gaps <= self._allowed.take(homes[part], axis=0))
            places.append(found + part.start * len(self.canopies))
        return *np.divmod(np.concatenate(places), len(self.canopies)), homes

    def recall(self, length_shares: Floats) -> float | None:
        """Given the lengths of the pairs found, each of which stands for some that were not."""
        if self.recalls is None:
            return None
        odds = np.interp(
            length_shares if len(length_shares) else _SHARES[1:], [0, *_SHARES], [1, *self.recalls]
        )
        return float(1 / np.mean(1 / np.maximum(odds, 0.01)))

    def margins_for(self, first: Snapped, second: Snapped) -> Floats:
        """The least margin at which each of these pairs is compared."""
        (own, gaps), (theirs, their_gaps), rows = (
            self._gaps(first),
            self._gaps(second),
            np.arange(len(first)),
        )
        return np.minimum(gaps[rows, theirs], their_gaps[rows, own]) / self._apart[own, theirs]

    def _gaps(self, sketches: Snapped) -> tuple[Ints, Snapped]:
        """Homes; and the distance to each border, times that between its two centres."""
        tile = np.subtract(np.ceil(squared_norms(self.canopies) / 2), sketches @ self.canopies.T)
        homes = tile.argmin(axis=1)
        tile -= tile[np.arange(len(tile)), homes, None]
        return homes, tile

    @cached_property
    def _apart(self) -> Floats:
        canopies = self.canopies.astype(float)
        norms = squared_norms(canopies)
        return np.sqrt(np.maximum(norms[:, None] + norms - 2 * canopies @ canopies.T, 1))

    @cached_property
    def _allowed(self) -> Snapped:
        return np.floor(self.margin * self._apart + 2).astype(self.canopies.dtype)


class _Option(NamedTuple):
    cost: float
    blocking: Blocking


def chosen(
    measure: Measure,
    sample: Sample,
    rows: int,
    within: float,
    recall: float,
    is_wary: bool,
    threads: int,
) -> Blocking:
    """The quickest that would meet `recall`.

    It takes the pairs to be of all lengths from half the distance up or, if it `is_wary`, all to be
    barely close.
    """
    sketcher = Sketcher.fitted(measure, sample.points)
    sketches, reach = sketcher(sample.points), sketcher.reach(within, sample.points)
    distinct = min(rows, len(sample) / sample.share)
    screen = (
        _screen(sketches, reach, distinct, sample.points) if sketcher.axes is not None else None
    )
    width = WIDTH // 2 if screen else values_per_row(sample.points)  # as it is sent
    pair_cost = (
        5 + width / 10 if is_sparse(sample.points) else 0.7 + (screen or [width])[0] * _PRODUCT
    )

    def option(blocking: Blocking) -> _Option:
        some, count = sketches[: _held_out(sketches)], len(blocking.canopies)
        _, canopies, homes = blocking.memberships(some)
        met = (
            np.bincount(homes, minlength=count)
            @ np.bincount(canopies, minlength=count)
            / len(some) ** 2
        )
        copies = len(canopies) / len(some)
        each = copies * (_ROW + _VALUE * width) + count * (1 + some.shape[1] * _PRODUCT)
        return _Option(
            distinct * (each + distinct * met * pair_cost), replace(blocking, copies=copies)
        )

    count = int(min(math.sqrt(distinct), len(sample) / _SAMPLED_PER_CANOPY, _MOST_CANOPIES))
    others = sketches[min(_held_out(sketches), len(sketches) - 1) :]
    exact, rough, trials = list[_Option](), list[_Option](), None
    while True:
        blocking = Blocking(
            sketcher,
            coarse.canopies_of(others, max(count, 1), evenly=sketcher.axes is not None),
            reach / 2,
            screen=screen,
        )
        exact.append(latest := option(blocking))
        if recall < 1 and count > 1 and distinct**2 * pair_cost > _QUICK:
            trials = trials or _trial_pairs(measure, sample.points, sketches, within, threads)
            rough.append(latest := option(_meeting(recall, is_wary, blocking, *trials)))
        fewest = 1 if distinct**2 * pair_cost < _QUICK else _FEWEST_CANOPIES
        if count // 4 < fewest or latest.blocking.copies < 3:
            break
        count //= 4
    best_exact, best = (
        min(options, key=lambda option: option.cost) for options in (exact, exact + rough)
    )
    return (best_exact if best_exact.cost < 1.5 * best.cost + _QUICK else best).blocking


def _held_out(sketches: Snapped) -> int:
    """How many of the first are kept for trials. Those that shaped the canopies fit too well."""
    return min(_PROBES, len(sketches) // 3 + 1)


def _trial_pairs(
    measure: Measure, points: Points, sketches: Snapped, within: float, threads: int
) -> tuple[Snapped, Snapped]:
    """Sketches, and steps from them that are as long as the distance.

    A sample holds too few true pairs, so each step is along the line to a nearest neighbour.
    """
    count = _held_out(sketches)
    others, distances = Search(measure, points[count : 4 * count]).nearest(points[:count], threads)
    rows = np.flatnonzero(distances > 2 * measure.noise)
    stretch = measure.length(within) / measure.length(distances[rows])
    steps = (sketches[count + others[rows]] - sketches[rows]) * stretch[:, None]
    return np.tile(sketches[rows], (2, 1)), np.concatenate([steps, -steps]).astype(sketches.dtype)


def _meeting(
    recall: float, is_wary: bool, blocking: Blocking, starts: Snapped, steps: Snapped
) -> Blocking:
    if len(starts) == 0:
        return blocking
    needs = [blocking.margins_for(starts, starts + float(share) * steps) for share in _SHARES]
    missed = _SPARE * (1 - recall)
    margin = float(np.quantile(needs[-1] if is_wary else needs[1:], 1 - missed, method="higher"))
    recalls = np.array([(some <= margin).mean() for some in needs])
    return (
        replace(blocking, margin=margin, recalls=recalls) if margin < blocking.margin else blocking
    )


def _screen(
    sketches: Snapped, reach: float, rows: float, model: Points
) -> tuple[int, float] | None:
    """How many of a sketch's values to compare, if that is quicker than comparing the points."""
    probes, others, whole = sketches[:400], sketches[400:], model.shape[1]
    met = 8 * math.sqrt(rows)  # by a row in its canopies
    costs = {whole: met * whole * _PRODUCT / 2}
    for width in (
        _SCREEN_WIDTHS if len(others) and reach < math.inf and not is_sparse(model) else ()
    ):
        first, second = probes[:, :width], others[:, :width]
        limits = (squared_norms(first)[:, None] - reach**2) / 2
        left = (first @ second.T - squared_norms(second) / 2 > limits).mean() * rows
        if left < _MOST_LEFT:
            costs.setdefault(width, met * width * _PRODUCT + left * WIDTH * _VALUE / 2)
    best = min(costs, key=costs.__getitem__)
    return None if best == whole else (best, reach)
