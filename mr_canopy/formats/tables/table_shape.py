"""Recognises a table's delimiter, header and kinds of column from its first rows."""

import math
import re
from collections.abc import Sequence
from itertools import compress, takewhile
from typing import NamedTuple

from mr_canopy.core.missing import is_missing
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.tables.cells import NumberStyle, is_number, style_of
from mr_canopy.formats.tables.columns import Column, distinct_names
from mr_canopy.formats.tables.delimiters import Cells, first_rows, recognise_delimiter, usual_width
from mr_canopy.formats.tables.headers import MOST_TITLE_ROWS, find_header, is_title

_SAMPLE_ROWS = 1000
_PANDAS_INDEX = "Unnamed: 0"  # an index that was read as a column and saved again
_TOTAL = re.compile(r"(?:grand )?totals?:?|sum:?", re.I)


class TableShape(NamedTuple):
    delimiter: str
    style: NumberStyle
    columns: list[Column]
    header: Cells | None
    titles: list[Cells]  # the rows above the header, or above the data
    first_row: Cells | None
    totals: Cells | None  # a last row that sums the others
    multiline: bool


def recognise_table(text: str, options: ReadOptions) -> TableShape | None:
    """None if there are no rows, so that the next file can show the kinds of column."""
    delimiter = options.delimiter or recognise_delimiter(text)
    rows = first_rows(text, delimiter, _SAMPLE_ROWS)
    if not rows:
        return None
    width = usual_width(rows)
    titles, header, below = _parts(rows, width, options)
    if not below:
        return None
    body = [row for row in below if len(row) == width and row != header]
    numeric = _numeric_columns(body, width) if body else [True] * width
    if options.decimal:
        style = NumberStyle(options.decimal, certain=True)
    else:
        style = style_of((cell for row in body for cell in compress(row, numeric)), delimiter)
    return TableShape(
        delimiter,
        style,
        list(map(Column, _names(header, body, width), numeric)),
        header,
        titles,
        first_row=body[0] if body else None,
        totals=body[-1] if _ends_in_totals(body, numeric, style) else None,
        multiline=any("\n" in cell.rstrip("\n") for row in rows for cell in row),
    )


def _parts(
    rows: list[Cells], width: int, options: ReadOptions
) -> tuple[list[Cells], Cells | None, list[Cells]]:
    """The titles, the header and the rest."""
    numeric = _numeric_columns(rows, width)
    at = find_header(rows, numeric, options)
    if at is not None:
        return rows[:at], rows[at], rows[at + 1 :]
    titles = list(takewhile(lambda row: is_title(row, numeric), rows[:MOST_TITLE_ROWS]))
    return titles, None, rows[len(titles) :]


def _numeric_columns(rows: Sequence[Cells], width: int) -> list[bool]:
    even = [row for row in rows if len(row) == width]
    return list(map(_is_numeric, zip(*even, strict=True)))


def _is_numeric(column: Sequence[str]) -> bool:
    """Mostly numbers is enough, so that a stray word is a bad record and not a change of kind."""
    filled = [cell for cell in column if not is_missing(cell)]
    if not filled:
        return any(column)  # NA marks a missing number, but a blank column is only a gap
    numbers = sum(map(is_number, filled))
    return numbers > 0 and 2 * numbers >= len(filled) - 1


def _ends_in_totals(body: list[Cells], numeric: list[bool], style: NumberStyle) -> bool:
    """Both its name and its sums must say so, since a point too may be called Total."""
    if len(body) < 3 or not any(map(_TOTAL.fullmatch, body[-1])):
        return False
    for column in compress(zip(*body, strict=True), numeric):
        *values, last = (style.read(cell) or 0 for cell in column)
        if last and math.isclose(sum(values), last, rel_tol=1e-3):
            return True
    return False


def _names(header: Cells | None, body: list[Cells], width: int) -> list[str]:
    """Columns without a heading go by their number, except for an index and empty ones."""
    headings = [heading.strip() for heading in header or ()][:width]
    names = [""] * (width - len(headings)) + headings
    names[0] = "" if names[0] == _PANDAS_INDEX else names[0].removeprefix("# ")
    for at in range(width):
        is_index = at == 0 and header is not None and width > 1
        if not names[at] and not is_index and any(row[at] for row in body):
            names[at] = str(at + 1)
    return distinct_names(names)
