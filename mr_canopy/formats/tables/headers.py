"""Tells a table's titles and header from its rows.

A doubtful line counts as a row. If that is wrong it becomes a bad record, which the user sees,
whereas a row taken for a title or a header would be lost unseen.
"""

import re
from collections.abc import Sequence

from mr_canopy.core.missing import is_missing
from mr_canopy.errors import DataError
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.tables.cells import is_index, is_number, is_word
from mr_canopy.formats.tables.delimiters import Cells
from mr_canopy.formats.tables.vector_cells import looks_like_vector

MOST_TITLE_ROWS = 100
_YEARS = range(1901, 2100)
_DIGITS = re.compile(r"\d+")
_DAMAGED_NUMBER = re.compile(r"\W?\d[\d.,]*+\S{0,3}|#[A-Z/0]+[!?]")  # 5.1x, $5, #DIV/0!


def find_header(rows: list[Cells], numeric: Sequence[bool], options: ReadOptions) -> int | None:
    """Which of the rows is the header, if any is. `numeric` says which columns hold numbers."""
    width = len(numeric)
    if options.header is False:
        return None
    if options.header or not any(numeric):
        at = next((at for at, row in enumerate(rows) if not is_prose(row, width)), 0)
        is_sure = options.header or not options.documents
        return at if is_sure or is_header_of_texts(rows[at], rows[at + 1 :]) else None
    start = next((at for at, row in enumerate(rows) if _is_data(row, numeric)), len(rows))
    above, below = rows[: min(start, MOST_TITLE_ROWS)], rows[start:]
    candidates = [
        at
        for at, row in enumerate(above)
        if _is_heading(row, width) and not _is_damaged_row(row, below, numeric)
    ]
    if candidates:
        # Of two in a row the lower may be a point, unless it has more to say than the upper.
        at = candidates[-1]
        while at - 1 in candidates and _count_words(rows[at - 1]) >= _count_words(rows[at]):
            at -= 1
        return at
    if below and _is_heading_of_numbers(below[0], below[1:], numeric, options):
        return start
    return None


def is_prose(row: Cells, width: int) -> bool:
    """Whether this could be a title, given that a header follows."""
    filled = [cell for cell in row if not is_missing(cell)]
    if not filled or is_number(filled[0]):
        return False
    is_short = len(row) != width or 2 * len(filled) <= width
    return is_short and 2 * sum(map(is_number, filled)) <= len(filled)


def is_title(row: Cells, numeric: Sequence[bool]) -> bool:
    """Whether this is a title even with no header below it, since it cannot be a row."""
    if len(row) != len(numeric):
        # word2vec's files start with the number of their rows and of their dimensions.
        is_size = len(row) == 2 and is_index(row[0]) and row[1] == str(sum(numeric))
        return (is_size and not numeric[0]) or (is_word(row[0]) and not any(map(is_number, row)))
    # A spreadsheet pads a title with empty cells, but a name with no values looks the same.
    return len(row) > 1 and numeric[0] and is_word(row[0]) and not any(row[1:])


def is_comment(row: Cells, width: int) -> bool:
    """Whether this starts with #, and cannot be a row with a name such as `#red`."""
    first = row[0]
    if not first.startswith("#") or is_missing(first) or _DAMAGED_NUMBER.fullmatch(first):
        return False
    if len(row) != width or first.lstrip("#").startswith(" "):
        return True
    rest = [cell for cell in row[1:] if not looks_like_vector(cell)]
    has_numbers = len(rest) < len(row) - 1 or any(map(is_number, rest))
    return not has_numbers or (not first.strip("#") and any(map(is_word, rest)))


def without_comments(rows: list[Cells], width: int) -> list[Cells]:
    """The last of any at the top may be the header, as numpy writes it."""
    top = next((at for at, row in enumerate(rows) if not is_comment(row, width)), 0)
    last = rows[top - 1]
    is_header = top and len(last) == width and last[0].strip("#") and not any(map(is_number, last))
    header = [last] if is_header and any(map(is_number, rows[top])) else []
    return header + [row for row in rows if not is_comment(row, width)]


def is_header_of_texts(row: Cells, below: list[Cells]) -> bool:
    """With no numbers to go by, a header is short, and unlike the cells under it."""
    return not any(
        len(cell.split()) > 4
        or any(other[at : at + 1] == [cell] for other in below if other != row)
        for at, cell in enumerate(row)
        if cell
    )


def _count_words(row: Cells) -> int:
    return sum(map(is_word, row))


def _numeric_cells(row: Cells, numeric: Sequence[bool]) -> Cells:
    return [cell for cell, is_numeric in zip(row, numeric, strict=False) if is_numeric]


def _is_data(row: Cells, numeric: Sequence[bool]) -> bool:
    if len(row) != len(numeric) or is_prose(row, len(row)):
        return False
    return any(map(is_number, _numeric_cells(row, numeric)))


def _is_heading(row: Cells, width: int) -> bool:
    words = _count_words(row)
    if len(row) == width - 1:  # R leaves out the heading of its row names
        return words == len(row) > 1
    follows_index = not row[0] and words == width - 1 > 0
    return len(row) == width and (2 * words > width or follows_index)


def _is_damaged_row(row: Cells, below: list[Cells], numeric: Sequence[bool]) -> bool:
    """Whether a row with no number in it is still more like those below than like a header."""
    words = list(filter(is_word, _numeric_cells(row, numeric)))
    if len(row) != len(numeric) or len(words) > 1:
        return False
    # pandas gives its index no heading, and the other columns may all be text or vectors.
    heads_index = not row[0] and not any(numeric[1:]) and not any(map(looks_like_vector, row))
    if _DAMAGED_NUMBER.fullmatch(words[0]) if words else not heads_index:
        return True
    data = [other for other in below if _is_data(other, numeric)]
    return any(
        _pattern(cell) in {_pattern(other[at]) for other in data}
        for at, cell in enumerate(row)
        if cell and not numeric[at]
    )


def _pattern(cell: str) -> str:
    """What `p1` and `p22` have in common."""
    return _DIGITS.sub("0", cell)


def _is_heading_of_numbers(
    row: Cells, body: list[Cells], numeric: Sequence[bool], options: ReadOptions
) -> bool:
    """Headings such as `id,2020,2021`, or the `,0,1,2` of pandas."""
    named = {options.id_column, *(options.columns or ()), *options.ignore_columns}
    if any(not is_number(cell) and (cell in named or cell.lower() == "id") for cell in row):
        return True
    first = _counts_up_from(row, numeric)
    if first is None or any(_counts_up_from(other, numeric) is not None for other in body):
        return False
    has_index = not row[0] and all(other[0] for other in body)
    if has_index:
        return True
    stands_out = len(body) > 9 and not any("".join(other).isdecimal() for other in body)
    if body and (first in _YEARS or stands_out):
        raise DataError(
            f"the first row ({', '.join(row[:4])}) could be a header or a point; "
            "pass --header or --no-header"
        )
    return False


def _counts_up_from(row: Cells, numeric: Sequence[bool]) -> int | None:
    """The first of the row's numbers, if they run on by one from 0 or from a year."""
    cells = list(filter(None, _numeric_cells(row, numeric)))
    if len(cells) < 2 or not all(cell.isdecimal() and len(cell) < 10 for cell in cells):
        return None
    first = int(cells[0])
    runs_on = all(int(cell) == first + step for step, cell in enumerate(cells))
    return first if runs_on and (first == 0 or first in _YEARS) else None
