"""Parquet: numeric columns, or one column of lists. Needs pyarrow, the `parquet` extra."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mr_canopy.core.points import Floats
from mr_canopy.errors import DataError
from mr_canopy.formats.block import Block
from mr_canopy.formats.layout import Layout
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.splits import Split
from mr_canopy.formats.tables.columns import Column, choose_roles

_PANDAS_INDEX = "__index_level_0__"


class Parquet(Layout):
    record_word = "row"

    def __init__(self, file: IO[bytes], options: ReadOptions) -> None:
        super().__init__(options)
        with _named_errors():
            source = _opened(file)
            self._choose_columns(source.schema_arrow)
            if self._list:
                first = next(source.iter_batches(256, columns=[self._list]), None)
                lengths = [] if first is None else _lengths(first[0]).tolist()
                self.dimensions = max(filter(None, lengths), key=lengths.count, default=0)
                self.columns = self.attributes = None

    def describe(self) -> str:
        return f"Parquet, {self.shape()}; {self._roles.describe(self._table)}"

    def chunks(self, file: IO[bytes], split: Split) -> Iterator[Any]:
        """A split takes its share of the file's rows, since row groups may be few and huge."""
        with _named_errors():
            source = _opened(file)
            if missing := set(self._needed) - set(source.schema_arrow.names):
                raise DataError(f"it lacks the column {min(missing)!r} of the first file")
            sizes = [source.metadata.row_group(at).num_rows for at in range(source.num_row_groups)]
            start, stop = (
                sum(sizes) * at // split.file.size for at in (split.start, split.start + split.size)
            )
            for group, (first, end) in enumerate(pairwise(accumulate(sizes, initial=0))):
                if first < stop and end > start:
                    yield from self._rows(source, group, start - first, min(stop, end) - first)

    def _rows(self, source: Any, group: int, start: int, stop: int) -> Iterator[Any]:
        """Those in a range, counted from the start of a row group."""
        step, position = max(1, self.chunk_bytes // (8 * max(1, self.dimensions))), 0
        for batch in source.iter_batches(step, [group], self._needed, use_threads=False):
            batch.validate(full=True)
            if position + len(batch) > start:
                skipped = max(start - position, 0)
                yield batch.slice(skipped, stop - position - skipped)
            position += len(batch)
            if position >= stop:
                return
        if position < stop:
            raise DataError("a row group is shorter than the footer says; it is corrupt")

    def decode(self, chunk: Any) -> Block:
        with _named_errors():
            points, causes = (
                self._from_lists(chunk[self._list]) if self._list else self._from_columns(chunk)
            )
            block = Block(
                points, labels={name: _texts(chunk[name], "") for name in self.label_columns}
            )
            if self._roles.id is not None:
                block.names = _texts(chunk[self._table[self._roles.id].name], None)
        return block.without_unusable_values(self.options.allows_missing, causes)

    def _choose_columns(self, schema: Any) -> None:
        options = self.options
        lists = [field.name for field in schema if _is_list(field.type)]
        lists = [name for name in lists if name not in options.ignore_columns]
        wanted = [options.vector_field] if options.vector_field else options.columns
        if not wanted and len(lists) > 1:
            raise DataError(f"{' and '.join(lists)} all hold lists; choose one with --vector-field")
        wanted = wanted or lists
        self._list = wanted[0] if len(wanted) == 1 and wanted[0] in lists else None
        if self._list:
            options = replace(options, columns=[self._list])
        if _PANDAS_INDEX in schema.names and not options.id_column and "id" not in schema.names:
            options = replace(options, id_column=_PANDAS_INDEX)
        self._table = [
            Column(field.name, _is_numeric(field.type) or field.name == self._list)
            for field in schema
            if field.name == self._list
            or not (pa.types.is_nested(field.type) or pa.types.is_binary(field.type))
        ]
        self._roles = choose_roles(self._table, options)
        self._roles.apply(self, self._table)
        self._needed = [column.name for column in self._table]

    def _from_columns(self, batch: Any) -> tuple[Floats, dict[int, str]]:
        points = np.empty((len(batch), self.dimensions))
        for position, name in enumerate(self.columns or ()):
            points[:, position] = _floats(batch[name])
        return points, {}

    def _from_lists(self, lists: Any) -> tuple[Floats, dict[int, str]]:
        lengths = _lengths(lists)
        right = lengths == self.dimensions
        points = np.zeros((len(lists), self.dimensions))
        points[right] = _floats(lists.filter(right).flatten()).reshape(-1, self.dimensions)
        return points, {
            row: f"the list has {lengths[row]:,} values, the others {self.dimensions:,}"
            for row in np.flatnonzero(~right).tolist()
        }


def _opened(file: IO[bytes]) -> Any:
    return pq.ParquetFile(
        file, buffer_size=1 << 16, pre_buffer=False, page_checksum_verification=True
    )


@contextmanager
def _named_errors() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError, KeyError) as error:
        reason = " ".join(str(error).split())[:120]
        raise DataError(
            f"it is not a readable Parquet file; it may be truncated ({reason!r})"
        ) from None


def _is_numeric(kind: Any) -> bool:
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def _is_list(kind: Any) -> bool:
    tests = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)
    return any(test(kind) for test in tests) and _is_numeric(kind.value_type)


def _lengths(lists: Any) -> np.ndarray:
    return pc.list_value_length(lists).fill_null(0).to_numpy()


def _floats(column: Any) -> Floats:
    return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _texts(column: Any, missing: str | None) -> list[Any]:
    texts = column.cast(pa.large_string())
    return (texts if missing is None else texts.fill_null(missing)).to_pylist()
