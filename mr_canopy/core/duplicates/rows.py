"""Rows on their way between tasks, and the close pairs that are found among them."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from mr_canopy.core.measures import Measure
from mr_canopy.core.points import (
    Floats,
    Ints,
    Mask,
    Points,
    is_dense,
    slices,
    stack,
    take,
    values_per_row,
)
from mr_canopy.core.user_code import UserFunction


@dataclass(frozen=True, eq=False)
class Rows:
    """Some rows of the input, held column by column."""

    positions: Ints  # in the whole input
    packed: Any  # the points, in float32 if that loses nothing; or their sketches
    names: list[str | None] | None
    records: list[str] | None  # each one's columns as JSON, for a user's function
    canopies: Any = None  # the canopy that each row is sent to
    is_home: Any = None  # whether that canopy is the row's nearest

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, chosen: slice | Ints) -> "Rows":
        return Rows(*(_part(column, chosen) for column in vars(self).values()))

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        return cls(*(_whole(parts, field.name) for field in fields(cls)))

    def points(self, chosen: slice | Ints = slice(None), width: int | None = None) -> Points:
        columns = self.packed if width is None else self.packed[:, :width]
        points: Points = columns[chosen].astype(float, copy=False)
        return points

    def name(self, row: int) -> str | None:
        return self.names[row] if self.names else None


def _part(column: Any, chosen: slice | Ints) -> Any:
    if column is None:
        return None
    if isinstance(chosen, slice):
        return column[chosen]
    return [column[at] for at in chosen.tolist()] if type(column) is list else take(column, chosen)


def _whole(parts: Sequence[Rows], name: str) -> Any:
    """One column of all the parts. Some parts may have names where others have none."""
    columns = [getattr(part, name) for part in parts]
    if not any(type(column) is list for column in columns):
        return None if columns[0] is None else stack(columns)
    lists = (column or [None] * len(part) for column, part in zip(columns, parts, strict=True))
    return list(chain.from_iterable(lists))


def packed(points: Points) -> Any:
    """The points in float32, if that loses nothing."""
    if not is_dense(points):
        return points
    with np.errstate(over="ignore"):
        single = points.astype(np.float32)
    return single if np.array_equal(single, points) else points


def in_pieces(parts: Iterable[Rows], values: int) -> Iterator[Rows]:
    """The same rows, joined until they have about so many values."""
    held, size = [], 0
    for part in parts:
        held.append(part)
        if (size := size + part.packed.size + 16 * len(part)) >= values:
            yield Rows.joined(held)
            held, size = [], 0
    if held:
        yield Rows.joined(held)


class Links(NamedTuple):
    """Pairs of positions, with their distance."""

    earlier: Ints
    later: Ints
    distances: Floats
    names: dict[int, str | None]  # by position, for the rows that have one

    @classmethod
    def joined(cls, parts: Iterable["Links"]) -> "Links":
        """Each pair once, in order of the later row and then of the earlier.

        There may be tens of millions, so only one column at a time is copied.
        """
        nothing = cls(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0), {})
        *pieces, names = zip(nothing, *parts, strict=True)
        columns = [np.concatenate(pieces.pop(0)) for _ in range(len(pieces))]
        _keep(columns, np.lexsort(columns[:2]))
        is_new = np.ones(len(columns[0]), dtype=bool)
        is_new[1:] = (columns[0][1:] != columns[0][:-1]) | (columns[1][1:] != columns[1][:-1])
        _keep(columns, is_new)
        earlier, later, distances = columns
        named = {position: name for some in names for position, name in some.items()}
        return cls(earlier, later, distances, named)


def _keep(columns: list[Any], chosen: Ints | Mask) -> None:
    for at in range(len(columns)):
        columns[at] = columns[at][chosen]


@dataclass(frozen=True)
class Rule:
    """What makes two rows duplicates."""

    measure: Measure
    within: float
    confirm: UserFunction | None = None

    def distances(self, left: Rows, own: Ints, right: Rows, theirs: Ints) -> Floats:
        """From each row `own[i]` of `left` to the row `theirs[i]` of `right`."""
        distances = np.empty(len(own))
        for part in slices(len(own), (1 << 16) // values_per_row(left.packed)):
            ends = left.points(own[part]), right.points(theirs[part])
            distances[part] = self.measure.between(*ends)
        return distances

    def confirms(self, earlier: tuple[Rows, int], later: tuple[Rows, int]) -> bool:
        if self.confirm is None:
            return True
        return self.confirm.says(bool, _shown(*earlier), _shown(*later))


def _shown(rows: Rows, row: int) -> dict[str, Any]:
    """A row as the user's function sees it."""
    assert rows.records is not None
    point = rows.points(slice(row, row + 1))
    return {"vector": point[0] if is_dense(point) else point} | json.loads(rows.records[row])
