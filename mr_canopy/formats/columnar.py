"""Parquet and ORC: columns of numbers, or one of vectors. Needs pyarrow, the `parquet` extra."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate, pairwise
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mr_canopy.errors import DataError
from mr_canopy.formats.arrow_values import Vectors, floats, is_numeric, is_vector, texts
from mr_canopy.formats.block import Block
from mr_canopy.formats.fields import Field
from mr_canopy.formats.layout import Layout
from mr_canopy.formats.options import OF_COLUMNS, ReadOptions
from mr_canopy.formats.splits import Split
from mr_canopy.formats.tables.columns import choose_roles, listed
from mr_canopy.formats.tables.purposes import Column, Profile

_FIRST_ROWS = 1000
_DOCUMENTS_AT_ONCE = 4096
_LARGEST_BATCH_BYTES = 32 << 20


class Columnar(Layout):
    record_word = "row"
    takes = OF_COLUMNS

    def __init__(self, file: IO[bytes], options: ReadOptions) -> None:
        super().__init__(options)
        with self._named_errors():
            schema, first = self.start_of(file)
            self._choose_columns(schema, first)
            if self._vector and first is not None:
                vectors = Vectors(first[self._vector])
                sizes = Counter(vectors.sizes[vectors.sizes > 0].tolist())
                self.dimensions = max(sizes, key=sizes.__getitem__, default=0)
                self.sparse = bool(vectors.is_sparse.any())
            self._most_rows = _DOCUMENTS_AT_ONCE if first is None else _rows_that_fit(first)
        self.is_empty = first is None

    def start_of(self, file: IO[bytes]) -> tuple[Any, Any]:
        """The schema, and the first rows if there are any."""
        raise NotImplementedError

    def batches(self, file: IO[bytes], split: Split, rows: int) -> Iterator[Any]:
        """A split's share of the rows. Shares ignore row groups, which may be few and huge."""
        raise NotImplementedError

    def describe(self) -> str:
        shape = "" if self.options.documents else f", {self.shape()}"
        return f"{type(self).__name__}{shape}; {self._roles.describe(self._table)}"

    def chunks(self, file: IO[bytes], split: Split) -> Iterator[Any]:
        is_narrow = self.sparse or self.options.documents
        rows = _DOCUMENTS_AT_ONCE if is_narrow else self.chunk_bytes // (8 * self.dimensions or 1)
        with self._named_errors():
            for batch in self.batches(file, split, min(rows, self._most_rows) or 1):
                batch.validate(full=True)
                yield batch

    def decode(self, chunk: Any) -> Block:
        with self._named_errors():
            if self._vector:
                points, causes = Vectors(chunk[self._vector]).points(self.dimensions, self.sparse)
            else:
                points, causes = np.empty((len(chunk), self.dimensions)), {}
                for position, name in enumerate(self.columns or ()):
                    points[:, position] = floats(chunk[name])
            block = Block(
                points, labels={name: texts(chunk[name], "") for name in self.label_columns}
            )
            if self._roles.id is not None:
                block.names = texts(chunk[self.id_field], None)
            if self.keeps_cells:
                block.cells = {n: chunk[n] for n in chunk.schema.names if n != self._vector}
        return block.without_unusable_values(self.options.allows_missing, causes)

    def columns_to_read(self, schema: Any) -> list[str]:
        """For a table of results, these include any that a later file adds."""
        self._check_schema(schema)
        scalars = [f.name for f in schema if self.keeps_cells and not pa.types.is_nested(f.type)]
        return list(dict.fromkeys(self._needed + scalars))

    def _check_schema(self, schema: Any) -> None:
        """Hold a file's columns to those of the first."""
        _refuse_repeated(schema.names)
        if missing := set(self._needed) - set(schema.names):
            raise DataError(f"it lacks the column {min(missing)!r} of the first file")
        features = {self._table[at].name for at in self._roles.features}
        fits = is_vector if self._vector else is_numeric
        for name in self._needed:
            kind = schema.field(name).type
            if not fits(kind) if name in features else pa.types.is_nested(kind):
                raise DataError(f"its column {name!r} is of {kind}, unlike the first file's")
        added = [name for name in schema.names if name not in self._first_names]
        if added and not (self.options.chooses_columns or self._vector):
            raise DataError(
                f"it has {listed(added)}, which the first file lacks; "
                "choose the features with --columns"
            )

    def _choose_columns(self, schema: Any, first: Any) -> None:
        _refuse_repeated(schema.names)
        self._first_names = frozenset(schema.names)
        usable = [f for f in schema if is_vector(f.type) or not pa.types.is_nested(f.type)]
        self._table = [_column(field, first) for field in usable]
        roles = choose_roles(self._table, self.options)
        labels = [at for at in roles.labels if not self._table[at].is_vector]
        self._roles = roles = roles._replace(labels=labels)
        roles.apply(self, self._table)
        self._vector = None if roles.vector is None else self._table[roles.vector].name
        used = {*roles.features, *roles.labels, roles.id}
        self._needed = [column.name for at, column in enumerate(self._table) if at in used]
        nested = [f.name for f in schema if pa.types.is_nested(f.type) and f.name != self._vector]
        if nested:
            self.notices.append(f"Not read, since they are nested: {listed(nested)}.")

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except MemoryError:  # Arrow's own is also an ArrowException, but the file is not at fault
            raise
        except (pa.ArrowException, OSError, UnicodeDecodeError, KeyError) as error:
            reason = " ".join(str(error).split())[:120]
            raise DataError(
                f"it is not a readable {type(self).__name__} file; it may be truncated ({reason!r})"
            ) from None


