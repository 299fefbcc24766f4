"""A task's input: its splits, each as a stream of decoded blocks."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from mr_canopy.errors import DataError
from mr_canopy.formats.block import Block
from mr_canopy.formats.layout import Layout, LineLayout
from mr_canopy.formats.lines import LineReader
from mr_canopy.formats.splits import Split, decompressed
from mr_canopy.runners.plan import BYTES_READ, POINTS, SKIPPED, WEIGHTED, BadRecordError, Tally
from mr_canopy.runners.workers import in_threads
from mr_canopy.storage import Storages, is_remote

Result = TypeVar("Result")
Counting = Callable[[str, int], None]


class TaskInput:
    """Opens splits, and keeps the tally of what they held."""

    def __init__(self, layout: Layout, threads: int = 1, count: Counting | None = None) -> None:
        self.layout, self.threads, self.tally = layout, threads, Tally()
        self._count = count

    def count(self, counter: str, amount: int) -> None:
        if amount:
            self.tally.counts[counter] += amount
            if self._count:
                self._count(counter, amount)

    def stored(self, splits: list[Split]) -> Iterator["SplitReader"]:
        """Splits that the task reads for itself, from copies if they are remote."""
        paths = list(dict.fromkeys(split.file.path for split in splits))
        with _on_this_disk(paths) as fetched:
            copies = dict(zip(paths, fetched, strict=True))
            for split in splits:
                yield SplitReader(self, split, self._chunks(split, copies[split.file.path]))

    def fed(self, split: Split, lines: LineReader) -> "SplitReader":
        assert isinstance(self.layout, LineLayout)
        return SplitReader(
            self, split, self.layout.chunks_from(lines, starts_file=split.start == 0)
        )

    def _chunks(self, split: Split, path: Path) -> Iterator[Any]:
        counted = 0
        with path.open("rb") as raw, decompressed(raw, split.file) as content:
            for chunk in self.layout.chunks(content, split):
                done = min(max(raw.tell() - split.start, counted), split.size)
                self.count(BYTES_READ, done - counted)
                counted = done
                yield chunk


class SplitReader:
    def __init__(self, task: TaskInput, split: Split, chunks: Iterator[Any]) -> None:
        self.split = split
        self._task, self._chunks = task, chunks

    def map(self, work: Callable[[Block], Result]) -> Iterator[Result]:
        """`work` on each block that has points, in order. Threads may run ahead of the caller."""
        task, records = self._task, 0

        def decode_and_work(chunk: Any) -> tuple[Block, list[Result]]:
            block = task.layout.decode(chunk)
            is_wanted = len(block) and (task.layout.options.skip_bad_records or not block.faults)
            return block, [work(block)] if is_wanted else []

        threads = task.threads if self.split.size > task.layout.chunk_bytes // 4 else 1
        with naming(self.split.file.label):
            for block, results in in_threads(decode_and_work, self._chunks, threads):
                self._account(block, records)
                records += block.records
                yield from results

    def _account(self, block: Block, records_before: int) -> None:
        task = self._task
        errors = [
            BadRecordError(self.split, task.layout.record_word, records_before + record, cause)
            for record, cause in block.faults[:10]
        ]
        if errors and not task.layout.options.skip_bad_records:
            raise errors[0]
        task.tally.note_skipped(errors)
        task.count(SKIPPED, len(block.faults))
        task.count(POINTS, len(block))
        task.tally.checksum += block.checksum()
        task.count(WEIGHTED, 0 if block.weights is None else int((block.weights != 1).sum()))


def map_blocks(splits: Iterator[SplitReader], work: Callable[[Block], Result]) -> Iterator[Result]:
    return chain.from_iterable(split.map(work) for split in splits)


@contextmanager
def _on_this_disk(paths: list[str]) -> Iterator[list[Path]]:
    if not is_remote(paths[0]):
        yield list(map(Path, paths))
        return
    # A task's working folder is on the cluster's large disks, and is cleared if the task is killed.
    with tempfile.TemporaryDirectory(dir=os.getcwd()) as folder:
        yield Storages()(paths[0]).fetch(paths, Path(folder))


@contextmanager
def naming(label: str) -> Iterator[None]:
    """Put a file's name before the message of any fault in it."""
    try:
        yield
    except DataError as error:
        if isinstance(error, BadRecordError) or str(error).startswith(label):
            raise
        raise DataError(f"{label}: {error}") from None
