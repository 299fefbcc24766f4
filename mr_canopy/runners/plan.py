"""What the driver tells the tasks of a job, and what they report back."""

import math
from collections import Counter
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from mr_canopy.errors import DataError
from mr_canopy.formats import lines
from mr_canopy.formats.layout import Layout
from mr_canopy.formats.splits import InputFile, Split, cut, grouped
from mr_canopy.storage import is_remote

Summary = TypeVar("Summary")
COUNTER_GROUP = "mr_canopy"
POINTS, SKIPPED, WEIGHTED, BYTES_READ = (
    "points",
    "bad records skipped",
    "weighted rows",
    "bytes read",
)
_SMALLEST_TASK = 1 << 20
_EXAMPLES = 3


@dataclass(frozen=True)
class Dataset:
    files: list[InputFile]  # in input order, at paths that tasks can reach
    layout: Layout
    roots: list[str]  # few Hadoop globs that stand for exactly these files

    @classmethod
    def of_scratch_files(cls, paths: list[Path], layout: Layout) -> "Dataset":
        files = [InputFile(str(path), path.stat().st_size, str(path)) for path in paths]
        return cls(files, layout, [])

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)


class Cut(Enum):
    HADOOP = auto()  # as Hadoop would, because the result depends on the splits
    FREE = auto()  # however keeps the cores busy
    WHOLE = auto()  # one task reads everything


@dataclass(frozen=True)
class Plan:
    settings: Any
    dataset: Dataset
    tasks: list[list[Split]]
    is_fed: bool = False  # Hadoop or Spark feeds mappers lines; else each is told a task's number
    threads: int = 1
    writes: bool = True  # mappers write their records
    reports: bool = False  # tasks report to the driver
    report_folder: str | None = None  # where mappers leave reports; else they go to the reducer


class BadRecordError(DataError):
    def __init__(self, split: Split, word: str, record: int, cause: str) -> None:
        super().__init__(split, word, record, cause)

    def __str__(self) -> str:
        return f"{self.describe()}. --skip-bad-records would skip such records"

    def describe(self) -> str:
        """Counts the lines of earlier splits only now, since few faults are ever shown."""
        split, word, record, cause = self.args
        place = f"{word} {record + 1:,}"
        if split.start and word == "line" and not is_remote(split.file.path):
            with open(split.file.path, "rb") as file:
                place = f"line {lines.lines_before(file, split) + record + 1:,}"
        elif split.start:
            place += f" of the split that starts at byte {split.start:,}"
        return f"{split.file.label}, {place}: {cause}"


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    examples: list[BadRecordError] = field(default_factory=list)  # of skipped records
    checksum: int = 0  # of the points, in any order

    def note_skipped(self, errors: list[BadRecordError]) -> None:
        self.examples += errors[: _EXAMPLES - len(self.examples)]

    def absorb(self, other: "Tally") -> None:
        self.counts.update(other.counts)
        self.checksum += other.checksum
        self.note_skipped(other.examples)

    def check_agrees_with(self, later: "Tally") -> None:
        before, after = (tally.counts[POINTS] + tally.counts[SKIPPED] for tally in (self, later))
        if before != after or (self.checksum - later.checksum) % 2**63:
            found = "other values" if before == after else f"{after:,}"
            raise DataError(
                f"the input changed during the run: one pass read {before:,} records, and the next "
                f"{found}. Run again when nothing is writing to it"
            )


class Report(NamedTuple, Generic[Summary]):
    tally: Tally
    summary: Summary


def splits_of(dataset: Dataset, files: list[InputFile], size: int) -> list[Split]:
    if not dataset.layout.splittable:
        return list(map(Split, files))
    return [split for file in files for split in cut(file, size)]


def tasks_for(
    dataset: Dataset, how: Cut, split_size: int, workers: int | None
) -> list[list[Split]]:
    """The splits of each task, for so many workers that share a disk, or else for a cluster."""
    whole_files = list(map(Split, dataset.files))
    if how is Cut.WHOLE:
        return [whole_files]
    if workers is None:
        # A task on a cluster copies its files, so all splits of one file had better stay together.
        groups = grouped(whole_files, split_size)
        return [splits_of(dataset, [split.file for split in group], split_size) for group in groups]
    rounds = min(math.ceil(dataset.size / split_size / workers), dataset.size // _SMALLEST_TASK + 4)
    share = max(math.ceil(dataset.size / (rounds * workers)), min(split_size, _SMALLEST_TASK))
    return grouped(
        splits_of(dataset, dataset.files, split_size if how is Cut.HADOOP else share), share
    )
