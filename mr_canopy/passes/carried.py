"""The columns that `vectorize` carries from each row of its input to that row's vector."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from mr_canopy.formats.block import Block
from mr_canopy.formats.fields import Columns, Values, as_text
from mr_canopy.formats.results.table_files import plain

LONGEST_CELL = 1000  # characters, which is room for an address or a post but not for an article
_SIMPLE = {str, float, bool, type(None)}


@dataclass
class Survey:
    """The columns that were met, and which of them are to be carried."""

    id_field: str | None
    wanted: Sequence[str] | None  # by default, all the columns that have no long cell
    is_carried: dict[str, bool] = field(default_factory=dict)

    def sift(self, cells: Columns) -> Columns:
        """Those of these columns that may still be carried."""
        for name, values in cells.items():
            self.is_carried[name] = self.is_carried.get(name, True) and self._suits(name, values)
        return {name: values for name, values in cells.items() if self.is_carried[name]}

    def absorb(self, other: "Survey") -> None:
        for name, is_carried in other.is_carried.items():
            self.is_carried[name] = self.is_carried.get(name, True) and is_carried

    def carried(self, order: Sequence[str]) -> list[str]:
        """The id comes first, then the columns in `order`, and then any others."""
        names = dict.fromkeys([self.id_field, *order, *self.is_carried])
        return [name for name in names if name is not None and self.is_carried.get(name)]

    def left_out(self) -> list[str]:
        return [name for name, is_carried in self.is_carried.items() if not is_carried]

    def _suits(self, name: str, values: list[Any]) -> bool:
        if name == self.id_field:
            return True
        if self.wanted is not None:
            return name in self.wanted
        texts = [value for value in values if type(value) is str]
        return max(map(len, texts), default=0) <= LONGEST_CELL


def cells_of_points(block: Block) -> Columns:
    """The block's cells as JSON's scalars, without those of its bad records."""
    cells = {name: _scalars(values) for name, values in block.cells.items()}
    if not block.faults:
        return cells
    rows = block.point_rows().tolist()
    return {name: [values[row] for row in rows] for name, values in cells.items()}


def _scalars(column: Values) -> list[Any]:
    """A nested value, or a whole number beyond 64 bits, becomes text."""
    column = plain(column)
    values: list[Any] = column if isinstance(column, list) else column.tolist()
    if set(map(type, values)) <= _SIMPLE:
        return values
    return [
        value
        if type(value) in _SIMPLE or (type(value) is int and abs(value) < 2**63)
        else as_text(value)
        for value in values
    ]