class Parquet(Columnar):
    def start_of(self, file: IO[bytes]) -> tuple[Any, Any]:
        source = self._opened(file)
        first = next(source.iter_batches(_FIRST_ROWS, use_threads=False), None)
        return source.schema_arrow, first

    def batches(self, file: IO[bytes], split: Split, rows: int) -> Iterator[Any]:
        source = self._opened(file)
        names = self.columns_to_read(source.schema_arrow)
        sizes = [source.metadata.row_group(at).num_rows for at in range(source.num_row_groups)]
        start, stop = (
            sum(sizes) * at // split.file.size for at in (split.start, split.start + split.size)
        )
        for group, (first, end) in enumerate(pairwise(accumulate(sizes, initial=0))):
            if first < stop and end > start:
                found = source.iter_batches(rows, [group], names, use_threads=False)
                yield from _rows_among(found, start - first, min(stop, end) - first)

    @staticmethod
    def _opened(file: IO[bytes]) -> Any:
        return pq.ParquetFile(
            file,
            buffer_size=1 << 16,
            pre_buffer=False,
            page_checksum_verification=True,
            coerce_int96_timestamp_unit="us",  # as nanoseconds, the year 9999 would overflow
        )


class ORC(Columnar):
    """pyarrow reads a whole stripe at a time, and cannot say beforehand how many rows it has."""

    def start_of(self, file: IO[bytes]) -> tuple[Any, Any]:
        source = self._opened(file)
        return source.schema, source.read_stripe(0)[:_FIRST_ROWS] if source.nrows else None

    def batches(self, file: IO[bytes], split: Split, rows: int) -> Iterator[Any]:
        source, size = self._opened(file), split.file.size
        if not source.nrows:  # Hive writes these with no columns
            return
        names = self.columns_to_read(source.schema)
        ends = (split.start, split.start + split.size)
        for number in range(source.nstripes):
            start, stop = (min(max(at * source.nstripes - number * size, 0), size) for at in ends)
            if start < stop:
                stripe = source.read_stripe(number, names)
                share = stripe[len(stripe) * start // size : len(stripe) * stop // size]
                yield from (share[at : at + rows] for at in range(0, len(share), rows))

    @staticmethod
    def _opened(file: IO[bytes]) -> Any:
        from pyarrow import orc

        return orc.ORCFile(file)


def _rows_that_fit(first: Any) -> int:
    """How many rows like these a batch may hold. Long texts can far outweigh the features."""
    columns = (
        c.dictionary_decode() if pa.types.is_dictionary(c.type) else c for c in first.columns
    )
    return _LARGEST_BATCH_BYTES * len(first) // (sum(int(c.nbytes) for c in columns) + 1)


def _refuse_repeated(names: list[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(f"several of its columns are named {repeated[0]!r}; rename all but one")


def _column(field: Any, first: Any) -> Column:
    column = Column(field.name, is_numeric(field.type), is_vector=is_vector(field.type))
    if first is None or column.is_vector:
        return column
    profile = Profile.of(floats(first[field.name])) if column.numeric else column.profile
    return column._replace(profile=profile, kind=Field.of(first[field.name]).kind)


def _rows_among(batches: Iterator[Any], start: int, stop: int) -> Iterator[Any]:
    position = 0
    for batch in batches:
        if position + len(batch) > start:
            skipped = max(start - position, 0)
            yield batch.slice(skipped, stop - position - skipped)
        position += len(batch)
        if position >= stop:
            return
    if position < stop:
        raise DataError("a row group is shorter than the footer says; it is corrupt")
