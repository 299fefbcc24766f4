"""JSON vectors: `"name" TAB vector`, a vector alone, or an object that holds one.

The shortcut for a regular block cuts the arrays out of the text, and parses all their numbers at
once. What is left is "hollow": the same records, with a hole in the place of each array.
"""

from collections.abc import Sequence
from contextlib import suppress
from itertools import repeat
from operator import itemgetter
from typing import Any

import numpy as np

from mr_canopy.errors import DataError
from mr_canopy.formats import numbers
from mr_canopy.formats.block import Block, RecordError
from mr_canopy.formats.fields import NAME, Field, columns_of
from mr_canopy.formats.json_fields import (
    id_field_of,
    is_holder,
    typical_holder,
    vector_field_of,
    vector_fields,
)
from mr_canopy.formats.json_values import (
    as_name,
    checked_vector,
    exactly,
    is_sparse_vector,
    parsed_record,
    usual_size,
)
from mr_canopy.formats.layout import LineLayout, Row
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.tables.columns import USUAL_VECTORS, listed

# The fields of our own results, which need no notice when those are read as points.
_OUR_FIELDS = {"weight", "distance", "labels", "n", "radius", "merged", "seed", "converged"}


class JsonVectors(LineLayout):
    takes = frozenset({"id_column", "vector_field"})

    def __init__(self, records: Sequence[tuple[Any, Any]], options: ReadOptions) -> None:
        """`records` are the first keys and values."""
        super().__init__(options)
        self._field: str | None = None  # the one that holds the vector
        self._id_field = NAME
        if options.cluster_column:
            self.label_columns = [options.cluster_column]
        self.choose_fields(records)
        if options.vector_field and not self._field:
            self.notices.append("--vector-field has no effect, since the records have no fields.")
        vectors = [self._vector_of(value) for _, value in records]
        self._is_sparks = any(isinstance(vector, dict) and "type" in vector for vector in vectors)
        self.sparse, self.dimensions = any(map(is_sparse_vector, vectors)), usual_size(vectors)

    def choose_fields(self, records: Sequence[tuple[Any, Any]]) -> None:
        """Find the field of the vector, that of the name, and those that ride along."""
        options = self.options
        holder = typical_holder([value for _, value in records if is_holder(value)])
        if missing := {options.id_column, options.cluster_column} - {None, *holder}:
            raise DataError(f"the records have no field {missing.pop()!r}")
        self._field = vector_field_of(holder, options) if holder else None
        self._id_field = options.id_column or id_field_of(holder)
        known = {self._field, self._id_field, *self.label_columns, *_OUR_FIELDS}
        others = [field for field in holder if field not in known]
        nested = [field for field in others if isinstance(holder[field], list | dict)]
        if scalars := [field for field in others if field not in nested]:
            self.notices.append(f"Not clustered, since {self._field!r} is: {listed(scalars)}.")
        if nested:
            self.notices.append(f"Not read, since they are nested: {listed(nested)}.")
        first = columns_of([self.cells_of(*record) for record in records])
        self.fields = {name: Field.of(cells) for name, cells in first.items()}
        self.id_field = next((name for name in (self._id_field, NAME) if name in first), None)
        self.vector_field = self._field or self.vector_field

    def describe(self) -> str:
        place = f" in the field {self._field!r}" if self._field else ""
        return f"JSON vectors{place}, {self.shape()}"

    def read_row(self, line: bytes) -> Row:
        return self.row_of(*parsed_record(line))

    def row_of(self, key: Any, value: Any) -> Row:
        fields = value if is_holder(value) else {}
        if fields and self._field not in fields:
            raise RecordError(f"there is no field {self._field or 'vector'!r}")
        vector = self._vector_of(value)
        values, indices = checked_vector(vector, self.dimensions, self.options.allows_missing)
        labels = [as_name(fields.get(column)) or "" for column in self.label_columns]
        return Row(values, indices, as_name(fields.get(self._id_field, key)), labels)

    def cells_in(self, line: bytes) -> dict[str, Any]:
        return self.cells_of(*parsed_record(line))

    def decode_regular(self, text: bytes) -> Block | None:
        cut = numbers.cut_arrays(text) if self.dimensions else None
        if cut is None:
            return None
        try:
            if self._is_sparks:
                return self._spark_block(*cut)
            block = self._sparse_block(*cut) if self.sparse else self._dense_block(cut.arrays)
            if block is None:
                return None
            self.annotate(block, *self._hollow_records(cut.shells, len(block)))
        except (ValueError, TypeError, KeyError):
            return None
        return block

    def annotate(self, block: Block, keys: list[Any] | None, holders: list[dict[str, Any]]) -> None:
        """Give a regular block its names and labels. Raises if the records differ in shape."""
        if self.keeps_cells and holders:
            block.cells = columns_of(list(map(self.cells_of, keys or repeat(None), holders)))
        elif self.keeps_cells and keys:
            block.cells = {NAME: keys}
        if any(self._id_field in holder for holder in holders):
            keys = list(map(itemgetter(self._id_field), holders))
        block.names = keys and _as_names(keys)
        if (column := self.options.cluster_column) and self._field:
            block.labels[column] = [as_name(holder.get(column)) or "" for holder in holders]

    def cells_of(self, key: Any, value: Any) -> dict[str, Any]:
        cells = {} if key is None else {NAME: key}
        for field, cell in value.items() if is_holder(value) else ():
            if field != self._field and not isinstance(cell, list | dict):
                cells[field] = cell
        return cells

    def _dense_block(self, arrays: list[bytes]) -> Block | None:
        points = numbers.matrix(arrays, self.dimensions)
        return None if points is None else Block(points, spellings=arrays)

    def _sparse_block(self, arrays: list[bytes], shells: list[bytes]) -> Block | None:
        if {shell.replace(b" ", b"") for shell in set(shells[1::2])} != {b',"values":'}:
            return None
        points = numbers.sparse_matrix(arrays[0::2], arrays[1::2], self.dimensions)
        template = b'"size":%d,"indices":[%%b],"values":[%%b]' % self.dimensions
        spellings = map(template.__mod__, zip(arrays[0::2], arrays[1::2], strict=False))
        return None if points is None else Block(points, spellings=list(spellings))

    def _spark_block(self, arrays: list[bytes], shells: list[bytes]) -> Block | None:
        """Spark spells each vector as dense or sparse, whichever is shorter."""
        hollow, hole, width = numbers.HOLE_TEXT.join(shells), numbers.HOLE, self.dimensions
        holders = exactly(b"[%b]" % hollow[:-1].replace(b"\n", b","))
        vectors = list(map(itemgetter(self._field), holders))
        dense = vectors.count({"type": 1, "values": hole})
        sparse = vectors.count({"type": 0, "size": width, "indices": hole, "values": hole})
        _require(dense + sparse == len(vectors) == hollow.count(b"\n") == len(arrays) - sparse)
        if self.sparse:
            _require(sparse == hollow.count(b'"indices":%b,"values"' % numbers.HOLE_TEXT))
            every = b",".join(b"%d" % at for at in range(width if dense else 0))
            rest = iter(arrays)
            rows = [(every if vector["type"] else next(rest), next(rest)) for vector in vectors]
            points = numbers.sparse_matrix(
                [row[0] for row in rows], [row[1] for row in rows], width
            )
            block = None if points is None else Block(points)
        else:
            block = None if sparse else self._dense_block(arrays)
        if block is not None:
            self.annotate(block, None, holders)
        return block

    def _hollow_records(
        self, shells: list[bytes], count: int
    ) -> tuple[list[Any] | None, list[dict[str, Any]]]:
        """The keys, and any objects that held the vectors. Raises if they differ in shape."""
        hollow = numbers.HOLE_TEXT.join(shells)
        if hollow == (numbers.HOLE_TEXT + b"\n") * count and not self._field:
            return None, []
        is_keyed = _is_keyed(hollow, count)
        if is_keyed and not self._field and not self.sparse:  # the commonest shape, in fewer steps
            keys = exactly(b"[%b]" % b",".join(shells[:-1]).replace(b"\n", b" "))
            _require(len(keys) == count == hollow.count(b"\t%b\n" % numbers.HOLE_TEXT))
            return keys, []
        parts = exactly(b"[%b]" % hollow[:-1].replace(b"\t", b",").replace(b"\n", b","))
        _require(len(parts) == count * (1 + is_keyed))
        keys, vectors = (parts[0::2], parts[1::2]) if is_keyed else (None, parts)
        holders = vectors if self._field else []
        if self._field:
            # An object with "indices" of its own is a sparse vector, and holds none.
            _require(hollow.count(b'"indices"') == count * self.sparse)
            vectors = list(map(itemgetter(self._field), vectors))
        hole: Any = numbers.HOLE
        if self.sparse:
            hole = {"size": self.dimensions, "indices": hole, "values": hole}
        _require(vectors.count(hole) == count)
        return keys, holders

    def _vector_of(self, value: Any) -> Any:
        return value.get(self._field) if is_holder(value) else value


