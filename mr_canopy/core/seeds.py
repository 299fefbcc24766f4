"""The seeds of a canopy pass: each point, in order, that is not within T2 of an earlier seed.

Seeds never move, so a whole block can be measured against them at once. Only the few points
that none of them covers have to be settled among themselves.
"""

from collections.abc import Iterator

import numpy as np

from mr_canopy.core.limits import CanopyLimit
from mr_canopy.core.measures import Measure
from mr_canopy.core.points import Ints, Mask, Points, stack, take, values_per_row
from mr_canopy.core.search import Pairs, Search
from mr_canopy.core.thresholds import Thresholds

_HEAD_VALUES = 1 << 20
_FEW_SEEDS = 4096
_PAIRS_PER_SEED = 500  # building a screen takes as long, for each seed, as comparing so many pairs


class Seeds:
    def __init__(self, measure: Measure, thresholds: Thresholds, limit: CanopyLimit) -> None:
        self.measure, self.thresholds, self.limit = measure, thresholds, limit
        self.search: Search | None = None
        self._points_seen, self._head_size = 0, 64
        self._prepared: Search | None = None  # an earlier `search`, whose screens are built
        self._pairs_since = 0  # how many pairs have been compared with seeds that it lacks

    def __len__(self) -> int:
        return self.search.count if self.search else 0

    def searches(self, first: int, points: int) -> list[tuple[int, Search]]:
        """Searches that together hold the seeds from `first` on, each with its first seed's number.

        Screens for many seeds are slow to build. So the newest seeds get a search of their own,
        until that has cost as much as building anew would.
        """
        prepared, whole = self._prepared, self.search
        if whole is None or whole.count == first:
            return []
        if first == 0 and prepared and whole.count > _FEW_SEEDS:
            self._pairs_since += points * (whole.count - prepared.count)
            if prepared is not whole and self._pairs_since < _PAIRS_PER_SEED * whole.count:
                return [(0, prepared), (prepared.count, _from(whole, prepared.count))]
        if first:
            return [(first, _from(whole, first))]
        self._prepared, self._pairs_since = whole, 0
        return [(0, whole)]

    def extend(self, points: Points) -> Ints:
        """Seed canopies at those of `points` that need one, and give their rows."""
        rows = np.flatnonzero(self.measure.measurable(points))
        for _, search in self.searches(0, len(rows)):
            rows = rows[~search.covers(take(points, rows), self.thresholds.t2)]
        uncovered = np.ones(len(rows), dtype=bool)
        rounds = self.settle(take(points, rows), uncovered, with_members=False)
        return rows[np.concatenate([rows[:0], *(seeded.rows for seeded in rounds)])]

    def settle(self, points: Points, uncovered: Mask, with_members: bool = True) -> Iterator[Pairs]:
        """Seed canopies among the `uncovered` points, which this overwrites, a few at a time.

        The first few uncovered points, the head, are compared with each other to find its seeds.
        Gives each new seed as a member of its canopy and, `with_members`, the later points too.
        """
        t2, count, width = self.thresholds.t2, len(self), values_per_row(points)
        radius = self.thresholds.t1 if with_members else t2
        blocks = [self.search.centers] if self.search else []
        while (head := np.flatnonzero(uncovered)[: self._head_size]).size:
            rivals = Search(self.measure, take(points, head))
            among = [
                pairs.where(pairs.centers < pairs.rows)
                for pairs in rivals.within(rivals.centers, radius, t2)
            ]
            is_seed = survivors(len(head), among)
            new, ids, first = head[is_seed], count + np.cumsum(is_seed) - 1, count
            count += len(new)
            self.limit.check(count, width, t2)
            self.limit.check_pace(count, self._points_seen + int(head[-1]) + 1, width)
            # Comparing a head with itself pays only while most of it goes on to be seeds.
            self._head_size = min(max(4 * len(new), 32), 1024, _HEAD_VALUES // width + 1)
            blocks.append(take(points, new))
            yield Pairs(new, ids[is_seed], np.ones(len(new), dtype=bool))

            uncovered[head] = False
            is_later = np.arange(len(uncovered)) > new[0] if with_members else uncovered.copy()
            is_later[head] = False
            for pairs in among if with_members else ():
                found = Pairs(head[pairs.rows], ids[pairs.centers], pairs.close)
                yield found.where(is_seed[pairs.centers])
            later = np.flatnonzero(is_later)
            for pairs in Search(self.measure, blocks[-1]).within(take(points, later), radius, t2):
                found = Pairs(later[pairs.rows], pairs.centers + first, pairs.close)
                uncovered[found.rows[found.close]] = False
                if with_members:
                    yield found.where(found.rows > new[pairs.centers])
        self._points_seen += len(uncovered)
        if count > len(self):
            self.search = Search(self.measure, stack(blocks))


class Visit:
    """One block's way through a pass. Its steps give the memberships that they find."""

    def __init__(self, seeds: Seeds, points: Points) -> None:
        self.points = points
        self._seeds = seeds
        # Fixed now, or the timing of threads would decide the order of sums, and their last digits.
        self._known, self._known_count = seeds.searches(0, points.shape[0]), len(seeds)
        self._uncovered = np.ones(points.shape[0], dtype=bool)

    def meet_known(self) -> Iterator[Pairs]:
        """Meet the seeds from before the visit. Safe in a thread while earlier blocks finish."""
        known, self._known = self._known, []
        return self._meet(known)

    def finish(self) -> Iterator[Pairs]:
        """Seed this block's canopies. Blocks must finish one at a time, in input order."""
        yield from self.meet_known()
        yield from self._meet(self._seeds.searches(self._known_count, len(self._uncovered)))
        yield from self._seeds.settle(self.points, self._uncovered)

    def _meet(self, searches: list[tuple[int, Search]]) -> Iterator[Pairs]:
        thresholds = self._seeds.thresholds
        for first, search in searches:
            for pairs in search.within(self.points, thresholds.t1, thresholds.t2):
                self._uncovered[pairs.rows[pairs.close]] = False
                yield pairs._replace(centers=pairs.centers + first) if first else pairs


def _from(search: Search, first: int) -> Search:
    return Search(search.measure, search.centers[first:])


def survivors(count: int, earlier: list[Pairs]) -> Mask:
    """Which points are left if each that is left removes the later ones close to it."""
    left = [True] * count
    for rows, others, close in earlier:
        for row, other in zip(rows[close].tolist(), others[close].tolist(), strict=True):
            if left[other]:
                left[row] = False
    return np.array(left)
