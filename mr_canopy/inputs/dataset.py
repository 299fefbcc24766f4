"""An input's files with their layout, and how they are dealt out to tasks."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto

from mr_canopy.errors import UsageError, naming
from mr_canopy.formats import recognise
from mr_canopy.formats.layout import Layout
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.splits import InputFile, Split, cut, decompressed, grouped
from mr_canopy.storage import Storages

_SMALLEST_TASK = 1 << 20
_MOST_SPLITS = 500_000
_TINY_SPLIT, _MOST_TINY_SPLITS = 64 << 10, 5_000  # such a split costs more to start than to read

Tasks = list[list[Split]]


class Cut(Enum):
    HADOOP = auto()  # as Hadoop would, because the result depends on the splits
    FREE = auto()  # however keeps the cores busy
    WHOLE = auto()  # one task reads everything


@dataclass(frozen=True)
class Dataset:
    files: list[InputFile]  # in input order, at paths that tasks can reach
    layout: Layout
    roots: list[str]  # few Hadoop globs that stand for exactly these files, if any do
    split_size: int

    def __post_init__(self) -> None:
        most = _MOST_SPLITS if self.split_size >= _TINY_SPLIT else _MOST_TINY_SPLITS
        if self.size > most * self.split_size:
            raise UsageError(
                f"splits of {self.split_size:,} byte(s) would be more than {most:,}; "
                "raise --split-size, which takes a unit, as in 64M"
            )

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    def splits(self, size: float | None = None) -> list[Split]:
        size = (size or self.split_size) if self.layout.splittable else math.inf
        found = (split for file in self.files for split in cut(file, size))
        return [split._replace(place=f"{number:08}") for number, split in enumerate(found)]

    def tasks_for_cores(self, how: Cut, cores: int) -> Tasks:
        if how is Cut.WHOLE:
            return [self.splits(math.inf)]
        size = self.size
        rounds = min(math.ceil(size / self.split_size / cores), size // _SMALLEST_TASK + 4)
        share = max(math.ceil(size / (rounds * cores)), min(self.split_size, _SMALLEST_TASK))
        return grouped(self.splits(None if how is Cut.HADOOP else share), share)

    def tasks_of_whole_files(self, how: Cut) -> Tasks:
        """For tasks that must copy their files, so that none is copied twice."""
        if how is Cut.WHOLE:
            return [self.splits(math.inf)]
        by_file = itertools.groupby(self.splits(), lambda split: split.file)
        groups = grouped(list(map(Split, self.files)), self.split_size)
        return [[split for _ in group for split in next(by_file)[1]] for group in groups]


def first_layout(
    storages: Storages, files: Iterable[InputFile], options: ReadOptions
) -> Layout | None:
    """The layout of the first file that has records."""
    for file in (file for file in files if file.size):
        with (
            naming(file.label),
            storages(file.path).open_seekable(file.path) as raw,
            decompressed(raw, file) as content,
        ):
            if layout := recognise.layout_of(content, file, options):
                return layout
    return None
