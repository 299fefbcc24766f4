"""Decoded blocks that one pass keeps on this machine's disk, for later passes to read instead."""

import itertools
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from mr_canopy.formats.block import Block
from mr_canopy.formats.layout import Layout
from mr_canopy.formats.packing import pack, unpack
from mr_canopy.formats.splits import DEFAULT_SPLIT_SIZE, InputFile, Split
from mr_canopy.inputs.dataset import Dataset

_WORTHWHILE_BYTES = 1 << 20


def is_worth_caching(dataset: Dataset, folder: Path) -> bool:
    growth = 100 if any(file.codec for file in dataset.files) else 10
    return _WORTHWHILE_BYTES < dataset.size < shutil.disk_usage(folder).free / growth


def keeper(folder: Path, task: int) -> Callable[[Block], None]:
    numbers = itertools.count()

    def keep(block: Block) -> None:
        with (folder / f"{task:08}-{next(numbers):09}").open("wb") as file:
            pack(block, file)

    return keep


def cached(folder: Path, original: Layout) -> Dataset:
    files = [
        InputFile(str(path), path.stat().st_size, str(path)) for path in sorted(folder.iterdir())
    ]
    return Dataset(files, _Cached(original), [], DEFAULT_SPLIT_SIZE)


class _Cached(Layout):
    """A block in each file."""

    splittable = False

    def __init__(self, original: Layout) -> None:
        super().__init__(original.options)
        self.dimensions, self.sparse = original.dimensions, original.sparse

    def chunks(self, file: IO[bytes], split: Split) -> Iterator[Block]:
        yield unpack(file)

    def decode(self, chunk: Block) -> Block:
        return chunk

    def decode_together(self, splits: object) -> None:
        """Kept blocks are never joined, since a pass may keep more in them than joining keeps."""
