"""Which row of the input each seed was."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from mr_canopy.core.points import Points
from mr_canopy.core.sampling import hashes
from mr_canopy.inputs.tally import Tally
from mr_canopy.passes.task import Pass, Task

# For a seed's position: the name of the first row that equals it, and where that stands.
Found = dict[int, tuple[str | None, str, str, int]]


@dataclass(frozen=True)
class NameSeeds(Pass[Found]):
    seeds: Points

    title = "Naming seeds"

    def summarise(self, task: Task) -> Found:
        keys, found = hashes(self.seeds), Found()
        order = np.argsort(keys)
        for block in chain.from_iterable(map(task.input.blocks_in, task.input.splits())):
            [(split, _, first, _)], own = block.origins, hashes(block.points)
            seeds = order.take(np.searchsorted(keys, own, sorter=order), mode="clip")
            rows = block.point_rows() + first
            for at in np.flatnonzero(keys[seeds] == own).tolist():
                name = block.names[at] if block.names else None
                found.setdefault(int(seeds[at]), (name, split.file.label, split.place, rows[at]))
        return found

    def merge(self, summaries: Iterator[Found]) -> Found:
        first = Found()
        for found in summaries:
            first = found | first
        return first

    def names(self, found: Found, tally: Tally) -> np.ndarray:
        """A row with no name goes by its file and its number there."""
        names, starts = np.full(self.seeds.shape[0], None), tally.starts()
        for seed, (name, file, place, row) in found.items():
            names[seed] = f"{file}:{starts[place].row + row}" if name is None else name
        return names
