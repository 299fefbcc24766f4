"""A table as JSON lines, with a field for each cell. Spark leaves out the fields that are null."""

from array import array
from collections.abc import Sequence
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
import orjson

from mr_canopy.core.points import MAX_MAGNITUDE
from mr_canopy.errors import DataError
from mr_canopy.formats.block import FILL_MISSING, Block, RecordError, all_usable, excerpt, unusable
from mr_canopy.formats.fields import NAME, Field
from mr_canopy.formats.json_values import cell_text, cell_texts, exactly, parsed_record
from mr_canopy.formats.layout import LineLayout, Row
from mr_canopy.formats.options import OF_COLUMNS, ReadOptions
from mr_canopy.formats.tables.columns import choose_roles, listed
from mr_canopy.formats.tables.purposes import Column, Profile

_NUMBERS = {int, float}


class JsonRows(LineLayout):
    takes = OF_COLUMNS

    def __init__(self, values: Sequence[Any], options: ReadOptions) -> None:
        super().__init__(options)
        rows = [value for value in values if isinstance(value, dict)]
        # The fullest row shows the order of the fields.
        fullest = max(rows, key=len)
        fields = dict.fromkeys(chain(fullest, *rows))
        self._table = [_column(field, [row.get(field) for row in rows]) for field in fields]
        self._roles = choose_roles(self._table, options)
        self._roles.apply(self, self._table)
        self._features, self._fields = list(self.columns or ()), frozenset(fields)

    def describe(self) -> str:
        return f"JSON rows; {self._roles.describe(self._table)}"

    def read_row(self, line: bytes) -> Row:
        key, row = parsed_record(line)
        if not isinstance(row, dict):
            raise RecordError(f"{excerpt(line)} is not an object, as the first records are")
        new = sorted(row.keys() - self._fields - set(self.options.ignore_columns))
        if new and not self.options.chooses_columns:
            raise DataError(
                f"later records have {listed(new)}, which the first lack; "
                "choose the features with --columns"
            )
        values = [self._number(row.get(field), field) for field in self._features]
        labels = [cell_text(row.get(field)) for field in self.label_columns]
        return Row(values, None, cell_text(row.get(self.id_field, key)) or None, labels)

    def cells_in(self, line: bytes) -> dict[str, Any]:
        key, row = parsed_record(line)
        cells = row if isinstance(row, dict) else {}
        for field in self._features:
            is_number = type(cells.get(field)) in _NUMBERS and abs(cells[field]) <= MAX_MAGNITUDE
            cells[field] = cells[field] if is_number else None
        return cells if key is None else {NAME: key} | cells

    def decode_regular(self, text: bytes) -> Block | None:
        joined, count = b"[%b]" % text[:-1].replace(b"\n", b",\n"), text.count(b"\n")
        others = [*self.label_columns, *([] if self.id_field is None else [self.id_field])]
        try:
            rows = orjson.loads(joined)
            if any(float in map(type, map(itemgetter(field), rows)) for field in others):
                rows = exactly(joined)
            cells = {field: cell_texts(list(map(itemgetter(field), rows))) for field in others}
            values = map(itemgetter(*self._features), rows)
            flat = list(chain.from_iterable(values) if self.dimensions > 1 else values)
            points = np.frombuffer(array("d", flat)).reshape(count, self.dimensions)
        except (ValueError, TypeError, KeyError, OverflowError):
            return None
        is_even = set(map(len, rows)) == {len(self._fields)} and text.count(b"}\n") == count
        # An array takes true and false for 1 and 0.
        suspects = np.flatnonzero((points == 0) | (points == 1)).tolist()
        if not is_even or not all_usable(points) or bool in (type(flat[at]) for at in suspects):
            return None
        names = None if self.id_field is None else [name or None for name in cells[self.id_field]]
        block = Block(points, names, {field: cells[field] for field in self.label_columns})
        if self.keeps_cells:
            block.cells = {field: list(map(itemgetter(field), rows)) for field in others}
        return block

    def _number(self, value: Any, field: str) -> float:
        if value is None and self.options.allows_missing:
            return np.nan
        if value is None:
            raise RecordError(f"the value of {field!r} is missing; {FILL_MISSING}")
        if type(value) not in _NUMBERS:
            raise RecordError(f"{excerpt(cell_text(value))} in the field {field!r} is not a number")
        if abs(value) > MAX_MAGNITUDE:
            raise RecordError(f"in the field {field!r}, {unusable(value)}")
        return value


def _column(field: str, values: list[Any]) -> Column:
    filled = [value for value in values if value is not None]
    numbers = [value for value in filled if type(value) in _NUMBERS]
    is_numeric = 2 * len(numbers) >= len(filled)
    profile, kind = Profile.of(np.array(numbers, dtype=float)), Field.of(filled).kind
    return Column(field, is_numeric, profile=profile, kind=kind)
