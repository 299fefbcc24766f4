"""Finds out what the input is. The driver looks at its first bytes, and tasks at any more."""

from collections.abc import Iterator
from dataclasses import replace

from mr_canopy.errors import DataError
from mr_canopy.formats import recognise
from mr_canopy.formats.block import Block
from mr_canopy.formats.layout import Layout
from mr_canopy.formats.libsvm import Libsvm
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.splits import InputFile, decompressed
from mr_canopy.jobs import running
from mr_canopy.jobs.base import Job
from mr_canopy.jobs.reading import SplitReader, map_blocks, naming
from mr_canopy.runners.engine import Engine
from mr_canopy.runners.plan import Dataset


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
        measured = replace(
            layout.options, dimensions=max(highest + zero_based, 1), zero_based=zero_based
        )
        dataset = replace(dataset, layout=Libsvm(measured))
    return dataset


def first_layout(engine: Engine, files: list[InputFile], options: ReadOptions) -> Layout | None:
    """The layout of the first file that has records."""
    return next(filter(None, (_layout(engine, file, options) for file in files if file.size)), None)


def _layout(engine: Engine, file: InputFile, options: ReadOptions) -> Layout | None:
    with (
        naming(file.label),
        engine.storages(file.path).open_seekable(file.path) as raw,
        decompressed(raw, file) as content,
    ):
        return recognise.layout_of(content, file, options)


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
