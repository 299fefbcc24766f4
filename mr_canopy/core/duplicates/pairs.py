"""The close pairs within one canopy, which is held only a piece at a time.

Rows that are very many and all alike have too many pairs to list. Such rows are only marked as
crowded. Every pair is then either listed, or is one of two crowded rows.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from mr_canopy.core.duplicates.rows import Links, Rows, Rule
from mr_canopy.core.points import Ints, Mask, take
from mr_canopy.core.search import Search
from mr_canopy.errors import UsageError

MOST_PAIRS = 50_000_000
_MOST_NEIGHBOURS = 32  # a row with more is crowded
_LARGE_PIECE = 5_000
_CACHED_ROWS = 1_200


class Found(NamedTuple):
    links: Links
    crowded: Ints  # positions
    comparisons: int


class _CrowdedError(Exception):
    """A canopy has more close pairs than there is room to list."""


def close_pairs(rule: Rule, pieces: Iterable[Rows], width: int | None, lists_all: bool) -> Found:
    """The pairs in which either row is at home. With `lists_all`, no row counts as crowded.

    `pieces` are read several times. Given a `width`, only that many columns are searched, and the
    pairs that they leave are then measured in all the columns.
    """
    sizes = [(len(piece), int(piece.is_home.sum())) for piece in pieces]
    total, at_home = map(sum, zip(*sizes, strict=True))
    comparisons = at_home * (at_home - 1) // 2 + at_home * (total - at_home)
    room = 2 * MOST_PAIRS + total if lists_all else _MOST_NEIGHBOURS * total
    try:
        links = Links.joined(_links(rule, pieces, None, width, room))
        return Found(links, np.empty(0, np.int64), comparisons)
    except _CrowdedError:
        if lists_all:
            raise too_many_pairs("there are") from None
    by_piece = [piece.positions[_are_crowded(rule, piece, pieces)] for piece in pieces]
    crowded = np.concatenate(by_piece)
    return Found(Links.joined(_links(rule, pieces, crowded, None, None)), crowded, comparisons)


def too_many_pairs(opening: str) -> UsageError:
    return UsageError(
        f"{opening} more than {MOST_PAIRS:,} close pairs, which is the limit for `pairs`; "
        "lower `within`, or leave out `pairs`, since the table names each row's original anyway"
    )


def _links(
    rule: Rule,
    pieces: Iterable[Rows],
    crowded: Ints | None,
    width: int | None,
    room: int | None,
) -> Iterator[Links]:
    """The links of the rows that are at home or, once the `crowded` are known, of all the others.

    It gives up once it has seen more than `room` pairs.
    """

    def asks(piece: Rows) -> Mask:
        return np.asarray(piece.is_home) if crowded is None else ~np.isin(piece.positions, crowded)

    for left in pieces:
        asking = np.flatnonzero(asks(left))
        for right in pieces if len(asking) else ():
            found, is_asking = [], asks(right)
            if is_asking.all() and right.positions[-1] < left.positions[0]:
                continue  # these pairs were met the other way round
            for rows, theirs in _candidates(rule, left, asking, right, width):
                if room is not None and (room := room - len(rows)) < 0:
                    raise _CrowdedError
                own = asking[rows]
                is_first = (left.positions[own] < right.positions[theirs]) | ~is_asking[theirs]
                is_wanted = is_first & (left.is_home[own] | right.is_home[theirs])
                found.append((own[is_wanted], theirs[is_wanted]))
            while found:  # measured only now that there is room for them all
                own, theirs = found.pop()
                yield measured(rule, left, own, right, theirs)


def _candidates(
    rule: Rule, left: Rows, asking: Ints, right: Rows, width: int | None
) -> Iterator[tuple[Ints, Ints]]:
    """Pairs of a place in `asking` and a row of `right` that are close in `width` columns.

    A large piece is searched a few rows at first, so that a crowd shows before it has cost much.
    """
    points = left.points(asking, width)
    most = _CACHED_ROWS if width else len(right)  # a whole search may have a tree or a grid
    start, size = 0, most if len(right) < _LARGE_PIECE else 4 * _MOST_NEIGHBOURS
    while start < len(right):
        part = slice(start, start + size)
        for pairs in Search(rule.measure, right.points(part, width)).within(points, rule.within):
            yield pairs.rows, pairs.centers + start
        start, size = part.stop, min(8 * size, most)


def measured(rule: Rule, left: Rows, own: Ints, right: Rows, theirs: Ints) -> Links:
    """Those of these pairs that the rule calls duplicates."""
    distances = rule.distances(left, own, right, theirs)
    kept = np.flatnonzero(distances < rule.within)
    if rule.confirm:
        ends = (
            sorted([(left, own[at]), (right, theirs[at])], key=lambda end: end[0].positions[end[1]])
            for at in kept
        )
        kept = kept[np.fromiter((rule.confirms(*pair) for pair in ends), bool)]
    names = {
        int(side.positions[row]): side.names[row]
        for side, rows in ((left, own), (right, theirs))
        if side.names
        for row in np.unique(rows[kept]).tolist()
    }
    first, second = left.positions[own[kept]], right.positions[theirs[kept]]
    return Links(np.minimum(first, second), np.maximum(first, second), distances[kept], names)


def _are_crowded(rule: Rule, piece: Rows, pieces: Iterable[Rows]) -> Mask:
    """Which rows of the piece have too many neighbours.

    A row stops looking once it has that many, so the others are searched a few at first.
    """
    counts, points, size = np.zeros(len(piece), np.int64), piece.points(), _MOST_NEIGHBOURS + 2
    others = (other for other in pieces if other.positions[0] != piece.positions[0])
    for other in chain([piece], others):
        order = np.random.default_rng(0).permutation(len(other))
        while len(order) and (asking := np.flatnonzero(counts <= _MOST_NEIGHBOURS + 1)).size:
            search = Search(rule.measure, other.points(order[:size]))
            for pairs in search.within(take(points, asking), rule.within):
                counts[asking] += np.bincount(pairs.rows, minlength=len(asking))
            order, size = order[size:], min(2 * size, 1 << 20)
        if counts.min() > _MOST_NEIGHBOURS + 1:
            break
    return counts > _MOST_NEIGHBOURS + 1  # each has met itself
