"""What `clusterdump` keeps of the clustered points as they go by."""

from bisect import insort
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import numpy as np
import orjson

from mr_canopy.core.points import Ints, Points, stack, take, to_dense
from mr_canopy.execution.sorting import sorted_lines
from mr_canopy.formats.block import Block
from mr_canopy.formats.results.clustered_points import DISTANCE
from mr_canopy.formats.results.dumps import Dump

_PLOTTED_POINTS, _PLOTTED_VALUES = 5_000, 4_000_000
_WIDEST_SHOWN = 12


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
    """The names of the members nearest to each centre."""

    def __init__(self, clusters: int, most: int) -> None:
        self._most, self._best = most, [list[tuple[float, str]]() for _ in range(clusters)]
        self._reach = np.full(clusters + 1, np.inf if most else -np.inf)
        self._reach[-1] = -np.inf  # for points in no cluster

    def add(self, block: Block, positions: Ints) -> None:
        rows = np.flatnonzero(positions >= 0)
        distances = np.fromiter(
            map(float, map(block.labels[DISTANCE].__getitem__, rows.tolist())), float
        )
        is_near = distances < self._reach[positions[rows]]
        for distance, row in sorted(
            zip(distances[is_near].tolist(), rows[is_near].tolist(), strict=True)
        ):
            position = positions[row]
            if distance < self._reach[position] and (name := _name(block, row)):
                insort(best := self._best[position], (distance, name), key=lambda pair: pair[0])
                del best[self._most :]
                self._reach[position] = best[-1][0] if len(best) == self._most else np.inf

    def names(self) -> list[list[str]]:
        return [[name for _, name in best] for best in self._best]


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
    if name is None and 0 < block.points.shape[1] <= _WIDEST_SHOWN:
        return orjson.dumps(to_dense(block.points[row : row + 1])[0].tolist()).decode()
    return name
