"""The table of assignments: a row for each row of the input, with what a command says of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import orjson

from mr_canopy.core.assignment import NO_CLUSTER
from mr_canopy.errors import DataError
from mr_canopy.formats.block import Block
from mr_canopy.formats.fields import (
    BOOL,
    FLOAT,
    INT,
    NAME,
    NULL,
    PLAIN_KINDS,
    TEXT,
    Columns,
    Field,
    Values,
    check_strays,
    fitted,
)
from mr_canopy.formats.layout import Layout
from mr_canopy.formats.results.clustered_points import CLUSTER
from mr_canopy.formats.results.manifest import check_version, versioned
from mr_canopy.formats.results.table_files import DENSE, IDS, SPARSE, TableFile, Vectors, table_file
from mr_canopy.formats.splits import InputFile
from mr_canopy.formats.tables.cells import NumberStyle

FILE, ROW = "file", "row"
KEEP, DUPLICATE_OF = "keep", "duplicate_of"
ID = "id"  # the kind of a column that names other rows: that of the id column
_FOR_SKIPPED = {(CLUSTER, INT): NO_CLUSTER, (KEEP, BOOL): True}  # any other result is null
_RENAMED = "_input"


@dataclass(frozen=True)
class TablePlan:
    format: str
    fields: dict[str, Field]  # the input's columns
    results: dict[str, str]  # the columns that the command adds, with their kinds
    id_field: str | None
    places: Sequence[str]  # the columns that stand in for an id
    vector: str | None  # the heading of the column of vectors, if one is wanted
    vector_kind: str
    features: Sequence[str]
    has_many_files: bool

    @classmethod
    def of(
        cls,
        format: str,
        layout: Layout,
        files: Sequence[InputFile],
        results: dict[str, str],
        with_vectors: bool,
    ) -> "TablePlan":
        fields, partitions = dict(layout.fields), [file.partition for file in files]
        for key in dict.fromkeys(key for partition in partitions for key in partition):
            values = [partition.get(key) for partition in partitions]
            fields.setdefault(key, Field.of(values, NumberStyle()))
        id_field = layout.id_field
        return cls(
            format,
            fields if id_field is None else {id_field: fields[id_field]} | fields,
            results,
            id_field,
            [] if id_field is not None else [FILE, ROW] if files[0].name else [ROW],
            layout.vector_field if with_vectors else None,
            SPARSE if layout.sparse else DENSE,
            [name for name in layout.columns or () if name in fields],
            len(files) > 1,
        )

    @property
    def file_type(self) -> type[TableFile]:
        return table_file(self.format)

    @cached_property
    def headings(self) -> dict[str, str]:
        """The heading of each input column. No two differ only in case, which Spark ignores."""
        taken = {name.casefold() for name in (*self.places, *self.results, self.vector or "")}
        headings = {}
        for name in self.fields:
            heading = name or NAME
            while heading.casefold() in taken:
                heading += _RENAMED
            taken.add(heading.casefold())
            headings[name] = heading
        return headings

    @cached_property
    def kinds(self) -> dict[str, str]:
        """The kind of each of the table's columns, in order."""
        return (
            {name: TEXT if name == FILE else INT for name in self.places}
            | {self.headings[name]: field.kind for name, field in self.fields.items()}
            | self.resolved(self.results)
            | ({self.vector: self.vector_kind} if self.vector else {})
        )

    def reference_kinds(self, name: str) -> dict[str, str]:
        """The columns by which one row names another."""
        if self.id_field is not None:
            return {name: ID}
        return {name: INT} | ({f"{name}_{FILE}": TEXT} if self.has_many_files else {})

    def resolved(self, kinds: Mapping[str, str]) -> dict[str, str]:
        return {name: self._ids[0] if kind == ID else kind for name, kind in kinds.items()}

    def as_ids(self, names: list[str | None]) -> list[Any]:
        """Turn the names of points, which are always text, into values of the id column."""
        if self._ids[1] == TEXT or self.file_type.keeps_text:
            return names
        style = self.id_field is not None and self.fields[self.id_field].style
        ids: list[Any] = fitted(names, Field(self._ids[1], style or NumberStyle()))[0]
        return ids

    @cached_property
    def _ids(self) -> tuple[str, str]:
        """The kind of a column that names other rows, and the plain kind of its values."""
        kind = TEXT if self.id_field is None else self.fields[self.id_field].kind
        if kind in PLAIN_KINDS:
            return (kind, kind) if kind in (INT, FLOAT) else (TEXT, TEXT)
        from mr_canopy.formats.arrow_values import kinds_for_names

        return kinds_for_names(kind)

    def widened(self, kinds: Mapping[str, str]) -> "TablePlan":
        check_strays(len(kinds.keys() - self.fields.keys()))
        wide = {name: self.fields.get(name, Field())._replace(kind=kinds[name]) for name in kinds}
        return replace(self, fields=self.fields | wide)

    def columns(
        self, block: Block, places: Columns, results: Columns
    ) -> tuple[Columns, dict[str, str]]:
        """A block's part of the table, and the wider kinds that any of its fields need."""
        count, rows = block.rows, block.point_rows()
        cells, columns = block.cells, dict(places)
        misfits = {
            name: fitted(cells[name], Field())[1] for name in cells if name not in self.fields
        }
        for name, field in self.fields.items():
            values, kind = cells.get(name, [None] * count), field.kind
            if name in cells and not (field.style and self.file_type.keeps_text):
                values, kind = fitted(values, field)
            columns[self.headings[name]] = values
            misfits |= {name: kind} if kind != field.kind else {}
        for name, values in results.items():
            gap = _FOR_SKIPPED.get((name, self.results[name]))
            columns[name] = values if len(rows) == count else _spread(values, rows, count, gap)
        if self.vector:
            columns[self.vector] = Vectors(block.points, rows)
        return columns, misfits

    def stored(self) -> "StoredTable":
        ids = self.places if self.id_field is None else [self.headings[self.id_field]]
        features = [self.headings[name] for name in self.features]
        unchecked = [name for name, own in self.fields.items() if own.style and own.kind != TEXT]
        unknown = {self.headings[name]: NULL for name in unchecked if self.file_type.keeps_text}
        return StoredTable.of(self.format, self.kinds | unknown, list(ids), features, self.vector)


