"""Made-up close pairs, which show how much the canopies must overlap.

A sample holds too few true pairs. So each trial starts at a sampled row, and steps along the line
to a near neighbour. The direction matters: copies that differ by noise cross few borders, whereas
rows that are merely alike cross many. So there are two sets of trials, one that may follow the
lines to duplicates and one that may not, and the harder set decides.
"""

from dataclasses import replace

import numpy as np

from mr_canopy.core.duplicates.canopies import LENGTH_SHARES, Blocking
from mr_canopy.core.lattice import Snapped
from mr_canopy.core.measures import Measure
from mr_canopy.core.points import (
    Floats,
    Ints,
    Points,
    slices,
    take,
)
from mr_canopy.core.search import Search
from mr_canopy.core.thresholds import scaled

_SPARE = 0.75  # plan to miss only this share of the pairs that may be missed
_ROWS_AT_ONCE = 128


class Trials:
    def __init__(
        self,
        measure: Measure,
        points: Points,
        sketches: Snapped,
        count: int,
        within: float,
        threads: int,
    ) -> None:
        """Step forwards and backwards from each of the first `count` points, as far as `within`."""
        probes, search = points[:count], Search(measure, points[count : 4 * count])
        others, distances = search.nearest(probes, threads)
        self._sets: list[tuple[Snapped, Snapped]] = []  # starts and steps
        # The line to a very near copy is lost in the rounding of the sketches.
        for least in (scaled(measure, within, LENGTH_SHARES[0]), within):
            too_near = np.flatnonzero(distances < least)
            if self._sets and len(too_near) == 0:
                break  # the second set would be the first again
            for rows in (too_near[part] for part in slices(len(too_near), _ROWS_AT_ONCE)):
                others[rows], distances[rows] = _nearest_beyond(search, take(probes, rows), least)
            rows = np.flatnonzero(np.isfinite(distances))
            stretch = measure.length(within) / measure.length(distances[rows])
            steps = (sketches[count + others[rows]] - sketches[rows]) * stretch[:, None]
            if len(rows):
                both_ways = np.concatenate([steps, -steps]).astype(sketches.dtype)
                self._sets.append((np.tile(sketches[rows], (2, 1)), both_ways))

    def narrowed(self, exact: Blocking, recall: float, is_wary: bool) -> Blocking:
        """The blocking with the least margin at which enough of the trials are found."""
        needs = [_needs(exact, starts, steps) for starts, steps in self._sets]
        planned_for = slice(-1 if is_wary else 1, None)
        share = 1 - _SPARE * (1 - recall)
        margins = (np.quantile(some[planned_for], share, method="higher") for some in needs)
        margin = float(max(margins, default=exact.margin))
        if margin >= exact.margin:
            return exact
        recalls = np.min([(some <= margin).mean(axis=1) for some in needs], axis=0)
        return replace(exact, margin=margin, recalls=recalls)


def _needs(blocking: Blocking, starts: Snapped, steps: Snapped) -> Floats:
    """The margin that each trial needs, in a row for each of `LENGTH_SHARES`."""
    ends = (starts + float(share) * steps for share in LENGTH_SHARES)
    return np.array([blocking.margins_for(starts, end) for end in ends])


def _nearest_beyond(search: Search, points: Points, least: float) -> tuple[Ints, Floats]:
    """Each point's nearest centre at `least` or further. With none, the distance is infinite."""
    table = search.distances(points)
    table[table < least] = np.inf
    return table.argmin(axis=1), table.min(axis=1)
