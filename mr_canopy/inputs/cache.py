"""Decoded blocks that one pass keeps on this machine's disk, for later passes to read instead.

Each task has a folder, with a file for each block. Blocks that count terms share one list of them,
which grows as the task goes on, so that list is kept once for the whole task.
"""

import itertools
import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import IO

from mr_canopy.formats.block import Block
from mr_canopy.formats.layout import Layout
from mr_canopy.formats.packing import pack, unpack, unpack_all
from mr_canopy.formats.splits import DEFAULT_SPLIT_SIZE, InputFile, Split
from mr_canopy.inputs.dataset import Dataset

_WORTHWHILE_BYTES = 1 << 20
_TERMS = "terms"


def is_worth_caching(dataset: Dataset, folder: Path) -> bool:
    growth = 100 if any(file.codec for file in dataset.files) else 10
    return _WORTHWHILE_BYTES < dataset.size < shutil.disk_usage(folder).free / growth


def keeper(folder: Path, task: int) -> Callable[[Block], None]:
    own, numbers, kept_terms = folder / f"{task:08}", itertools.count(), 0
    own.mkdir()

    def keep(block: Block) -> None:
        nonlocal kept_terms
        with (own / f"{next(numbers):09}.block").open("wb") as file:
            pack(replace(block, terms=None), file)
        if block.terms is not None:
            with (own / _TERMS).open("ab") as file:
                pack(block.terms[kept_terms:], file)
            kept_terms = len(block.terms)

    return keep


def cached(folder: Path, original: Layout) -> Dataset:
    paths = sorted(folder.glob("*/*.block"))
    files = [InputFile(str(path), path.stat().st_size, str(path)) for path in paths]
    return Dataset(files, _Cached(original), [], DEFAULT_SPLIT_SIZE)


class _Cached(Layout):
    """A block in each file."""

    splittable = False

    def __init__(self, original: Layout) -> None:
        super().__init__(original.options)
        self.dimensions, self.sparse = original.dimensions, original.sparse
        self._terms_in = lru_cache(1)(_terms_in)

    def chunks(self, file: IO[bytes], split: Split) -> Iterator[Block]:
        yield replace(unpack(file), terms=self._terms_in(Path(split.file.path).parent))

    def decode(self, chunk: Block) -> Block:
        return chunk

    def decode_together(self, splits: object) -> None:
        """Kept blocks are never joined, since a pass may keep more in them than joining keeps."""


def _terms_in(folder: Path) -> list[str] | None:
    if not (folder / _TERMS).exists():
        return None
    with (folder / _TERMS).open("rb") as file:
        return [term for terms in unpack_all(file) for term in terms]
