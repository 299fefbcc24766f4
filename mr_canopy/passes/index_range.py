"""The lowest and highest index of sparse input that does not state its size."""

from collections.abc import Iterator
from dataclasses import dataclass

from mr_canopy.core.points import to_sparse
from mr_canopy.formats.block import Block
from mr_canopy.passes.task import Pass, Task


@dataclass(frozen=True)
class IndexRange(Pass[tuple[int, int]]):
    title = "Finding the dimensions"

    def summarise(self, task: Task) -> tuple[int, int]:
        return self.merge(task.input.map(_index_range))

    def merge(self, summaries: Iterator[tuple[int, int]]) -> tuple[int, int]:
        lowest, highest = zip((1, 0), *summaries, strict=True)
        return min(lowest), max(highest)


def _index_range(block: Block) -> tuple[int, int]:
    indices = to_sparse(block.points).indices
    return int(indices.min(initial=1)), int(indices.max(initial=0))
