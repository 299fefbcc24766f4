"""Made-up close pairs, which show how much the canopies must overlap.

A sample holds too few true pairs. So each trial starts at a sampled row, and takes a step as long
as the longest close pair. Its direction matters: copies that differ by noise cross few borders,
whereas rows that differ as the data itself varies cross many. No sample shows which the true pairs
do, so there are a few sets of trials, and the hardest decides.
"""

from collections.abc import Iterator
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
        """Step forwards and backwards from each of the first `count` points."""
        self._sets: list[tuple[Snapped, Snapped]] = []  # starts and steps
        for tails, heads, distances in _lines(measure, points, count, within, threads):
            rows = np.flatnonzero(np.isfinite(distances))
            if len(rows):
                stretch = measure.length(within) / measure.length(distances[rows])
                steps = (sketches[heads[rows]] - sketches[tails[rows]]) * stretch[:, None]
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


def _lines(
    measure: Measure, points: Points, count: int, within: float, threads: int
) -> Iterator[tuple[Ints, Ints, Floats]]:
    """For each set of trials, the two rows whose line each trial follows, and their distance.

    The lines join two unrelated rows, or a row and its nearest neighbour, or a row and its nearest
    that is not a duplicate. A trial with no line has an infinite distance.
    """
    own, search = np.arange(count), Search(measure, points[count : 4 * count])
    # The line to a very near copy would be lost in the rounding of the sketches.
    shortest = scaled(measure, within, LENGTH_SHARES[0])
    tails, heads = (own + 1) % count, own % search.count
    distances = search.between(points, tails, heads)
    yield tails, count + heads, np.where(distances < shortest, np.inf, distances)

    heads, distances = search.nearest(points[:count], threads)
    for least in (shortest, within):
        too_near = np.flatnonzero(distances < least)
        for rows in (too_near[part] for part in slices(len(too_near), _ROWS_AT_ONCE)):
            heads[rows], distances[rows] = _nearest_beyond(search, take(points, rows), least)
        yield own, count + heads, distances.copy()
        if distances.min() >= within:
            return


def _nearest_beyond(search: Search, points: Points, least: float) -> tuple[Ints, Floats]:
    """Each point's nearest centre at `least` or further. With none, the distance is infinite."""
    table = search.distances(points)
    table[table < least] = np.inf
    return table.argmin(axis=1), table.min(axis=1)
