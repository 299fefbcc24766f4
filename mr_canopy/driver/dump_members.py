"""What `clusterdump` keeps of the clustered points as they go by."""

from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress, groupby
from operator import itemgetter
from pathlib import Path

import numpy as np
import orjson

from mr_canopy.core.contrast import CommonValue, common_value
from mr_canopy.core.points import Ints, Points, stack, take, to_dense
from mr_canopy.execution.sorting import sorted_lines
from mr_canopy.formats.block import Block
from mr_canopy.formats.fields import Columns
from mr_canopy.formats.json_values import cell_text, cell_texts
from mr_canopy.formats.results.clustered_points import DISTANCE
from mr_canopy.formats.results.dumps import Dump
from mr_canopy.formats.results.profile import WIDEST_SHOWN, Member

_PLOTTED_POINTS, _PLOTTED_VALUES = 5_000, 4_000_000
_MOST_VALUES = 1_000  # a column with more does not hold labels
_FIRST_ROWS = 200
_USUAL_CAPTIONS = ("title", "name", "text", "description")


class Listed:
    """The entries of a dump, regrouped by cluster on disk."""

    def __init__(self, dump: Dump, clusters: int, most: int | None, folder: Path) -> None:
        self._dump, self._clusters, self._most = dump, clusters, most
        self._listed: Counter[int] = Counter()
        self._entries, self._total = folder / "entries", 0
        self._entries.touch()

    def add(self, block: Block, positions: Ints) -> None:
        rows = np.flatnonzero(positions >= 0)
        if self._most is not None:
            rows = rows[np.fromiter(map(self._has_room, positions[rows].tolist()), bool)]
        places = positions[rows].tolist(), (rows + self._total).tolist()
        entries = zip(*places, self._dump.entries(block, rows), strict=True)
        with self._entries.open("ab") as file:
            file.writelines(b"%08x%012x%b\n" % entry for entry in entries)
        self._total += len(block)

    def by_cluster(self) -> Iterator[Iterator[bytes]]:
        """For each cluster in turn, its entries in input order."""
        with self._entries.open("rb") as file:
            ordered = sorted_lines(file, self._entries.parent)
            groups = groupby(ordered, key=lambda line: int(line[:8], 16))
            position, lines = next(groups, (None, iter(())))
            for wanted in range(self._clusters):
                yield (line[20:-1] for line in (lines if position == wanted else ()))
                if position == wanted:
                    position, lines = next(groups, (None, iter(())))

    def _has_room(self, position: int) -> bool:
        self._listed[position] += 1
        return self._listed[position] <= (self._most or 0)


class Closest:
    """The members nearest to the centres of the clusters at the `wanted` positions."""

    def __init__(self, clusters: int, wanted: Sequence[int], most: int) -> None:
        self._most, self._best = most, {at: list[tuple[float, Member]]() for at in wanted}
        # How near a point must be to get among the best. The last is for points in no cluster.
        self._reach = np.full(clusters + 1, -np.inf)
        self._reach[list(wanted)] = np.inf if most else -np.inf
        self._caption: str | None = None

    def add(self, block: Block, positions: Ints) -> None:
        if self._caption is None:
            self._caption = _caption_column(block.cells)
        captions = block.cells.get(self._caption) if self._caption else None
        rows = np.flatnonzero(self._reach[positions] > -np.inf)
        distances = np.fromiter(
            map(float, map(block.labels[DISTANCE].__getitem__, rows.tolist())), float
        )
        is_near = distances < self._reach[positions[rows]]
        for distance, row in sorted(
            zip(distances[is_near].tolist(), rows[is_near].tolist(), strict=True)
        ):
            position = positions[row]
            if distance >= self._reach[position]:
                continue
            member = Member(_name(block, row), cell_text(captions[row]) if captions else "")
            if any(member):
                insort(best := self._best[position], (distance, member), key=itemgetter(0))
                del best[self._most :]
                self._reach[position] = best[-1][0] if len(best) == self._most else np.inf

    def of(self, position: int) -> list[Member]:
        return [member for _, member in self._best[position]]


class Labelled:
    """How often each value of a column occurs, in all and in the clusters that are `wanted`."""

    def __init__(self, wanted: Sequence[int]) -> None:
        self._everywhere: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._within = {at: defaultdict[str, Counter[str]](Counter) for at in wanted}

    def add(self, block: Block, positions: Ints) -> None:
        is_placed, is_wanted = (positions >= 0).tolist(), np.isin(positions, list(self._within))
        wanted = positions[is_wanted].tolist()
        for column in filter(self._has_few_values, block.cells):
            values = cell_texts(block.cells[column])
            self._everywhere[column].update(compress(values, is_placed))
            pairs = Counter(zip(wanted, compress(values, is_wanted.tolist()), strict=True))
            for (position, value), count in pairs.items():
                self._within[position][column][value] += count

    def of(self, position: int) -> dict[str, CommonValue]:
        return {
            column: found
            for column, counts in self._within[position].items()
            if self._has_few_values(column)
            and (found := common_value(counts, self._everywhere[column]))
        }

    def _has_few_values(self, column: str) -> bool:
        return len(self._everywhere[column]) <= _MOST_VALUES


class Plotted:
    """A sample of the points, with the position of each one's cluster."""

    def __init__(self, model: Points) -> None:
        self._random, self._keys = np.random.default_rng(0), np.empty(0)
        self.points, self.positions = model[:0], np.empty(0, dtype=np.int64)

    def add(self, block: Block, positions: Ints) -> None:
        if block.points.shape[1] == 0:
            return
        keys = np.append(self._keys, self._random.random(len(block)))
        points = stack([self.points, block.points])
        room = min(_PLOTTED_POINTS, _PLOTTED_VALUES * len(keys) // max(points.size, 1) + 1)
        kept = np.argsort(keys)[:room]
        self._keys, self.points = keys[kept], take(points, kept)
        self.positions = np.append(self.positions, positions)[kept]


def _name(block: Block, row: int) -> str | None:
    """A point with none goes by its values, if they are few."""
    name = block.names[row] if block.names else None
    if name is None and 0 < block.points.shape[1] <= WIDEST_SHOWN:
        return orjson.dumps(to_dense(block.points[row : row + 1])[0].tolist()).decode()
    return name


def _caption_column(cells: Columns) -> str:
    """The column that best says what a row is, or an empty name if none does.

    That is one with a name such as `title`. Failing that, it is the one with the most letters among
    those whose values mostly differ.
    """
    named = {column.casefold(): column for column in cells}
    if usual := [named[name] for name in _USUAL_CAPTIONS if name in named]:
        return usual[0]
    first = {column: cell_texts(values[:_FIRST_ROWS]) for column, values in cells.items()}
    letters = {
        column: sum(map(str.isalpha, "".join(values)))
        for column, values in first.items()
        if 2 * len(set(values)) > len(values)
    }
    return max(filter(letters.get, letters), key=letters.__getitem__, default="")
