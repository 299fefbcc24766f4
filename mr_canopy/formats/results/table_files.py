"""The files of a table of results: CSV and JSON lines here, and Parquet in `parquet_files`."""

import csv
import io
import math
import shutil
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, islice
from pathlib import Path
from types import NoneType
from typing import IO, Any, ClassVar, NamedTuple

import numpy as np
import orjson

from mr_canopy.core.points import Ints, Points
from mr_canopy.errors import UsageError
from mr_canopy.formats import numbers
from mr_canopy.formats.fields import (
    BOOL,
    FLOAT,
    INT,
    NULL,
    Columns,
    Field,
    Values,
    as_text,
    fitted,
)
from mr_canopy.formats.lines import MAX_LINE_BYTES
from mr_canopy.formats.results import spreadsheet
from mr_canopy.formats.results.records import Piece, interleaved, spelled_texts
from mr_canopy.formats.tables.cells import NumberStyle

TABLE_FORMATS = ("csv", "jsonl", "parquet")
IDS, DENSE, SPARSE = "ids", "dense", "sparse"  # the kinds of our own columns that are nested
ROWS_AT_ONCE = 1 << 14


class Vectors(NamedTuple):
    """A column of points. The other rows are null."""

    points: Points
    rows: Ints


class TableFile:
    """A file of a table, open for writing. `kinds` has the kind of each column, in order.

    A draft will be read only by `join`, so it is written quickly rather than compactly.
    """

    keeps_text: ClassVar[bool] = False  # a cell is written as it was spelled, whatever its kind

    def __init__(self, file: IO[bytes], kinds: Mapping[str, str], is_draft: bool = False) -> None:
        self._file, self._kinds = file, kinds

    def write(self, columns: Columns, count: int) -> None:
        raise NotImplementedError

    def close(self) -> None:
        pass

    @classmethod
    def join(cls, parts: Sequence[Path], kinds: Mapping[str, str]) -> None:
        """Append the rows of the others to the first."""
        cls(head := io.BytesIO(), kinds)
        with parts[0].open("ab") as whole:
            for part in parts[1:]:
                with part.open("rb") as file:
                    file.seek(head.tell())
                    shutil.copyfileobj(file, whole, 1 << 20)

    @classmethod
    def read(cls, path: Path, kinds: Mapping[str, str]) -> Iterator[Columns]:
        """Read the columns that `kinds` names, some rows at a time, as lists of plain values."""
        raise NotImplementedError

    @classmethod
    def frame(cls, parts: Sequence[Path], kinds: Mapping[str, str]) -> Any:
        """Read the whole table as a DataFrame."""
        import pandas

        whole: Columns = {name: [] for name in kinds}
        for columns in (columns for part in parts for columns in cls.read(part, kinds)):
            for name, values in columns.items():
                whole[name] += values
        for name, kind in kinds.items():
            if cls.keeps_text and kind == NULL:  # only the whole column shows what it holds
                whole[name] = fitted(whole[name], Field(NULL, NumberStyle()))[0]
            if set(map(type, whole[name])) == {int, type(None)}:  # as floats, ids could lose digits
                whole[name] = pandas.array(whole[name])
        return pandas.DataFrame(whole)


class JsonLinesFile(TableFile):
    def write(self, columns: Columns, count: int) -> None:
        pieces: list[Piece] = []
        for name, kind in self._kinds.items():
            pieces += [b",", orjson.dumps(name), b":", _as_json(columns[name], kind, count)]
        self._file.write(interleaved(count, [b"{", *pieces[1:], b"}\n"]))

    @classmethod
    def read(cls, path: Path, kinds: Mapping[str, str]) -> Iterator[Columns]:
        with path.open("rb") as file:
            for rows in _batches(map(orjson.loads, file)):
                yield {name: [row[name] for row in rows] for name in kinds}


