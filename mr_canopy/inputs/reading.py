"""Splits, each as a stream of decoded blocks."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, islice, repeat
from pathlib import Path
from typing import IO, Any, TypeVar

from mr_canopy.core.threads import in_threads
from mr_canopy.errors import DataError, naming
from mr_canopy.formats.block import Block, Origin
from mr_canopy.formats.layout import Layout, LineLayout
from mr_canopy.formats.lines import LineReader
from mr_canopy.formats.splits import InputFile, Split, decompressed
from mr_canopy.inputs.tally import BYTES_READ, POINTS, SKIPPED, SPLITS, WEIGHTED, BadRecord, Tally
from mr_canopy.storage import Storages, is_remote

Result = TypeVar("Result")
_SMALL_BYTES, _OPENING_BYTES, _USUAL_EXPANSION = 64 << 10, 256, 20
_MOST_SMALL_CHUNKS = 2  # a file that yields more only looked small, because it is compressed


class Reader:
    """Reads splits, and keeps the tally of what they held.

    It opens their files itself, unless Hadoop or Spark has `fed` it the lines of its one split.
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
        """Each split in turn, once any remote files have been copied for `blocks_in` to read."""
        files = dict.fromkeys(split.file for split in self.all_splits)
        remote = [file for file in files if is_remote(file.path) and not self._fed]
        with ExitStack() as stack:
            if remote:
                # A task's working folder is on large disks, and is cleared if the task is killed.
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=os.getcwd())))
                self._copies = dict(zip(remote, Storages().fetch(remote, folder), strict=True))
            yield from self.all_splits

    def bundles(self) -> Iterator[list[Split]]:
        """As `splits`, but runs of small ones come together, for `joined`."""
        held, size = list[Split](), 0
        for split in self.splits():
            weight = split.size * (_USUAL_EXPANSION if split.file.codec else 1) + _OPENING_BYTES
            if held and (weight > _SMALL_BYTES or size > self.layout.chunk_bytes):
                yield held
                held, size = [], 0
            held.append(split)
            size += self.layout.chunk_bytes + 1 if weight > _SMALL_BYTES else weight
            if split is self.all_splits[-1]:  # after the loop, copies of remote files are gone
                yield held

    def joined(self, splits: Sequence[Split]) -> Block | None:
        """Small splits as one block. None, with nothing counted, if they must be read apart."""
        if len(splits) == 1:
            return None
        try:
            chunks = []
            for split in splits:
                chunks.append(list(islice(self._chunks(split, False), _MOST_SMALL_CHUNKS + 1)))
                if len(chunks[-1]) > _MOST_SMALL_CHUNKS:
                    return None
            found = self.layout.decode_together(chunks)
        except DataError:  # reading them apart raises it again, with the name of its file
            return None
        if found is None or found[0].faults or len(found[0]) == 0:
            return None
        block, sizes = found
        for split, (records, rows) in zip(splits, sizes, strict=True):
            block.origins.append(Origin(split, 0, 0, rows))
            self.tally.note_extent(split, records, rows)
        self._complete(block)
        self._account(block)
        self.count(SPLITS, len(splits))
        self.count(BYTES_READ, sum(split.size for split in splits))
        return block

    def map(self, work: Callable[[Block], Result]) -> Iterator[Result]:
        """`work` on each block that has points, in order. Threads may run ahead of the caller."""
        for splits in self.bundles():
            if (block := self.joined(splits)) is not None:
                yield work(block)
                continue
            for split in splits:
                with naming(split.file.label):
                    yield from in_threads(work, self.blocks_in(split), self.threads_for(split))

    def blocks(self) -> Iterator[Block]:
        return self.map(lambda block: block)

    def blocks_in(self, split: Split) -> Iterator[Block]:
        layout, records, rows = self.layout, 0, 0
        self.count(SPLITS, 1)
        with naming(split.file.label):
            for block in self.decoded(split):
                block.origins = [Origin(split, records, rows, block.rows)]
                records, rows = records + block.records, rows + block.rows
                self._complete(block)
                self._account(block)
                if block.rows if layout.keeps_cells else len(block):
                    yield block
        self.tally.note_extent(split, records, rows)

    def decoded(self, split: Split) -> Iterator[Block]:
        return in_threads(self.layout.decode, self._chunks(split), self.threads_for(split))

    def threads_for(self, split: Split) -> int:
        return self.threads if split.size > self.layout.chunk_bytes // 4 else 1

    def _chunks(self, split: Split, counts: bool = True) -> Iterator[Any]:
        if self._fed:
            assert isinstance(self.layout, LineLayout)
            lines = LineReader(self._fed.read, split.file.label)
            yield from self.layout.chunks_from(lines, starts_file=split.start == 0)
            return
        counted, path = 0, self._copies.get(split.file, split.file.path)
        with open(path, "rb") as raw, decompressed(raw, split.file) as content:
            for chunk in self.layout.chunks(content, split):
                done = min(max(raw.tell() - split.start, counted), split.size)
                self.count(BYTES_READ, done - counted if counts else 0)
                counted = done
                yield chunk

    def _complete(self, block: Block) -> None:
        """Fill in missing values, and add the columns that the names of folders give."""
        if self.layout.means is not None:
            block.fill(self.layout.means)
        partitions = [origin.split.file.partition for origin in block.origins]
        for key in dict.fromkeys(chain(*partitions)):
            sizes = (origin.rows for origin in block.origins)
            values = list(chain(*map(repeat, (some.get(key, "") for some in partitions), sizes)))
            # Only a block from one file can have bad records, and its values are all the same.
            block.labels.setdefault(key, values[: len(block)])
            if self.layout.keeps_cells:
                block.cells.setdefault(key, values)

    def _account(self, block: Block) -> None:
        split, records_before, *_ = block.origins[0]
        bad = [
            BadRecord(split, self.layout.record_word, records_before + record, cause)
            for record, cause, _ in block.faults[:10]
        ]
        if bad and not self.layout.options.skip_bad_records:
            raise bad[0].refusal()
        self.tally.note_skipped(bad)
        self.tally.checksum += block.checksum()
        self.count(SKIPPED, len(block.faults))
        self.count(POINTS, len(block))
        self.count(WEIGHTED, 0 if block.weights is None else int((block.weights != 1).sum()))
