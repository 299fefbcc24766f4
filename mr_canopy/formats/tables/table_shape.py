"""Recognises a table's delimiter, header and kinds of column from its first rows."""

import math
from collections.abc import Sequence
from itertools import compress, filterfalse, islice, takewhile
from typing import NamedTuple

import numpy as np

from mr_canopy.core.missing import is_missing
from mr_canopy.formats.fields import TEXT, Field
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.tables.cells import NumberStyle, is_number, style_of
from mr_canopy.formats.tables.columns import distinct_names
from mr_canopy.formats.tables.delimiters import (
    Cells,
    delimiter_of_texts,
    first_rows,
    recognise_delimiter,
    usual_width,
)
from mr_canopy.formats.tables.headers import (
    MOST_TITLE_ROWS,
    find_header,
    is_title,
    without_comments,
)
from mr_canopy.formats.tables.purposes import Column, Profile
from mr_canopy.formats.tables.quotes import with_doubled_quotes
from mr_canopy.formats.tables.vector_cells import looks_like_vector

_SAMPLE_ROWS = 1000
_PANDAS_INDEX = "Unnamed: 0"  # an index that was read as a column and saved again
TOTALS = frozenset(
    spelled(word) + colon
    for word in ("total", "totals", "grand total", "sum")
    for spelled in (str.lower, str.upper, str.title, str.capitalize)
    for colon in ("", ":")
)


class TableShape(NamedTuple):
    delimiter: str
    style: NumberStyle
    columns: list[Column]
    header: Cells | None
    titles: list[Cells]  # the rows above the header, or above the data
    body: list[Cells]  # the first rows, less the totals
    totals: Cells | None  # a last row that sums the others
    multiline: bool


def recognise_table(sample: bytes, options: ReadOptions) -> TableShape | None:
    """None if there are no rows, so that the next file can show the kinds of column."""
    recognised = delimiter_of_texts if options.documents else recognise_delimiter
    delimiter = options.delimiter or recognised(sample.decode(errors="replace"))
    text = with_doubled_quotes(sample, delimiter).decode(errors="replace")
    rows = first_rows(text, delimiter, _SAMPLE_ROWS)
    if not rows:
        return None
    width = usual_width([row for row in rows if not row[0].startswith("#")] or rows)
    if not options.documents:
        rows = without_comments(rows, width) or rows
    titles, header, below = _parts(rows, width, options)
    if not below:
        return None
    body = [row for row in below if len(row) == width and row != header]
    numeric = _numeric_columns(body, width) if body else [True] * width
    if options.decimal or options.documents:
        style = NumberStyle(options.decimal or ".", certain=True, groups=True)
    else:
        style = style_of((cell for row in body for cell in compress(row, numeric)), delimiter)
    totals = body.pop() if _ends_in_totals(body, numeric, style) else None
    columns = [
        _column(name, numeric[at], [row[at] for row in body], style, options)
        for at, name in enumerate(_names(header, body, width))
    ]
    multiline = any("\n" in cell.rstrip("\n") for row in rows for cell in row)
    return TableShape(delimiter, style, columns, header, titles, body, totals, multiline)


def _column(
    name: str, numeric: bool, cells: Cells, style: NumberStyle, options: ReadOptions
) -> Column:
    if numeric:
        values = np.array(list(map(style.read, cells)), dtype=float)
        kind = Field.of(cells, style).kind
        return Column(name, True, profile=Profile.of(values), kind=kind)
    if not any(cells):
        will_fill = options.missing == "mean" and bool(name)
        return Column(name, will_fill, is_blank=not will_fill)
    return Column(name, False, is_vector=_holds_vectors(cells), kind=TEXT)


def _holds_vectors(column: Sequence[str]) -> bool:
    filled = list(islice(filterfalse(is_missing, column), 9))
    return 2 * sum(map(looks_like_vector, filled)) > len(filled)


def _parts(
    rows: list[Cells], width: int, options: ReadOptions
) -> tuple[list[Cells], Cells | None, list[Cells]]:
    """The titles, the header and the rest."""
    numeric = _numeric_columns(rows, width)
    if not any(numeric) and any(map(looks_like_vector, rows[0])) and not options.header:
        return [], None, rows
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
    if len(body) < 3 or TOTALS.isdisjoint(body[-1]):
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
