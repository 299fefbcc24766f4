"""Rows of cells in known columns: what tables and ARFF have in common."""

import math
from collections.abc import Sequence

from mr_canopy.core.missing import is_missing
from mr_canopy.core.points import MAX_MAGNITUDE
from mr_canopy.formats.block import Block, RecordError, excerpt, unusable
from mr_canopy.formats.layout import LineLayout, Row
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.tables.cells import NumberStyle, is_number
from mr_canopy.formats.tables.columns import Column, choose_roles
from mr_canopy.formats.tables.delimiters import Cells
from mr_canopy.formats.tables.grid import Grid


class Delimited(LineLayout):
    def __init__(
        self, columns: Sequence[Column], delimiter: str, style: NumberStyle, options: ReadOptions
    ) -> None:
        super().__init__(options)
        self._columns, self._delimiter, self._style = columns, delimiter, style
        self._roles = choose_roles(columns, options)
        self._roles.apply(self, columns)

    def row_of(self, cells: Cells) -> Row:
        if len(cells) != len(self._columns):
            raise RecordError(f"there are {len(cells)} cells, not {len(self._columns)}")
        roles = self._roles
        return Row(
            [self.number(cells[at], at) for at in roles.features],
            name=None if roles.id is None else cells[roles.id] or None,
            labels=[cells[at] for at in roles.labels],
        )

    def number(self, cell: str, column: int) -> float:
        value = self._style.read(cell)
        if value is not None and abs(value) <= MAX_MAGNITUDE:
            return value
        where = f"in the column {self._columns[column].name!r}"
        if value is not None:
            raise RecordError(f"{where}, {unusable(value)}")
        if not is_missing(cell):
            cure = "; if that is its decimal mark, pass --decimal" if is_number(cell) else ""
            raise RecordError(f"{excerpt(cell)} {where} is not a number{cure}")
        if not self.options.allows_missing:
            spelled = excerpt(cell) if cell else "empty"
            raise RecordError(
                f"the value {where} is {spelled}, and only `density` takes missing values"
            )
        return math.nan

    def decode_regular(self, text: bytes) -> Block | None:
        grid = Grid.of(text, self._delimiter, len(self._columns))
        points = grid.numbers(self._roles.features, self._style) if grid else None
        if grid is None or points is None:
            return None
        block = Block(points, records=grid.lines)
        try:
            if self._roles.id is not None:
                names = grid.texts(self._roles.id)
                block.names = [name or None for name in names] if "" in names else names
            block.labels = dict(
                zip(self.label_columns, map(grid.texts, self._roles.labels), strict=True)
            )
        except UnicodeDecodeError:
            return None
        return block