class CsvFile(TableFile):
    keeps_text = True

    def __init__(self, file: IO[bytes], kinds: Mapping[str, str], is_draft: bool = False) -> None:
        super().__init__(file, kinds)
        file.write(b",".join(spreadsheet.fields(list(kinds))) + b"\n")

    def write(self, columns: Columns, count: int) -> None:
        pieces: list[Piece] = []
        given = [
            (_with_infinities(plain(columns[name])), kind) for name, kind in self._kinds.items()
        ]
        # Numbers are quickest to spell a whole matrix at a time.
        for dtype, run in groupby(given, lambda column: str(getattr(column[0], "dtype", ""))):
            if dtype:
                rows = numbers.spelled(matrix := np.column_stack([values for values, _ in run]))
                has_nulls = not np.isfinite(matrix).all()
                pieces += [b",", [row.replace(b"null", b"") for row in rows] if has_nulls else rows]
            else:
                pieces += [piece for some in run for piece in (b",", _as_fields(*some, count))]
        self._file.write(interleaved(count, [*pieces[1:], b"\n"]))

    @classmethod
    def read(cls, path: Path, kinds: Mapping[str, str]) -> Iterator[Columns]:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
        with path.open(encoding="utf-8", newline="") as file:
            lines = csv.reader(file)
            names = list(map(spreadsheet.unguarded, next(lines)))
            for rows in _batches(lines):
                cells = dict(zip(names, zip(*rows, strict=True), strict=True))
                yield {name: _from_fields(cells[name], kind) for name, kind in kinds.items()}


def table_file(format: str) -> type[TableFile]:
    if format != "parquet":
        return CsvFile if format == "csv" else JsonLinesFile
    try:
        from mr_canopy.formats.results.parquet_files import ParquetFile
    except ModuleNotFoundError as error:
        raise UsageError(f"writing Parquet needs {error.name}: pip install pyarrow") from None
    return ParquetFile


def plain(values: Values) -> Values:
    """Turn one of Arrow's arrays into a list or a numpy array. Leave any other as it is."""
    if isinstance(values, list | np.ndarray | Vectors):
        return values
    from mr_canopy.formats.arrow_values import as_json

    return as_json(values)


def _with_infinities(values: Values) -> Values:
    """The quick way to spell numbers is JSON's, which has no infinity."""
    if isinstance(values, np.ndarray) and values.dtype.kind == "f" and np.isinf(values).any():
        return [None if math.isnan(value) else value for value in values.tolist()]
    return values


def _as_json(values: Values, kind: str, count: int) -> list[bytes]:
    values = plain(values)
    if isinstance(values, Vectors):
        template, spelled = b"%b".join(numbers.brackets(values.points)), [b"null"] * count
        for row, vector in zip(values.rows, numbers.spelled_vectors(values.points), strict=True):
            spelled[row] = template % vector
        return spelled
    if kind == IDS:
        return list(map(orjson.dumps, values))
    return spelled_texts(values) if isinstance(values, list) else numbers.spelled(values)


def _as_fields(values: Values, kind: str, count: int) -> list[bytes]:
    if kind in (IDS, DENSE, SPARSE):
        spelled = _as_json(values, kind, count)
        return [b"" if text == b"null" else b'"%b"' % text.replace(b'"', b'""') for text in spelled]
    types = set(map(type, values))
    if types <= {float, NoneType}:
        return [b"" if value is None else repr(value).encode() for value in values]
    if types != {str}:
        values = ["" if value is None else as_text(value) for value in values]
    return spreadsheet.fields(values)


def _from_fields(cells: Sequence[str], kind: str) -> list[Any]:
    if kind in (IDS, DENSE, SPARSE, BOOL):
        return [orjson.loads(cell) if cell else None for cell in cells]
    if kind in (INT, FLOAT):
        parse = int if kind == INT else float
        return [parse(cell) if cell else None for cell in cells]
    return [spreadsheet.unguarded(cell) or None for cell in cells]


def _batches(rows: Iterator[Any]) -> Iterator[list[Any]]:
    return iter(lambda: list(islice(rows, ROWS_AT_ONCE)), [])
