"""Cuts a table's text into cells, and recognises what stands between them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence

from mr_canopy.formats.tables.cells import is_number
from mr_canopy.formats.tables.quotes import HIVE, SPACES, are_rows, literal_cells

DELIMITER_NAMES = {
    HIVE: "Ctrl-A",
    "\t": "tabs",
    ";": "semicolons",
    "|": "bars",
    ",": "commas",
    SPACES: "spaces",
}
_SAMPLE_CELLS = 20_000
_LONG_CELL = 100_000
_QUOTED = re.compile(r'"[^"\n]*+"')
_LIST = re.compile(r"\[[-+\d\s.,eE]*+\]")
_SPACED_CELL = re.compile(r'"((?:[^"]++|"")*+)"(?![^ \t])|([^ \t]+)')

Cells = list[str]


def split_cells(record: str, delimiter: str) -> Cells:
    if '"' not in record or delimiter == HIVE:
        return literal_cells(record, delimiter)
    if delimiter == SPACES:
        found = _SPACED_CELL.findall(record)
        return [bare or quoted.replace('""', '"').strip(" ") for quoted, bare in found]
    return next(iter(_csv_rows(record, delimiter, 1)), [])


def is_blank(row: Cells) -> bool:
    return not any(map(str.strip, row))


def first_rows(text: str, delimiter: str, most: int) -> list[Cells]:
    """The rows that are not blank among the first `most`, or among fewer if they are wide."""
    affordable = _SAMPLE_CELLS * text.count("\n") // (text.count(delimiter) + 1)
    most = min(most, max(20, affordable))
    if delimiter in (SPACES, HIVE):
        rows = [split_cells(line, delimiter) for line in text.split("\n", most)[:most]]
    else:
        rows = _csv_rows(text, delimiter, most)
    return [row for row in rows if not is_blank(row)]


def usual_width(rows: Sequence[Cells]) -> int:
    with_numbers = [row for row in rows if any(map(is_number, row))]
    widths = Counter(map(len, with_numbers or rows))
    # On a tie the first row decides, since a header is never the damaged one.
    return max(widths, key=lambda width: (widths[width], width == len(rows[0])), default=1)


def recognise_delimiter(text: str) -> str:
    """The one that yields most numbers in rows of even width; on a tie, the rarer in prose."""
    if HIVE in text.partition("\n")[0]:
        return HIVE
    # A very long quoted cell shows nothing, and cutting it at each mark would take much memory.
    text = _QUOTED.sub(lambda cell: cell[0] if len(cell[0]) < _LONG_CELL else '"a"', text)
    lines = _LIST.sub("0", text).split("\n")
    uncommented = [line for line in lines if not line.startswith("#")]
    text = "\n".join(uncommented if len(uncommented) > 3 else lines)
    best, most_numbers = None, -1
    for delimiter in DELIMITER_NAMES:
        if delimiter == SPACES or delimiter not in text:
            continue
        rows = _even_rows(text, delimiter)
        if rows and (numbers := _count_numbers(rows)) > most_numbers:
            best, most_numbers = delimiter, numbers
    return SPACES if best is None or _spaces_beat(best, most_numbers, text) else best


def delimiter_of_texts(text: str) -> str:
    """Texts hold any mark, but only the delimiter cuts most rows alike."""

    def evenness(delimiter: str) -> float:
        widths = Counter(map(len, first_rows(text, delimiter, 200)))
        width, count = widths.most_common(1)[0] if widths else (1, 0)
        return count / widths.total() if width > 1 else 0

    best = max((delimiter for delimiter in DELIMITER_NAMES if delimiter != SPACES), key=evenness)
    return best if evenness(best) > 0.8 else ","


def _spaces_beat(rival: str, rival_numbers: int, text: str) -> bool:
    """Whether the rival is only a mark within cells, as in `1,5 2,5`."""
    rows = _even_rows(text, SPACES) if rival != "\t" and SPACES in text else []
    words = [cell for row in rows[1:] for cell in row if not is_number(cell)]
    if not rows or any(rival in word for word in words):
        return False
    first, *others = _even_rows(text, rival)
    # The rival cuts a header to the width of the rows, as `sign,x` above `shop 3,1`. Spaces can
    # beat that only with a header of their own, above nothing but numbers.
    has_header = rival_numbers > 0 and not any(map(is_number, first))
    if has_header and (words or any(map(is_number, rows[0]))):
        return False
    wins_ties = any(SPACES in cell for row in others for cell in row)
    return _count_numbers(rows) + wins_ties > rival_numbers


def _even_rows(text: str, delimiter: str) -> list[Cells]:
    """The first rows of the usual width; none if this delimiter does not cut them."""
    rows = first_rows(text, delimiter, 200)
    width = usual_width(rows)
    return [row for row in rows if len(row) == width] if width > 1 else []


def _count_numbers(rows: Sequence[Cells]) -> int:
    return sum(is_number(cell) for row in rows for cell in row)


def _csv_rows(text: str, delimiter: str, most: int) -> list[Cells]:
    lines, start = io.StringIO(text).readlines(), 0
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    rows: list[Cells] = []
    while len(rows) < most and (row := next(reader, None)) is not None:
        spanned = [line.rstrip("\n") for line in lines[start : reader.line_num]]
        if len(spanned) > 1 and are_rows(spanned, delimiter, max(len(row), 2)):
            rows += (literal_cells(line, delimiter) for line in spanned)
        else:
            rows.append([cell.strip(" ") for cell in row])
        start = reader.line_num
    return rows