class StoredTable(NamedTuple):
    """The manifest that stands beside a table's files."""

    format: str
    columns: dict[str, str]  # with their kinds
    ids: list[str]
    features: list[str]
    vector: str | None

    @classmethod
    def of(
        cls,
        format: str,
        kinds: Mapping[str, str],
        ids: list[str],
        features: list[str],
        vector: str | None,
    ) -> "StoredTable":
        columns = {name: _stored_kind(kind) for name, kind in kinds.items()}
        return cls(format, columns, ids, features, vector)

    def encode(self, sources: Sequence[str]) -> bytes:
        return versioned(self._asdict(), sources)

    @classmethod
    def decode(cls, text: bytes) -> "StoredTable":
        try:
            content = orjson.loads(text)
            check_version(content["formatVersion"])
            table = cls(*(content[name] for name in cls._fields))
            if not {*table.ids, *table.features} <= table.columns.keys():
                raise KeyError
        except DataError:
            raise
        except (ValueError, TypeError, KeyError, AttributeError):
            raise DataError("the table's manifest is damaged") from None
        return table


def _stored_kind(kind: str) -> str:
    """A manifest names only plain kinds. Parquet files hold Arrow's exact types themselves."""
    if kind in (*PLAIN_KINDS, IDS, DENSE, SPARSE):
        return kind
    from mr_canopy.formats.arrow_values import plain_kind

    return plain_kind(kind)


def _spread(values: Values, rows: Any, count: int, gap: Any) -> list[Any]:
    """Put the values of the points in their `rows`, and `gap` in the rows that were skipped."""
    spread = [gap] * count
    for row, value in zip(
        rows, values if isinstance(values, list) else values.tolist(), strict=True
    ):
        spread[row] = None if value != value else value
    return spread
