"""Clusters as groups of points with valleys between them, at every level from fine to coarse.

Cut the points into many small cells, and join neighbours unless the points thin out between them.
Then go on joining across the least certain valley, and note each level on the way.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mr_canopy.core.points import Floats, Ints, Mask, distinct, squared_norms

_MOST_CELLS, _CELL_SIZE = 400, 12
_FEW_GROUPS, _TRIAL_ROWS = 8, 2_000
_CHANCE = 2.0  # a valley of fewer standard errors is no reason to keep two groups apart
_CHANCES = 60  # each group gives chance about this many places to leave a false valley
_SLIGHT = 0.98  # a dip to this share of its banks is no valley, however many points show it
_BINS = 24  # between two centres
_WINDOWS = (4, 8, 12)  # in bins
_NEIGHBOURS = 32  # the most that one group is taken to have


@dataclass(frozen=True, eq=False)
class Grouping:
    labels: Ints
    count: int
    certainty: float  # of its least certain valley, in standard errors
    silhouette: float  # the mean of 1 - a / b, for the lengths to the nearest two centres

    @property
    def is_clear(self) -> bool:
        """The more groups there are, the deeper a valley chance can leave in one of them."""
        chances = _CHANCES * min(self.count, _NEIGHBOURS // 2)
        return self.certainty >= math.sqrt(2 * math.log(chances))


def groupings(points: Floats, random: np.random.Generator) -> Iterator[Grouping]:
    """Every level, from the finest with some valley between all neighbours, down to two groups."""
    groups = _Groups.settled(points, _cells(points, random), steps=4)
    while groups.join_where_unbroken():
        groups = _Groups.settled(points, groups.centers)
    while groups.count > 1:
        valleys = sorted((groups.valley(*pair), pair) for pair in groups.neighbours())
        yield Grouping(groups.labels, groups.count, valleys[0][0], groups.silhouette())
        # The right level lies just past the last weak valley, so those are crossed with care.
        most = groups.count // (8 if valleys[0][0] > 2 * _CHANCE else 128)
        joined: set[int] = set()
        for _, pair in valleys[: max(most, 1) if groups.count > _NEIGHBOURS else 1]:
            if joined.isdisjoint(pair):
                groups.join(*pair)
                joined.update(pair)
        groups = _Groups.settled(points, groups.centers)


def plain_groupings(points: Floats, random: np.random.Generator) -> Iterator[Grouping]:
    """The groupings of k-means for each small k, which can be found where there are no valleys.

    None counts as clear, since the slices that k-means cuts from one cloud narrow towards each
    other, and that looks like a valley.
    """
    some = points[random.permutation(len(points))[:_TRIAL_ROWS]]
    for count in range(2, min(_FEW_GROUPS, len(points) // _CELL_SIZE) + 1):
        trials = [_Groups.settled(some, _scattered(some, count, random), 12) for _ in range(4)]
        groups = _Groups.settled(points, min(trials, key=_Groups.cost).centers, 8)
        if groups.count > 1:
            yield Grouping(groups.labels, groups.count, 0, groups.silhouette())


def in_company(points: Floats, random: np.random.Generator) -> Mask:
    """False for strays, which have a cell nearly to themselves and would drag any mean away."""
    labels = _Groups.settled(points, _cells(points, random)).labels
    return np.bincount(labels)[labels] > 2


def certainty_of_valley(first: Floats, second: Floats) -> float:
    """How clearly the points thin out somewhere on the line between the two groups' means."""
    ends = first.mean(axis=0), second.mean(axis=0)
    line, places = ends[1] - ends[0], []
    if not (length := line @ line):
        return 0
    for side, members, mean in zip((0, 1), (first, second), ends, strict=True):
        offsets = members - mean
        # Each point has pulled the line towards itself, which in many dimensions fakes a valley.
        pull = squared_norms(offsets) / max(len(members) - 1, 1)
        places.append(side + (offsets @ line + (1 - 2 * side) * pull) / length)
    bins = np.clip((np.concatenate(places) + 0.5) * _BINS + 1, 0, 2 * _BINS + 1).astype(int)
    running = np.bincount(bins, minlength=2 * _BINS + 1)[: 2 * _BINS + 1].cumsum()
    certainty = 0.0
    for width in _WINDOWS:
        # The root of a count has a standard error of a half, however large the count is.
        roots = np.sqrt(running[width:] - running[:-width] + 3 / 8)
        banks = np.minimum(np.maximum.accumulate(roots), np.maximum.accumulate(roots[::-1])[::-1])
        certainty = max(certainty, 2**0.5 * float((_SLIGHT * banks - roots).max()))
    return certainty


