"""Recognises a table's delimiter, header and kinds of column from its first rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from mr_canopy.errors import DataError
from mr_canopy.formats.cells import NumberStyle, is_missing, is_number, style_of
from mr_canopy.formats.columns import Column, distinct_names
from mr_canopy.formats.options import ReadOptions

SPACES = " "  # as a delimiter, any run of spaces and tabs
DELIMITER_NAMES = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", SPACES: "spaces"}
MOST_TITLE_ROWS = 100
_SAMPLE_CELLS = 20_000
_SPACED_CELL = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)')

Cells = list[str]


class TableShape(NamedTuple):
    delimiter: str
    style: NumberStyle
    columns: list[Column]
    header: Cells | None
    titles: list[Cells]  # the rows above the header, or above the data
    multiline: bool


def split_cells(record: str, delimiter: str) -> Cells:
    if delimiter == SPACES:
        return [bare or quoted.replace('""', '"') for quoted, bare in _SPACED_CELL.findall(record)]
    if '"' not in record:
        return [cell.strip() for cell in record.split(delimiter)]
    return next(iter(_csv_rows(record, delimiter, 1)), [])


def recognise_table(text: str, options: ReadOptions) -> TableShape:
    delimiter = options.delimiter or _delimiter(text)
    rows = _rows(text, delimiter, 1000)
    if not rows:
        raise DataError("there are no points")
    width = _usual_width(rows)
    numeric = _numeric_columns(rows, width)
    start = next((at for at, row in enumerate(rows) if _is_data(row, numeric)), len(rows))
    start = min(start, MOST_TITLE_ROWS)
    header_at = _header_position(rows, start, numeric, options)
    if header_at is None:
        header, body_at = (
            None,
            next((at for at in range(start) if not is_title(rows[at], width)), start),
        )
        titles = rows[:body_at]
    else:
        header, body_at, titles = rows[header_at], header_at + 1, rows[:header_at]
    body = [row for row in rows[body_at:] if len(row) == width and row != header]
    numeric = _numeric_columns(body, width) if body else [True] * width
    names = _names(header, body, width)
    cells = (row[at] for row in body for at in range(width) if numeric[at])
    return TableShape(
        delimiter,
        NumberStyle(options.decimal, True) if options.decimal else style_of(cells, delimiter),
        list(map(Column, names, numeric)),
        header,
        titles,
        multiline=any("\n" in cell for row in rows[:-1] for cell in row),
    )


def is_title(row: Cells, width: int) -> bool:
    """Whether this is prose above a table, and not a damaged row of it."""
    filled = [cell for cell in row if not is_missing(cell)]
    is_short = len(row) != width or 2 * len(filled) <= width
    return (
        bool(filled)
        and is_short
        and not is_number(filled[0])
        and 2 * sum(map(is_number, filled)) <= len(filled)
    )


def _csv_rows(text: str, delimiter: str, most: int) -> list[Cells]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    return [[cell.strip(" ") for cell in row] for row in islice(reader, most)]


def _rows(text: str, delimiter: str, most: int) -> list[Cells]:
    most = min(most, max(20, _SAMPLE_CELLS * text.count("\n") // (text.count(delimiter) + 1)))
    if delimiter == SPACES:
        rows = [split_cells(line, SPACES) for line in text.split("\n", most)[:most]]
    else:
        rows = _csv_rows(text, delimiter, most)
    return [row for row in rows if any(cell.strip() for cell in row)]


def _delimiter(text: str) -> str:
    """The one that yields most numbers in rows of even width; on a tie, the rarer in prose."""
    best, most_numbers = SPACES, 0
    for delimiter in [mark for mark in DELIMITER_NAMES if mark in text]:
        rows = _rows(text, delimiter, 200)
        width = _usual_width(rows)
        even = [row for row in rows if len(row) == width]
        numbers = sum(is_number(cell) for row in even for cell in row)
        if delimiter == SPACES and best != SPACES:
            words = (cell for row in even[1:] for cell in row if not is_number(cell))
            if any(best in word for word in words) or best == "\t":
                continue
            numbers += any(SPACES in cell for row in _rows(text, best, 200)[1:] for cell in row)
        if width > 1 and (numbers > most_numbers or (best == SPACES and not most_numbers)):
            best, most_numbers = delimiter, numbers
    return best


def _usual_width(rows: Sequence[Cells]) -> int:
    with_numbers = [row for row in rows if any(map(is_number, row))]
    widths = Counter(map(len, with_numbers or rows))
    # On a tie the first row decides, since a header is never the damaged one.
    return max(widths, key=lambda width: (widths[width], width == len(rows[0])), default=1)


def _numeric_columns(rows: Sequence[Cells], width: int) -> list[bool]:
    """Mostly numbers is enough, so that a stray word is a bad record and not a change of kind."""
    even = [row for row in rows if len(row) == width]
    kinds = []
    for column in zip(*even, strict=True):
        filled = [cell for cell in column if not is_missing(cell)]
        numbers = sum(map(is_number, filled))
        kinds.append(2 * numbers >= len(filled) - 1 if numbers else any(column) and not filled)
    return kinds


def _is_data(row: Cells, numeric: list[bool]) -> bool:
    if len(row) != len(numeric):
        return False
    cells = [cell for cell, is_numeric in zip(row, numeric, strict=True) if is_numeric]
    return any(map(is_number, cells)) and not is_title(row, len(row))


def _header_position(
    rows: list[Cells], start: int, numeric: list[bool], options: ReadOptions
) -> int | None:
    width = len(numeric)
    if options.header is False:
        return None
    if options.header or not any(numeric):
        return next((at for at, row in enumerate(rows) if not is_title(row, width)), 0)
    candidates = [at for at in range(start) if _is_heading(rows[at], width)]
    if candidates:
        # With one column of numbers, a second row of words is a stray word and not the header.
        while sum(numeric) == 1 and width > 1 and candidates[-1] - 1 in candidates:
            candidates.pop()
        return candidates[0 if width == 1 else -1]
    if start < len(rows) and _is_heading_of_numbers(
        rows[start], rows[start + 1 :], numeric, options
    ):
        return start
    return None


def _is_heading(row: Cells, width: int) -> bool:
    words = sum(not is_missing(cell) and not is_number(cell) for cell in row)
    if len(row) == width - 1:  # R leaves out the heading of its row names
        return words == len(row) > 1
    return len(row) == width and (2 * words > width or (words == width - 1 > 0 and not row[0]))


def _is_heading_of_numbers(
    row: Cells, body: list[Cells], numeric: list[bool], options: ReadOptions
) -> bool:
    """Headings such as `id,2020,2021`, or the `,0,1,2` of pandas."""
    named = {"id", options.id_column, *(options.columns or ()), *options.ignore_columns}
    if any(not is_number(cell) and (cell in named or cell.lower() == "id") for cell in row):
        return True

    def counts_up(cells: Cells) -> bool:
        run = [
            cell for cell, is_numeric in zip(cells, numeric, strict=False) if is_numeric and cell
        ]
        if len(run) < 2 or not all(cell.isdecimal() and len(cell) < 5 for cell in run):
            return False
        first = int(run[0])
        is_usual = first == 0 or 1900 < first < 2100
        return is_usual and list(map(int, run)) == list(range(first, first + len(run)))

    if not counts_up(row) or any(map(counts_up, body)):
        return False
    if not row[0]:
        return True
    if len(body) > 9 and (
        len(row[-1]) == 4 or all(not "".join(other).isdecimal() for other in body)
    ):
        raise DataError(
            f"the first row ({', '.join(row[:4])}) could be a header or a point; "
            "pass --header or --no-header"
        )
    return False


def _names(header: Cells | None, body: list[Cells], width: int) -> list[str]:
    """Columns without a heading go by their number, except for an index and empty ones."""
    headings = [""] * width if header is None else ([""] * (width - len(header)) + header)[:width]
    names = [heading.strip() for heading in headings]
    names[0] = names[0].removeprefix("# ")
    for at in range(width):
        is_index = at == 0 and header is not None and width > 1
        if not names[at] and not is_index and any(row[at] for row in body):
            names[at] = str(at + 1)
    return distinct_names(names)
