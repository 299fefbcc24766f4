"""Reads bytes as the driver and its tasks would, without the cost of a run."""

import io
from typing import NamedTuple

import numpy as np

from mr_canopy.core.points import to_dense
from mr_canopy.errors import DataError
from mr_canopy.formats import recognise
from mr_canopy.formats.block import Block
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.splits import InputFile, cut, decompressed


class Read(NamedTuple):
    points: list
    names: list
    labels: dict
    weights: list
    faults: list  # of (line or record, counted from 1; cause)


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def layout_of(content, name="input", **options):
    file, options = InputFile(name, len(content), name), ReadOptions(**options)
    with decompressed(io.BytesIO(content), file) as stream:
        layout = recognise.layout_of(stream, file, options)
    if layout is None:
        raise DataError("the input is empty")
    return layout


def blocks_of(layout, content, name="input", split_size=1 << 30):
    file = InputFile(name, len(content), name)
    for split in cut(file, split_size if layout.splittable else 1 << 30):
        with decompressed(io.BytesIO(content), file) as stream:
            yield from map(layout.decode, layout.chunks(stream, split))


def block_of(*contents, name="input", split_size=1 << 30, **options):
    """All the records of these files, the first of which gives the layout."""
    contents = list(map(as_bytes, contents))
    layout = layout_of(contents[0], name, **options)
    blocks = [block for file in contents for block in blocks_of(layout, file, name, split_size)]
    return Block.joined(blocks or [Block(layout.no_points())])


def read(*contents, **options):
    return as_lists(block_of(*contents, **options))


def as_lists(block):
    points = to_dense(block.points)
    return Read(
        np.where(np.isnan(points), None, points).tolist(),
        list(block.names or [None] * len(block)),
        {column: list(cells) for column, cells in block.labels.items()},
        block.row_weights().tolist(),
        [(record + 1, cause) for record, cause, _ in block.faults],
    )
