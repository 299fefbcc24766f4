"""SpillJob: keeps decoded points on this machine's disk, for a command that makes many passes."""

import pickle
import shutil
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import IO

from mr_canopy.formats.block import Block
from mr_canopy.formats.layout import Layout
from mr_canopy.formats.splits import Split
from mr_canopy.jobs import running
from mr_canopy.jobs.base import Job
from mr_canopy.jobs.reading import SplitReader, map_blocks
from mr_canopy.runners.engine import Engine
from mr_canopy.runners.plan import Dataset

_WORTHWHILE_BYTES = 1 << 20


def can_spill(engine: Engine, dataset: Dataset) -> bool:
    """Whether it pays to keep what a pass decodes, and there is ample room."""
    growth = 100 if dataset.files[0].is_compressed else 10
    has_room = shutil.disk_usage(engine.scratch).free > growth * dataset.size
    return engine.is_local and has_room and dataset.size > _WORTHWHILE_BYTES


def spilled(engine: Engine, dataset: Dataset) -> Dataset:
    """The same points, without names or labels, in a form that is quicker to read if that pays."""
    if not can_spill(engine, dataset):
        return dataset
    paths = running.summarise(engine, SpillJob, engine.new_local_folder(), dataset).summary
    return Dataset.of_scratch_files(paths, _Spilled(dataset.layout))


class SpillJob(Job[Path, list[Path]]):
    title = "Decoding points"

    def map_splits(self, splits: Iterator[SplitReader]) -> list[Path]:
        paths = []
        for number, block in enumerate(map_blocks(splits, lambda block: block)):
            paths.append(self.settings / f"{self.task_number:06}-{number:09}")
            paths[-1].write_bytes(pickle.dumps(block.points, protocol=5))
        return paths

    def merge(self, summaries: Iterator[list[Path]]) -> list[Path]:
        return list(chain.from_iterable(summaries))


class _Spilled(Layout):
    """A block in each file."""

    def __init__(self, original: Layout) -> None:
        super().__init__(original.options)
        self.dimensions, self.sparse, self.splittable = original.dimensions, original.sparse, False

    def chunks(self, file: IO[bytes], split: Split) -> Iterator[bytes]:
        yield file.read()

    def decode(self, chunk: bytes) -> Block:
        return Block(pickle.loads(chunk))
