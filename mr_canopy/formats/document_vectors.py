"""The records of `tfidf-vectors` that carry the columns of the rows that they were made from.

Such a record is a named sparse vector with one more field, which comes last. The field is `cells`
if the values are spelled as in a text table, and `columns` if they have JSON's own types. If a
column gave the documents their names, it comes first.
"""

import re
from collections.abc import Sequence
from typing import Any

import orjson

from mr_canopy.errors import DataError
from mr_canopy.formats import numbers
from mr_canopy.formats.block import Block
from mr_canopy.formats.fields import NAME, Field, columns_of
from mr_canopy.formats.json_values import cell_text, cell_texts
from mr_canopy.formats.layout import Row
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.results.records import Piece, interleaved, spelled_texts, vector_records
from mr_canopy.formats.tables.cells import NumberStyle
from mr_canopy.formats.tables.columns import listed
from mr_canopy.formats.vectors import JsonVectors

_SPELLED, _TYPED = "cells", "columns"
# The end of a record. No JSON string can hold this, since its quotes would be escaped.
_COLUMNS = {name: re.compile(rb',"%b":(\{.*\})\}' % name.encode()) for name in (_SPELLED, _TYPED)}


def document_records(block: Block, is_spelled: bool) -> bytes:
    """The block's sparse points, each with its name and its `cells`."""
    if not block.cells:
        return vector_records(block)
    columns: list[Piece] = []
    for column, cells in block.cells.items():
        columns += [b",", orjson.dumps(column), b":", spelled_texts(cells)]
    names = spelled_texts(block.names) if block.names else b"null"
    vectors = numbers.spelled_vectors(block.points)
    field = b',"%b":{' % (_SPELLED if is_spelled else _TYPED).encode()
    return interleaved(len(block), [names, b"\t{", vectors, field, *columns[1:], b"}}\n"])


def carry_columns(values: Sequence[Any]) -> bool:
    """Whether these values of the first records are of this kind."""
    return any(map(_carrier, values))


class DocumentVectors(JsonVectors):
    """Only a pass that wants the columns parses them."""

    def __init__(self, records: Sequence[tuple[Any, Any]], options: ReadOptions) -> None:
        self._carrier = next(filter(None, (_carrier(value) for _, value in records)))
        super().__init__(records, options)

    def describe(self) -> str:
        return f"{super().describe()}; columns: {listed(list(self.fields))}"

    def choose_fields(self, records: Sequence[tuple[Any, Any]]) -> None:
        keys = [key for key, _ in records]
        columns = columns_of([self._carried(value) for _, value in records])
        if any(key is not None for key in keys):
            first = next(iter(columns), NAME)
            is_id = cell_texts(columns.get(first, ())) == cell_texts(keys)
            self.id_field = first if is_id else NAME
        self._adds_names = self.id_field is not None and self.id_field not in columns
        style = NumberStyle() if self._carrier == _SPELLED else None
        self.fields = {NAME: Field.of(keys)} if self._adds_names else {}
        self.fields |= {name: Field.of(cells, style) for name, cells in columns.items()}
        if self.options.id_column:
            raise DataError("these vectors have their names already; give --id-column to vectorize")
        if self.cluster_column and self.cluster_column not in columns:
            raise DataError(
                f"there is no column {self.cluster_column!r}; "
                f"the columns are {listed(list(columns))}"
            )

    def row_of(self, key: Any, value: Any) -> Row:
        labels = [cell_text(self._carried(value).get(name)) for name in self.label_columns]
        return super().row_of(key, value)._replace(labels=labels)

    def cells_of(self, key: Any, value: Any) -> dict[str, Any]:
        return ({NAME: key} if self._adds_names else {}) | self._carried(value)

    def decode_regular(self, text: bytes) -> Block | None:
        pieces = _COLUMNS[self._carrier].split(text)
        block, objects = super().decode_regular(b"}".join(pieces[0::2])), pieces[1::2]
        if block is None or len(objects) != len(block):
            return None
        if self.keeps_cells or self.label_columns:
            try:
                columns = columns_of(list(map(orjson.loads, objects)))
                block.labels = {name: cell_texts(columns[name]) for name in self.label_columns}
            except (orjson.JSONDecodeError, KeyError):
                return None
            if self._carrier == _SPELLED:
                columns = {name: cell_texts(cells) for name, cells in columns.items()}
            block.cells = (block.cells if self._adds_names else {}) | columns
        return block

    def _carried(self, value: Any) -> dict[str, Any]:
        """Vectors of several runs may be read together, so either field is taken."""
        columns = value[carrier] if (carrier := _carrier(value)) else {}
        if self._carrier == _SPELLED:
            return {name: cell_text(cell) for name, cell in columns.items()}
        return columns


def _carrier(value: Any) -> str | None:
    """The field in which this sparse vector has its columns."""
    fields = value if isinstance(value, dict) and "indices" in value else {}
    return next((name for name in _COLUMNS if isinstance(fields.get(name), dict)), None)
