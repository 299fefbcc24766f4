"""Finds out what the input is. The driver looks at its first bytes, and tasks at any more."""

import io
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any

from mr_canopy.errors import DataError
from mr_canopy.formats import recognise
from mr_canopy.formats.block import Block
from mr_canopy.formats.layout import Layout
from mr_canopy.formats.libsvm import Libsvm
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.splits import InputFile, Split, decompressed
from mr_canopy.jobs import running
from mr_canopy.jobs.base import Job
from mr_canopy.jobs.reading import SplitReader, map_blocks, naming
from mr_canopy.runners.engine import Engine
from mr_canopy.runners.plan import Cut, Dataset
from mr_canopy.storage import is_remote

_REMOTE_HEAD_BYTES = 16 << 20  # holds the first block of a SequenceFile


def survey(
    engine: Engine, files: list[InputFile], roots: list[str], options: ReadOptions
) -> Dataset:
    files = [file for file in files if file.size or options.documents]
    files, roots = engine.staged(files, roots) if files else (files, roots)
    layout = first_layout(engine, files, options)
    if layout is None:
        raise DataError("the input is empty: there are no points")
    dataset = Dataset(files, layout, roots)
    if isinstance(layout, Libsvm) and not layout.is_measured:
        lowest, highest = running.summarise(engine, IndexRangeJob, None, dataset).summary
        zero_based = lowest == 0 if options.zero_based is None else options.zero_based
        measured = replace(options, dimensions=max(highest + zero_based, 1), zero_based=zero_based)
        dataset = replace(dataset, layout=Libsvm(measured))
    return dataset


def first_layout(engine: Engine, files: list[InputFile], options: ReadOptions) -> Layout | None:
    """The layout of the first file that has records."""
    return next(filter(None, (_layout(engine, file, options) for file in files if file.size)), None)


def layout_of(content: IO[bytes], file: InputFile, options: ReadOptions) -> Layout | None:
    """The layout of a seekable file, or None if it has no records."""
    head = content.read(64)
    if binary := recognise.binary_format(head, options):
        content.seek(0)
        return recognise.recognise_binary(binary, content, options)
    return recognise.recognise_text(recognise.read_sample(content, file, head, options), options)


def _layout(engine: Engine, file: InputFile, options: ReadOptions) -> Layout | None:
    with (
        naming(file.label),
        engine.storages(file.path).open(file.path) as raw,
        decompressed(raw, file) as content,
    ):
        if not is_remote(file.path):
            return layout_of(content, file, options)
        head = content.read(64)
        binary = recognise.binary_format(head, options)
        if binary is None:
            return recognise.recognise_text(
                recognise.read_sample(content, file, head, options), options
            )
        if binary != "parquet":
            return layout_of(io.BytesIO(head + content.read(_REMOTE_HEAD_BYTES)), file, options)
    # Parquet describes itself at its end, which `hadoop fs` can reach only by reading it all.
    return running.summarise(
        engine, LayoutJob, options, Dataset([file], _Unknown(options), [])
    ).summary


class _Unknown(Layout):
    """Reads a file only as far as is needed to recognise it."""

    def chunks(self, file: IO[bytes], split: Split) -> Iterator[Any]:
        self.found = layout_of(file, split.file, self.options)
        return iter(())


class LayoutJob(Job[ReadOptions, Layout | None]):
    title = "Reading the schema"
    cut = Cut.WHOLE

    def map_splits(self, splits: Iterator[SplitReader]) -> Layout | None:
        list(map_blocks(splits, len))
        assert isinstance(self.input.layout, _Unknown)
        return self.input.layout.found

    def merge(self, summaries: Iterator[Layout | None]) -> Layout | None:
        return next(summaries)


class IndexRangeJob(Job[None, tuple[int, int]]):
    """The lowest and highest index of sparse input that does not state its size."""

    title = "Finding the dimensions"

    def map_splits(self, splits: Iterator[SplitReader]) -> tuple[int, int]:
        return self.merge(map_blocks(splits, _index_range))

    def merge(self, summaries: Iterator[tuple[int, int]]) -> tuple[int, int]:
        lowest, highest = zip((1, 0), *summaries, strict=True)
        return min(lowest), max(highest)


def _index_range(block: Block) -> tuple[int, int]:
    indices = block.points.indices
    return int(indices.min(initial=1)), int(indices.max(initial=0))
