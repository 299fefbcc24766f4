"""Numbers as spreadsheets write them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from mr_canopy.core.missing import is_missing
from mr_canopy.errors import DataError
from mr_canopy.formats.block import excerpt

_PLAIN = re.compile(r"[+-]?(?:\d++\.?\d*+|\.\d++)(?:e[+-]?\d++)?|[+-]?inf(?:inity)?", re.A | re.I)
_SWAP_MARKS = str.maketrans(".,", ",.")
_TYPOGRAPHY = str.maketrans({"\N{MINUS SIGN}": "-", "\xa0": " ", "\u202f": " ", "\u2019": "'"})
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?:([,' ])\d{3})(?:\1\d{3})*+(?:\.\d*)?", re.A)
_EITHER_MARK = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", re.A)


class NumberStyle(NamedTuple):
    decimal: str = "."
    certain: bool = False  # the decimal mark is known, so the other may group thousands
    groups: bool = False  # the other mark does so even with no decimals after it, as in 1,234

    def read(self, cell: str) -> float | None:
        if self.decimal == "." and _PLAIN.fullmatch(cell):
            return float(cell)
        cell = cell.translate(_TYPOGRAPHY).strip()
        if self.certain and not self.groups and self.decimal not in cell and is_doubtful(cell):
            return None
        if self.decimal == "," and (self.certain or "," in cell):
            cell = cell.translate(_SWAP_MARKS)
        if (grouped := _GROUPED.fullmatch(cell)) and (self.certain or grouped[1] != ","):
            cell = cell.replace(grouped[1], "")
        return float(cell) if _PLAIN.fullmatch(cell) else None


_POINT, _COMMA = NumberStyle(".", True, True), NumberStyle(",", True, True)


def is_number(cell: str) -> bool:
    """Whether this is a number in any style."""
    return _POINT.read(cell) is not None or _COMMA.read(cell) is not None


def is_doubtful(cell: str) -> bool:
    return _EITHER_MARK.fullmatch(cell) is not None


def is_index(cell: str) -> bool:
    return cell.isascii() and cell.isdecimal() and len(cell) <= 10


def is_word(cell: str) -> bool:
    return not is_missing(cell) and not is_number(cell)


def style_of(cells: Iterable[str], delimiter: str) -> NumberStyle:
    """The style of these numbers. `1,234` alone does not show whether its comma is decimal."""
    points = commas = 0
    doubtful, marks = [], set()
    for cell in cells:
        marks |= {".", ","}.intersection(cell)
        if is_doubtful(cell):
            doubtful.append(cell)
        elif "." in cell or "," in cell:
            points += _POINT.read(cell) is not None
            commas += _COMMA.read(cell) is not None
    if points or commas:
        return NumberStyle("," if commas > points else ".", True, groups=len(marks) == 2)
    with_comma = [cell for cell in doubtful if "," in cell]
    if with_comma and (delimiter != ";" or len(with_comma) < len(doubtful)):
        raise DataError(
            f"the comma in {excerpt(with_comma[0])} could mark decimals or thousands; "
            "pass --decimal , or --decimal ."
        )
    return NumberStyle("," if delimiter == ";" else ".")