class _Groups:
    """A group that has been joined to another keeps its place, with a size of 0."""

    def __init__(self, points: Floats, labels: Ints) -> None:
        self._points, self.labels = points, labels
        self._means = _means(points, labels)
        self._sizes = np.bincount(labels).astype(float)
        order = np.argsort(labels, kind="stable")
        self._members = np.split(points[order], np.cumsum(np.bincount(labels))[:-1])

    @classmethod
    def settled(cls, points: Floats, centers: Floats, steps: int = 2) -> "_Groups":
        """The groups that these centres have after some steps of k-means."""
        for _ in range(steps):
            labels = distinct(_scores(points, centers).argmin(axis=1))[1]
            centers = _means(points, labels)
        return cls(points, labels)

    @property
    def centers(self) -> Floats:
        return self._means[self._sizes > 0]

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self._sizes))

    def valley(self, first: int, second: int) -> float:
        return certainty_of_valley(self._members[first], self._members[second])

    def neighbours(self) -> Iterator[tuple[int, int]]:
        for first in range(len(self._means)):
            others = np.flatnonzero(self._faces(first)).tolist()
            yield from ((first, second) for second in others if second > first)

    def join(self, kept: int, gone: int) -> None:
        self._members[kept] = np.concatenate([self._members[kept], self._members[gone]])
        self._means[kept] = self._members[kept].mean(axis=0)
        self._sizes[[kept, gone]] = len(self._members[kept]), 0

    def join_where_unbroken(self) -> bool:
        """Join the neighbours that have no valley between them, and say whether any were.

        Small and near groups go first, so that each has grown before it meets another cluster.
        """
        before, costs = self.count, np.array([self._costs(at) for at in range(len(self._means))])
        while np.isfinite(costs.flat[cheapest := int(costs.argmin())]):
            first, second = divmod(cheapest, len(costs))
            if self.valley(first, second) > _CHANCE or not self._faces(first)[second]:
                costs[first, second] = costs[second, first] = np.inf
                continue
            self.join(first, second)
            costs[second] = costs[:, second] = np.inf
            costs[first] = costs[:, first] = self._costs(first)
        return self.count < before

    def cost(self) -> float:
        return float(squared_norms(self._points - self._means[self.labels]).sum())

    def silhouette(self) -> float:
        scores = np.partition(_scores(self._points, self.centers), 1, axis=1)[:, :2]
        lengths = np.sqrt(np.maximum(scores + squared_norms(self._points)[:, None], 1e-300))
        return float(1 - (lengths[:, 0] / lengths[:, 1]).mean())

    def _faces(self, group: int) -> Mask:
        """Which groups have no third one nearer to the middle of the line from this to them."""
        alive, faces = np.flatnonzero(self._sizes), np.zeros(len(self._sizes), dtype=bool)
        offsets = self._means[alive] - self._means[group]
        norms = squared_norms(offsets)
        near = np.argsort(norms, kind="stable")[:_NEIGHBOURS]
        is_between = offsets[near] @ offsets[near].T > norms[near] * (1 + 1e-9)
        faces[alive[near]] = ~is_between.any(axis=1)
        faces[group] = False
        return faces

    def _costs(self, group: int) -> Floats:
        size, sizes = self._sizes[group], self._sizes
        weights = np.sqrt(size * sizes / (size + sizes))
        costs = squared_norms(self._means - self._means[group]) * weights
        return np.where(self._faces(group), costs, np.inf)


def _cells(points: Floats, random: np.random.Generator) -> Floats:
    return _scattered(points, int(np.clip(len(points) // _CELL_SIZE, 4, _MOST_CELLS)), random)


def _scattered(points: Floats, count: int, random: np.random.Generator) -> Floats:
    """As k-means++ picks them, but by plain lengths, so that heavy tails do not take them all."""
    chosen, nearest = [int(random.integers(len(points)))], np.full(len(points), np.inf)
    for _ in range(count - 1):
        nearest = np.minimum(nearest, np.sqrt(squared_norms(points - points[chosen[-1]])))
        running = nearest.cumsum()
        chosen.append(int(np.searchsorted(running, random.random() * running[-1])))
    return points[chosen]


def _scores(points: Floats, centers: Floats) -> Floats:
    """The squared lengths, less each point's own norm."""
    scores = points @ (-2 * centers.T)
    scores += squared_norms(centers)
    return scores


def _means(points: Floats, labels: Ints) -> Floats:
    shares = 1 / np.bincount(labels)[labels]
    return sparse.csc_array((shares, labels, np.arange(len(labels) + 1))) @ points
