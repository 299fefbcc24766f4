"""A reader for a task that has cores to spare, and wants nothing of its input but the points."""

import sys
from collections.abc import Iterator

from mr_canopy.execution import workers
from mr_canopy.formats.block import Block
from mr_canopy.formats.layout import LineLayout
from mr_canopy.formats.splits import Split
from mr_canopy.inputs.reading import Reader

_WORTH_A_FORK = 4 << 20


class PointReader(Reader):
    """Parses text in a fork. A parser holds the GIL, so it would stall the threads that search."""

    def decoded(self, split: Split) -> Iterator[Block]:
        blocks = super().decoded(split)
        is_long_text = isinstance(self.layout, LineLayout) and split.size > _WORTH_A_FORK
        # Threads could still be at work on an earlier split, and a fork would inherit their locks.
        may_fork = sys.platform == "linux" and len(self.all_splits) == 1
        if is_long_text and may_fork and self.threads > 1:
            return workers.streamed(map(_bare, blocks))
        return blocks


def _bare(block: Block) -> Block:
    """Sending the names and spellings would cost more than the fork saves."""
    return Block(block.points, weights=block.weights, records=block.records, faults=block.faults)
