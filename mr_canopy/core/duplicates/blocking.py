"""How a sample chooses the canopies: how many there are, and how far they overlap."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mr_canopy.core import coarse
from mr_canopy.core.duplicates.canopies import Blocking, SketchScreen
from mr_canopy.core.duplicates.sketch import WIDTH, Sketcher
from mr_canopy.core.duplicates.trials import Trials
from mr_canopy.core.lattice import Snapped
from mr_canopy.core.measures import Measure
from mr_canopy.core.points import (
    Points,
    is_sparse,
    squared_norms,
    values_per_row,
)
from mr_canopy.core.sampling import Sample

_MOST_HELD_OUT = 1_200
_SAMPLED_PER_CANOPY = 5
_MOST_CANOPIES = 2_048
_FEWEST_CANOPIES = 4  # so that a large job is shared among reducers
_SCREEN_WIDTHS = (32, 48, 64, 96, 128)
_SCREEN_PROBES = 400
_MOST_LEFT = 12  # a screen may leave this many pairs for each row, to be measured in full

# Plans are compared by their cost, in rough nanoseconds.
_ROW = 300  # to send a row
_VALUE = 10  # to send one of its values
_PRODUCT = 1 / 35  # for one multiplication in a matrix product
_QUICK = 2e9  # this much more is gladly spent on an exact answer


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
    """The quickest blocking that would meet `recall`, or an exact one if that costs little more.

    It takes the pairs to be of all lengths from half the distance up or, if it `is_wary`, all to be
    barely close.
    """
    sketcher = Sketcher.fitted(measure, sample.points)
    sketches, reach = sketcher(sample.points), sketcher.reach(within, sample.points)
    distinct, is_projected = min(rows, len(sample) / sample.share), sketcher.axes is not None
    screen = _screen(sketches, reach, distinct, sample.points) if is_projected else None
    # The first rows are kept for trials, since those that shaped the canopies fit them too well.
    held_out = min(_MOST_HELD_OUT, len(sample) // 3 + 1)
    shaping = sketches[min(held_out, len(sample) - 1) :]
    costs = _Costs.of(sample.points, screen, distinct, sketches[:held_out])

    is_large = distinct**2 * costs.pair > _QUICK
    count = int(min(math.sqrt(distinct), len(sample) / _SAMPLED_PER_CANOPY, _MOST_CANOPIES))
    trials = None
    if recall < 1 and is_large and count > 1:
        trials = Trials(measure, sample.points, sketches, held_out, within, threads)

    exact, options = list[_Option](), list[_Option]()
    while True:
        canopies = coarse.canopies_of(shaping, max(count, 1), evenly=is_projected)
        blocking = Blocking(sketcher, canopies, reach / 2, screen)
        exact.append(costs.option(blocking))
        options.append(exact[-1])
        if trials and count > 1:
            options.append(costs.option(trials.narrowed(blocking, recall, is_wary)))
        count //= 4
        # Fewer canopies can only pay if they spare many copies.
        if count < (_FEWEST_CANOPIES if is_large else 1) or options[-1].blocking.copies < 3:
            break
    best_exact, best = (min(some, key=lambda option: option.cost) for some in (exact, options))
    return (best_exact if best_exact.cost < 1.5 * best.cost + _QUICK else best).blocking


class _Costs(NamedTuple):
    copy: float  # of sending one row to one canopy
    pair: float  # of comparing two rows
    rows: float
    probes: Snapped

    @classmethod
    def of(
        cls, model: Points, screen: SketchScreen | None, rows: float, probes: Snapped
    ) -> "_Costs":
        # A sketch's values take half the room.
        sent = WIDTH // 2 if screen else values_per_row(model)
        compared = screen.width if screen else sent
        pair = 5 + sent / 10 if is_sparse(model) else 0.7 + compared * _PRODUCT
        return cls(_ROW + _VALUE * sent, pair, rows, probes)

    def option(self, blocking: Blocking) -> _Option:
        """Send the probes to their canopies, and scale the work up to all the rows."""
        count, (total, width) = len(blocking.canopies), self.probes.shape
        _, canopies, homes = blocking.memberships(self.probes)
        at_home, present = (np.bincount(some, minlength=count) for some in (homes, canopies))
        share_met, copies = at_home @ present / total**2, len(canopies) / total
        each = copies * self.copy + count * (1 + width * _PRODUCT)
        cost = self.rows * (each + self.rows * share_met * self.pair)
        return _Option(cost, replace(blocking, copies=copies))


def _screen(sketches: Snapped, reach: float, rows: float, model: Points) -> SketchScreen | None:
    """How many of a sketch's values to compare, if that is quicker than comparing the points."""
    probes, others = sketches[:_SCREEN_PROBES], sketches[_SCREEN_PROBES:]
    if len(others) == 0 or reach == math.inf or is_sparse(model):
        return None
    met = 8 * math.sqrt(rows)  # about how many others a row meets in its canopies
    whole = model.shape[1]
    costs = {whole: met * whole * _PRODUCT / 2}
    for width in _SCREEN_WIDTHS:
        first, second = probes[:, :width], others[:, :width]
        limits = (squared_norms(first)[:, None] - reach**2) / 2
        left = (first @ second.T - squared_norms(second) / 2 > limits).mean() * rows
        if left < _MOST_LEFT:
            costs.setdefault(width, met * width * _PRODUCT + left * WIDTH * _VALUE / 2)
    best = min(costs, key=costs.__getitem__)
    return None if best == whole else SketchScreen(best, reach)
