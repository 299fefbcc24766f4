"""Each column's mean and standard deviation, for `--missing mean` and `--scale`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mr_canopy.core.cell_moments import cell_batches
from mr_canopy.core.moments import Batch, Moments
from mr_canopy.errors import UsageError
from mr_canopy.formats.block import Block
from mr_canopy.passes.task import Pass, Task

_ONE_COLUMN = np.empty((0, 1))
_MOST_COLUMNS = 1_000_000
_DIGITS = 11  # the last few depend on the order of the sums, and so on the splits


class Statistics(NamedTuple):
    counts: list[float]
    means: list[float]
    deviations: list[float]


@dataclass(frozen=True)
class MeasureColumns(Pass[Batch]):
    width: int

    title = "Measuring columns"

    def __post_init__(self) -> None:
        if self.width > _MOST_COLUMNS:
            raise UsageError(f"--scale and --missing take at most {_MOST_COLUMNS:,} dimensions")

    def summarise(self, task: Task) -> Batch:
        moments = Moments(_ONE_COLUMN)
        for block, found in task.input.map(_summed):
            for batch in found:
                moments.absorb(batch)
            if task.keep:
                task.keep(Block(block.points))
        return moments.as_batch()

    def merge(self, summaries: Iterator[Batch]) -> Batch:
        return Moments.of(_ONE_COLUMN, summaries).as_batch()

    def statistics(self, summary: Batch) -> Statistics:
        moments = Moments.of(_ONE_COLUMN, [summary])
        means, spreads = (f(self.width)[:, 0].tolist() for f in (moments.means, moments.deviations))
        return Statistics(
            moments.counts(self.width).tolist(),
            list(map(_rounded, means, spreads)),
            list(map(_rounded, spreads, spreads)),
        )


def _summed(block: Block) -> tuple[Block, list[Batch]]:
    rows = np.arange(len(block))
    return block, cell_batches(block.points, rows, np.zeros_like(rows), np.ones(len(rows)))


def _rounded(value: float, spread: float) -> float:
    return round(value, _DIGITS - int(np.floor(np.log10(spread)))) if spread else value
