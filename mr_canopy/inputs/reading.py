"""Splits, each as a stream of decoded blocks."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any, TypeVar

from mr_canopy.core.threads import in_threads
from mr_canopy.errors import DataError, naming
from mr_canopy.formats.block import Block
from mr_canopy.formats.layout import Layout, LineLayout
from mr_canopy.formats.lines import LineReader
from mr_canopy.formats.splits import InputFile, Split, decompressed
from mr_canopy.inputs.tally import BYTES_READ, POINTS, SKIPPED, SPLITS, WEIGHTED, BadRecord, Tally
from mr_canopy.storage import Storages, is_remote

Result = TypeVar("Result")


class Reader:
    """Reads splits, and keeps the tally of what they held.

    It opens their files, unless Hadoop or Spark has `fed` it the lines of its one split.
    """

    def __init__(
        self,
        layout: Layout,
        splits: Sequence[Split],
        fed: IO[bytes] | None = None,
        threads: int = 1,
        on_count: Callable[[str, int], None] = lambda counter, amount: None,
    ) -> None:
        self.layout, self.threads, self.tally = layout, threads, Tally()
        self.all_splits, self._fed, self._on_count = splits, fed, on_count
        self._copies: dict[InputFile, Path] = {}

    def count(self, counter: str, amount: int) -> None:
        if amount:
            self.tally.counts[counter] += int(amount)
            self._on_count(counter, int(amount))

    def splits(self) -> Iterator[Split]:
        """Each in turn, ready for `map_split`."""
        files = dict.fromkeys(split.file for split in self.all_splits)
        remote = [file for file in files if is_remote(file.path) and not self._fed]
        with ExitStack() as stack:
            if remote:
                # A task's working folder is on large disks, and is cleared if the task is killed.
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=os.getcwd())))
                self._copies = dict(zip(remote, Storages().fetch(remote, folder), strict=True))
            yield from self.all_splits

    def map(self, work: Callable[[Block], Result]) -> Iterator[Result]:
        """`work` on each block that has points, in order. Threads may run ahead of the caller."""
        for split in self.splits():
            yield from self.map_split(split, work)

    def blocks(self) -> Iterator[Block]:
        return self.map(lambda block: block)

    def map_split(self, split: Split, work: Callable[[Block], Result]) -> Iterator[Result]:
        layout, records, rows = self.layout, 0, 0
        partition = {} if layout.options.documents else split.file.partition

        def decode_and_work(chunk: Any) -> tuple[Block, list[Result]]:
            block = layout.decode(chunk)
            if layout.means is not None:
                block.fill(layout.means)
            for key, value in partition.items():
                block.labels.setdefault(key, [value] * len(block))
            has_rows = block.rows if layout.keeps_cells else len(block)
            is_wanted = has_rows and (layout.options.skip_bad_records or not block.faults)
            return block, [work(block)] if is_wanted else []

        self.count(SPLITS, 1)
        with naming(split.file.label):
            chunks = self._chunks(split)
            for block, results in in_threads(decode_and_work, chunks, self.threads_for(split)):
                self._account(split, block, records)
                block.first_record, block.first_row = records, rows
                records, rows = records + block.records, rows + block.rows
                yield from results
        self.tally.note_extent(split, records, rows)

    def threads_for(self, split: Split) -> int:
        return self.threads if split.size > self.layout.chunk_bytes // 4 else 1

    def _chunks(self, split: Split) -> Iterator[Any]:
        if self._fed:
            assert isinstance(self.layout, LineLayout)
            lines = LineReader(self._fed.read, split.file.label)
            yield from self.layout.chunks_from(lines, starts_file=split.start == 0)
            return
        counted, path = 0, self._copies.get(split.file, split.file.path)
        with open(path, "rb") as raw, decompressed(raw, split.file) as content:
            for chunk in self.layout.chunks(content, split):
                done = min(max(raw.tell() - split.start, counted), split.size)
                self.count(BYTES_READ, done - counted)
                counted = done
                yield chunk

    def _account(self, split: Split, block: Block, records_before: int) -> None:
        bad = [
            BadRecord(split, self.layout.record_word, records_before + record, cause)
            for record, cause, _ in block.faults[:10]
        ]
        if bad and not self.layout.options.skip_bad_records:
            raise DataError(f"{bad[0]}. --skip-bad-records would skip such records")
        self.tally.note_skipped(bad)
        self.tally.checksum += block.checksum()
        self.count(SKIPPED, len(block.faults))
        self.count(POINTS, len(block))
        self.count(WEIGHTED, 0 if block.weights is None else int((block.weights != 1).sum()))
