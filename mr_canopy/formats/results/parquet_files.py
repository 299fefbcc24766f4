"""A table of results as Parquet. Needs pyarrow, the `parquet` extra."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mr_canopy.core.points import is_sparse, starts_of, to_dense
from mr_canopy.formats.fields import BOOL, FLOAT, INT, NULL, SPARK_VECTOR, TEXT, Columns, Values
from mr_canopy.formats.results.table_files import (
    DENSE,
    IDS,
    ROWS_AT_ONCE,
    SPARSE,
    TableFile,
    Vectors,
)

_GROUP_BYTES = 16 << 20
_COMPACT = {"dictionary_pagesize_limit": 1 << 16}
_QUICK = {"compression": "none", "use_dictionary": False, "write_statistics": False}
_SPARK_TYPES = (pa.int8(), pa.int32(), pa.list_(pa.int32()), pa.list_(pa.float64()))
_TYPES = {
    NULL: pa.string(),
    BOOL: pa.bool_(),
    INT: pa.int64(),
    FLOAT: pa.float64(),
    TEXT: pa.string(),
    IDS: pa.list_(pa.int64()),
    DENSE: pa.list_(pa.float64()),
    SPARSE: pa.struct(list(zip(SPARK_VECTOR, _SPARK_TYPES, strict=True))),
}


class ParquetFile(TableFile):
    def __init__(self, file: IO[bytes], kinds: Mapping[str, str], is_draft: bool = False) -> None:
        super().__init__(file, kinds)
        self._schema = pa.schema({name: _type_of(kind) for name, kind in kinds.items()})
        self._writer = pq.ParquetWriter(file, self._schema, **(_QUICK if is_draft else _COMPACT))
        self._held: list[Any] = []
        self._held_bytes = 0

    def write(self, columns: Columns, count: int) -> None:
        arrays = [_array(columns[field.name], field.type, count) for field in self._schema]
        self._add(pa.record_batch(arrays, schema=self._schema))

    def close(self) -> None:
        self._flush()
        self._writer.close()

    @classmethod
    def join(cls, parts: Sequence[Path], kinds: Mapping[str, str]) -> None:
        draft = parts[0].with_suffix(".draft")
        with draft.open("wb") as file:
            whole = cls(file, kinds)
            for part in parts:
                for batch in _batches(part):
                    whole.write(dict(zip(kinds, batch.columns, strict=True)), len(batch))
            whole.close()
        draft.replace(parts[0])

    @classmethod
    def read(cls, path: Path, kinds: Mapping[str, str]) -> Iterator[Columns]:
        return (batch.to_pydict() for batch in _batches(path, list(kinds)))

    @classmethod
    def frame(cls, parts: Sequence[Path], kinds: Mapping[str, str]) -> Any:
        import pandas

        table = pa.concat_tables(map(_whole, parts))
        frame = table.to_pandas()
        for name, column in zip(table.column_names, table.columns, strict=True):
            if pa.types.is_integer(column.type) and column.null_count:
                # As floats, ids could lose digits.
                nulls, whole = column.is_null().to_numpy(), column.fill_null(0).to_numpy()
                frame[name] = pandas.arrays.IntegerArray(whole, nulls, copy=True)
        return frame

    def _add(self, batch: Any) -> None:
        self._held.append(batch)
        self._held_bytes += batch.nbytes
        if self._held_bytes > _GROUP_BYTES:
            self._flush()

    def _flush(self) -> None:
        if self._held:
            self._writer.write_table(pa.Table.from_batches(self._held))
        self._held, self._held_bytes = [], 0


def _type_of(kind: str) -> Any:
    if kind in _TYPES:
        return _TYPES[kind]
    from mr_canopy.formats.arrow_values import type_of  # slow to import

    return type_of(kind)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with path.open("rb") as raw:  # pyarrow itself opens only paths that are UTF-8
        yield pq.ParquetFile(raw, pre_buffer=False)


def _whole(path: Path) -> Any:
    with _opened(path) as file:
        return file.read()


def _batches(path: Path, columns: list[str] | None = None) -> Iterator[Any]:
    with _opened(path) as file:
        for group in range(file.num_row_groups):
            yield from file.iter_batches(ROWS_AT_ONCE, [group], columns, use_threads=False)


def _array(values: Values, arrow_type: Any, count: int) -> Any:
    if isinstance(values, Vectors):
        return _vectors(values, arrow_type, count)
    built = values if isinstance(values, pa.Array) else _from_buffers(values)
    if built is None:
        built = pa.array(values, arrow_type if pa.types.is_nested(arrow_type) else None)
    return built if built.type == arrow_type else built.cast(arrow_type)


def _vectors(column: Vectors, arrow_type: Any, count: int) -> Any:
    points, rows = column
    if is_sparse(points):
        lists = (pa.ListArray.from_arrays(points.indptr, v) for v in (points.indices, points.data))
        sizes = np.zeros(len(rows), np.int8), np.full(len(rows), points.shape[1], np.int32)
        vectors = pa.StructArray.from_arrays([*sizes, *lists], SPARK_VECTOR)
    else:
        vectors = pa.FixedSizeListArray.from_arrays(to_dense(points).ravel(), points.shape[1])
    places = np.full(count, -1)
    places[rows] = np.arange(len(rows))
    return vectors.cast(arrow_type).take(pa.array(places, mask=places < 0))


def _from_buffers(values: Values) -> Any:
    """Build an array of numbers or of ASCII text, or return None for any other values.

    `pa.array` would first import pandas, which takes longer than writing most tables.
    """
    types = set(map(type, values)) if isinstance(values, list) else None
    if types == {str} and (text := "".join(values)).isascii():
        starts = starts_of(np.fromiter(map(len, values), np.int64, len(values)))
        buffers = [None, pa.py_buffer(starts.astype(np.int32)), pa.py_buffer(text.encode())]
        return pa.Array.from_buffers(pa.string(), len(values), buffers)
    if types not in (None, {int}, {float}):
        return None
    numbers = np.ascontiguousarray(values)
    if numbers.dtype == bool:
        return pa.Array.from_buffers(pa.bool_(), len(numbers), [None, _bits(numbers)])
    buffers = [_bits(numbers == numbers), pa.py_buffer(numbers)]
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), buffers)


def _bits(mask: np.ndarray) -> Any:
    return pa.py_buffer(np.packbits(mask, bitorder="little"))
