"""Where a quote starts a quoted cell, and where it is only a character."""

import re
from collections.abc import Sequence
from functools import cache

from mr_canopy.formats.tables.cells import is_number

SPACES = " "  # as a delimiter, any run of spaces and tabs
HIVE = "\x01"  # with which nothing is ever quoted
SELDOM_QUOTED = (SPACES, "\t")  # scripts write these by joining cells


def literal_cells(line: str, delimiter: str) -> list[str]:
    if delimiter == SPACES:
        return re.findall(r"[^ \t]+", line)
    return [cell.strip(" ") for cell in line.split(delimiter)]


def are_rows(lines: Sequence[str], delimiter: str, width: int) -> bool:
    """Whether lines that quotes seem to join are each a whole row, so that the quotes are text."""
    rows = [literal_cells(line, delimiter) for line in lines if line.strip()]
    return len(rows) > 1 and all(len(row) >= width > 1 and any(map(is_number, row)) for row in rows)


def ends_in_quote(record: bytes, delimiter: str) -> bool:
    return delimiter != HIVE and b'"' in record and b"" in _opened_cell(delimiter).findall(record)


def with_doubled_quotes(text: bytes, delimiter: str) -> bytes:
    """Spark writes a quote in a cell as `\\"`, and all others as `""`."""
    return (
        _closed_cell(delimiter).sub(_doubled, text)
        if delimiter != HIVE and b'\\"' in text
        else text
    )


def _doubled(cell: re.Match[bytes]) -> bytes:
    if cell[1] is None or b'\\"' not in cell[1]:
        return cell[0]
    return b'"%b"' % b"\\".join(part.replace(b'\\"', b'""') for part in cell[1].split(b"\\\\"))


@cache
def _opened_cell(delimiter: str) -> re.Pattern[bytes]:
    """Matches a cell that opens with a quote, and captures the quote that closes it, if any."""
    return re.compile(rb'(?<![^%b]) *+"(?:[^"]++|"")*+("?)' % _gap(delimiter))


@cache
def _closed_cell(delimiter: str) -> re.Pattern[bytes]:
    """Matches a quoted cell, and captures its content if that is in Spark's style."""
    inside = rb'(?:"((?:[^"\\]++|\\.)*+)"|"(?:[^"]++|"")*+")'
    return re.compile(rb"(?<![^%b\n])%b(?![^%b\n])" % (_gap(delimiter), inside, _gap(delimiter)))


def _gap(delimiter: str) -> bytes:
    return rb" \t" if delimiter == SPACES else re.escape(delimiter.encode())