def _is_keyed(text: bytes, count: int) -> bool:
    """Whether each of the lines has a key. Raises if only some have."""
    raw = np.frombuffer(text, dtype=np.uint8)
    marks = raw[raw <= ord("\n")].tobytes()
    _require(marks in (b"\t\n" * count, b"\n" * count))
    return b"\t" in marks


def _require(is_regular: bool) -> None:
    if not is_regular:
        raise ValueError


def _as_names(keys: list[Any]) -> list[Any]:
    return keys if set(map(type, keys)) == {str} else list(map(as_name, keys))


def first_records(lines: Sequence[bytes]) -> list[tuple[Any, Any]]:
    """The keys and values of those of the lines that can be parsed."""
    records = []
    for line in lines:
        with suppress(RecordError, UnicodeDecodeError):
            records.append(parsed_record(line))
    return records


def are_flat(values: Sequence[Any], options: ReadOptions) -> bool:
    """Whether these are objects whose numbers are fields, as in the rows of a table."""
    holder = typical_holder(list(filter(is_holder, values)))
    if not holder or options.vector_field:
        return False
    vectors, known = vector_fields(holder), options.known_columns
    if options.columns or (known and set(known) <= set(holder)):
        return True
    return not vectors and holder.keys().isdisjoint(USUAL_VECTORS)
