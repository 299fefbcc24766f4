"""A matrix saved by `numpy.save`, with a point in each row."""

import tokenize
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from mr_canopy.errors import DataError
from mr_canopy.formats.block import Block
from mr_canopy.formats.layout import Layout
from mr_canopy.formats.lines import MAX_LINE_BYTES
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.splits import Split

MAGIC = b"\x93NUMPY"
_MOST_COLUMNS = MAX_LINE_BYTES // 8  # so that a row takes no more memory than a line may


class _Header(NamedTuple):
    rows: int
    width: int
    dtype: np.dtype[Any]
    by_column: bool
    size: int


class Npy(Layout):
    record_word = "row"

    def __init__(self, file: IO[bytes], options: ReadOptions) -> None:
        super().__init__(options)
        self.dimensions = _read_header(file).width

    def describe(self) -> str:
        return f"a numpy matrix, {self.shape()}"

    def chunks(self, file: IO[bytes], split: Split) -> Iterator[NDArray[Any]]:
        header = _read_header(file)
        if header.width != self.dimensions:
            raise DataError(f"it has {header.width:,} columns, the first file {self.dimensions:,}")
        item, row_bytes = header.dtype.itemsize, header.width * header.dtype.itemsize
        expected = header.size + header.rows * row_bytes
        if not split.file.codec and split.file.size != expected:
            raise DataError(
                f"its header calls for {expected:,} bytes, but it has {split.file.size:,}; "
                "it is truncated, or holds several arrays"
            )

        def first_row_from(offset: int) -> int:
            return min(max(-((header.size - offset) // row_bytes), 0), header.rows)

        def read(position: int, count: int) -> NDArray[Any]:
            file.seek(header.size + position * item)
            data = file.read(count * item)
            if len(data) < count * item:
                raise DataError("it is truncated")
            return np.frombuffer(data, header.dtype)

        stop = header.rows if split.stop is None else first_row_from(split.stop)
        step = max(1, self.chunk_bytes // (8 * header.width))
        for start in range(first_row_from(split.start), stop, step):
            count = min(step, stop - start)
            if header.by_column:
                yield np.column_stack(
                    [read(at * header.rows + start, count) for at in range(header.width)]
                )
            else:
                yield read(start * header.width, count * header.width).reshape(count, -1)
        # Only reading past the end makes gzip compare its checksum.
        if split.file.codec and file.read(1):
            raise DataError("it is longer than its header says; it may hold several arrays")

    def decode(self, chunk: NDArray[Any]) -> Block:
        with np.errstate(invalid="ignore", over="ignore"):
            block = Block(chunk.astype(float))
        return block.without_unusable_values(self.options.allows_missing)


def _read_header(file: IO[bytes]) -> _Header:
    try:
        major, _ = npy.read_magic(file)
        read = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
        shape, by_column, dtype = read(_Bounded(file))
    except (ValueError, SyntaxError, TypeError, RecursionError, tokenize.TokenError) as error:
        raise DataError(f"it is not a readable .npy file ({str(error)[:80]!r})") from None
    if dtype.kind not in "biuf":
        raise DataError(f"it holds {dtype}, not plain real numbers")
    rows, width = (*shape, 1, 1)[:2]
    if len(shape) not in (1, 2) or not 0 <= rows < 1 << 40 or width < 1:
        raise DataError(f"it has the shape {shape}, but must be a matrix with a point in each row")
    if width > _MOST_COLUMNS:
        raise DataError(
            f"it has {width:,} columns, and the limit is {_MOST_COLUMNS:,}; "
            "it must have a point in each row"
        )
    return _Header(rows, width, dtype, by_column, file.tell())


class _Bounded:
    """Keeps a corrupt header from asking for gigabytes."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def read(self, size: int = -1) -> bytes:
        if not 0 <= size <= 1 << 16:
            raise ValueError("the header is too long")
        return self._file.read(size)
