"""Rows of cells in known columns: what tables and ARFF have in common."""

import math
from collections.abc import Sequence
from typing import Any

from mr_canopy.core.missing import is_missing
from mr_canopy.core.points import MAX_MAGNITUDE
from mr_canopy.errors import DataError
from mr_canopy.formats.block import FILL_MISSING, Block, RecordError, excerpt, unusable
from mr_canopy.formats.json_values import checked_vector
from mr_canopy.formats.layout import LineLayout, Lines, Row
from mr_canopy.formats.options import OF_COLUMNS, ReadOptions
from mr_canopy.formats.tables.cells import NumberStyle, is_doubtful, is_number
from mr_canopy.formats.tables.columns import choose_roles
from mr_canopy.formats.tables.delimiters import Cells
from mr_canopy.formats.tables.grid import Grid
from mr_canopy.formats.tables.purposes import Column
from mr_canopy.formats.tables.vector_cells import required_vector


class Delimited(LineLayout):
    takes = OF_COLUMNS

    def __init__(
        self, columns: Sequence[Column], delimiter: str, style: NumberStyle, options: ReadOptions
    ) -> None:
        super().__init__(options)
        self._columns, self._delimiter, self._style = columns, delimiter, style
        self._roles = choose_roles(columns, options)
        self._roles.apply(self, columns, style)
        self._unseen = [
            columns[at].name
            for at in self._roles.labels
            if columns[at].is_blank
            and not options.chooses_columns
            and self._roles.vector is None
            and columns[at].name not in options.ignore_columns
        ]

    def row_of(self, cells: Cells) -> Row:
        if len(cells) != len(self._columns):
            found = "1 cell" if len(cells) == 1 else f"{len(cells)} cells"
            raise RecordError(f"the row has {found}, not {len(self._columns)}")
        roles = self._roles
        name = None if roles.id is None else cells[roles.id] or None
        labels = [cells[at] for at in roles.labels]
        if roles.vector is None:
            return Row([self.number(cells[at], at) for at in roles.features], None, name, labels)
        vector = required_vector(cells[roles.vector], self._columns[roles.vector].name)
        checked = checked_vector(vector, self.dimensions, self.options.allows_missing)
        return Row(*checked, name, labels)

    def named_cells(self, cells: Cells) -> dict[str, Any]:
        named: dict[str, Any] = dict(zip((c.name for c in self._columns), cells, strict=False))
        for name in named.keys() & set(self.columns or ()):
            named[name] = self._style.read(named[name])
        return {name: named.get(name) for name in self.fields}

    def decode(self, chunk: Lines) -> Block:
        block = super().decode(chunk)
        # This is no bad record, since skipping would drop the very rows that are complete.
        for name in self._unseen:
            if any(map(is_number, filter(None, block.labels[name]))):
                raise DataError(
                    f"the column {name!r} has numbers, but its values are missing in the first "
                    "rows; drop it with --ignore-columns, or fill it with --missing mean"
                )
        return block

    def number(self, cell: str, column: int) -> float:
        value = self._style.read(cell)
        if value is not None and abs(value) <= MAX_MAGNITUDE:
            return value
        where = f"in the column {self._columns[column].name!r}"
        if value is not None:
            raise RecordError(f"{where}, {unusable(value)}")
        if is_doubtful(cell):
            raise RecordError(
                f"the mark in {excerpt(cell)} {where} is not the first rows' decimal mark, so it "
                f"is ambiguous; --decimal {self._style.decimal} would read it as thousands"
            )
        if not is_missing(cell):
            cure = "; if that is its decimal mark, pass --decimal" if is_number(cell) else ""
            raise RecordError(f"{excerpt(cell)} {where} is not a number{cure}")
        if not self.options.allows_missing:
            spelled = excerpt(cell) if cell else "empty"
            raise RecordError(f"the value {where} is missing ({spelled}); {FILL_MISSING}")
        return math.nan

    def decode_regular(self, text: bytes) -> Block | None:
        grid = Grid.of(text, self._delimiter, len(self._columns))
        if grid is None or (self.sparse and self._roles.vector is not None):
            return None
        if self._roles.vector is None:
            points = grid.numbers(self._roles.features, self._style, self.options.allows_missing)
        else:
            points = grid.vectors(self._roles.vector, self.dimensions)
        if points is None:
            return None
        roles, block = self._roles, Block(points, records=grid.lines)
        wanted = [*roles.labels, *(roles.riders if self.keeps_cells else ())]
        try:
            texts = grid.texts(wanted if roles.id is None else [*wanted, roles.id])
        except UnicodeDecodeError:
            return None
        if roles.id is not None:
            names = texts[roles.id]
            block.names = [name or None for name in names] if "" in names else names
        block.labels = {self._columns[at].name: texts[at] for at in roles.labels}
        if self.keeps_cells:
            block.cells = {self._columns[at].name: cells for at, cells in texts.items()}
        return block
