"""Which rows are kept. In input order, a row is kept unless an earlier kept row is close to it.

The links settle most rows. Crowded rows have no links to each other, so each is measured, in order,
against the crowded rows that have been kept. Those are few.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from mr_canopy.core.duplicates.rows import Links, Rows, Rule
from mr_canopy.core.limits import MAX_STATE_BYTES
from mr_canopy.core.points import Ints, Mask, Points, slices, take
from mr_canopy.core.search import Search
from mr_canopy.errors import UsageError

_STEP = 1024  # crowded rows at once
_BYTES_PER_VALUE = 24  # of a kept row, with its copies in a search


class _Offer(NamedTuple):
    """A kept row that is close to a later one, and so may be its original."""

    distance: float
    position: int
    holder: Rows
    row: int  # in the holder


_Offers = defaultdict[int, list[_Offer]]  # for each row of a step


def originals(rule: Rule, links: Links, crowded: Iterable[Rows]) -> Links:
    """A link for each row that is dropped, from the nearest kept row before it."""
    keeper = _Keeper(rule, links)
    for rows in crowded:
        for part in slices(len(rows), _STEP):
            keeper.meet(rows[part])
    return keeper.finish()


class _Keeper:
    def __init__(self, rule: Rule, links: Links) -> None:
        self._rule, self._names = rule, dict(links.names)
        # For each dropped position, the distance to its original and that row's position.
        self._dropped: dict[int, tuple[float, int]] = {}
        self._links = _one_by_one(links)
        self._next = next(self._links, None)
        # Each batch is at most half the size of the one before, so few searches are ever rebuilt.
        self._kept: list[tuple[Rows, Search]] = []

    def meet(self, rows: Rows) -> None:
        """Keep or drop each of the next crowded rows."""
        points = rows.points()
        offers: _Offers = defaultdict(list)
        for kept, search in self._kept:
            for own, theirs, _ in search.within(points, self._rule.within):
                self._offer(offers, rows, own, kept, theirs)
        is_close = self._close_among(points, offers)

        new = []
        for row, position in enumerate(rows.positions.tolist()):
            self._follow_links(position)
            self._take_nearest(offers.get(row, []), rows, row)
            if position not in self._dropped:
                later = np.flatnonzero(is_close[row, row + 1 :]) + row + 1
                self._offer(offers, rows, later, rows, np.full(len(later), row))
                new.append(row)
        if new:
            self._keep(rows[np.array(new)])

    def finish(self) -> Links:
        self._follow_links(np.iinfo(np.int64).max)
        later = np.fromiter(self._dropped, np.int64)
        distances = np.fromiter((distance for distance, _ in self._dropped.values()), float)
        earlier = [position for _, position in self._dropped.values()]
        names = {at: self._names[at] for at in earlier if self._names.get(at) is not None}
        return Links(np.array(earlier, np.int64), later, distances, names)

    def _close_among(self, points: Points, offers: _Offers) -> Mask:
        """For each point that may yet be kept, which of the points are close to it."""
        rule, count = self._rule, points.shape[0]
        is_close = np.zeros((count, count), dtype=bool)
        unsure = np.flatnonzero([bool(rule.confirm) or row not in offers for row in range(count)])
        if len(unsure):
            search = Search(rule.measure, take(points, unsure))
            for own, theirs, _ in search.within(points, rule.within):
                is_close[unsure[theirs], own] = True
        return is_close

    def _take_nearest(self, offers: list[_Offer], rows: Rows, row: int) -> None:
        """Drop the row for the nearest offer that the rule confirms, if there is one."""
        for offer in sorted(offers, key=lambda offer: (offer.distance, offer.position)):
            if self._rule.confirms((offer.holder, offer.row), (rows, row)):
                self._drop(int(rows.positions[row]), offer.distance, offer.position)
                self._names[offer.position] = offer.holder.name(offer.row)
                return

    def _follow_links(self, position: int) -> None:
        """Drop each row, up to this position, that is linked to an earlier row that is kept."""
        while self._next and self._next[1] <= position:
            earlier, later, distance = self._next
            if earlier not in self._dropped:
                self._drop(later, distance, earlier)
            self._next = next(self._links, None)

    def _drop(self, position: int, distance: float, earlier: int) -> None:
        self._dropped[position] = min(self._dropped.get(position, (np.inf, 0)), (distance, earlier))

    def _offer(self, offers: _Offers, rows: Rows, own: Ints, kept: Rows, theirs: Ints) -> None:
        distances = self._rule.distances(rows, own, kept, theirs)
        columns = (column.tolist() for column in (own, distances, kept.positions[theirs], theirs))
        for row, distance, position, at in zip(*columns, strict=True):
            offers[row].append(_Offer(distance, position, kept, at))

    def _keep(self, rows: Rows) -> None:
        while self._kept and len(self._kept[-1][0]) < 2 * len(rows):
            rows = Rows.joined([self._kept.pop()[0], rows])
        self._kept.append((rows, Search(self._rule.measure, rows.points())))
        if sum(kept.packed.size for kept, _ in self._kept) * _BYTES_PER_VALUE > 2 * MAX_STATE_BYTES:
            raise UsageError(
                "the kept rows that have dozens of duplicates each take more than 2 GB; "
                "lower `within`, or run on parts of the input"
            )


def _one_by_one(links: Links) -> Iterator[tuple[int, int, float]]:
    for part in slices(len(links.later), 1 << 16):
        yield from zip(*(column[part].tolist() for column in links[:3]), strict=True)
