"""Delimited tables, as spreadsheets and scripts save them."""

import re
from collections.abc import Iterator
from functools import cache

from mr_canopy.core.points import to_dense
from mr_canopy.errors import DataError
from mr_canopy.formats.block import Block, RecordError, excerpt
from mr_canopy.formats.layout import MOST_RECORD_LINES, Row
from mr_canopy.formats.lines import BOM
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.tables.cells import NumberStyle, is_number, is_word
from mr_canopy.formats.tables.delimited import Delimited
from mr_canopy.formats.tables.delimiters import (
    DELIMITER_NAMES,
    SPACES,
    Cells,
    is_blank,
    split_cells,
)
from mr_canopy.formats.tables.grid import Grid
from mr_canopy.formats.tables.headers import MOST_TITLE_ROWS, is_prose, is_title
from mr_canopy.formats.tables.table_shape import TableShape

_ONE_EMPTY_CELL = b'""'  # how a table of one column tells a missing value from an empty row


class Table(Delimited):
    def __init__(self, shape: TableShape, options: ReadOptions) -> None:
        super().__init__(shape.columns, shape.delimiter, shape.style, options)
        self._header, self._titles = shape.header and _folded(shape.header), shape.titles
        self._first_row, self._totals = shape.first_row, shape.totals
        self.splittable &= not shape.multiline
        others = [shape.header, shape.totals, *shape.titles]
        self._lookalikes = list(filter(None, map(self._as_point, filter(None, others))))

    def describe(self) -> str:
        parts = [f"a table with {DELIMITER_NAMES.get(self._delimiter, repr(self._delimiter))}"]
        if self._style == NumberStyle(",", certain=True):
            parts.append("decimal commas")
        parts.append("a header" if self._header else "no header")
        if self._titles:
            title = excerpt(" ".join(self._titles[0]).strip())
            parts.append(f"{len(self._titles)} title row(s), from {title}")
        return f"{', '.join(parts)}; {self._roles.describe(self._columns)}"

    def read_row(self, line: bytes) -> Row | None:
        line = line.removeprefix(BOM)
        cells = split_cells(line.decode(), self._delimiter)
        if is_blank(cells) and not (line == _ONE_EMPTY_CELL and len(self._columns) == 1):
            return None
        # Joined files repeat their titles and header. A header of numbers could be a point, though.
        if cells in self._titles or (self._is_header(cells) and not all(map(is_number, cells))):
            return None
        if self._ends_in_quote(line):
            raise RecordError("a quote never closes; if its field spans lines, pass --multiline")
        if cells == self._totals:
            raise RecordError("this row is the total of the others, not a point")
        try:
            return self.row_of(self._fitted(cells))
        except RecordError as error:
            if not self._could_be_header(cells):
                raise
            raise RecordError(f"{error} (if this line is a header, pass --header)") from None

    def decode_regular(self, text: bytes) -> Block | None:
        # With no numbers to fail on, an empty row or a repeated header would pass for a point.
        if not self.dimensions or (not text.isascii() and BOM in text):
            return None
        block = super().decode_regular(text)
        if block and any(
            (to_dense(block.points) == point).all(axis=1).any() for point in self._lookalikes
        ):
            return None
        return block

    def is_unfinished(self, text: bytes) -> bool:
        return b'"' in text and text.count(b'"') % 2 == 1

    def records_in(self, text: bytes) -> Iterator[tuple[int, bytes]]:
        lines, at = text.split(b"\n")[:-1], 0
        while at < len(lines):
            count = self._lines_in_record(lines, at)
            yield at, b"\n".join(lines[at : at + count])
            at += count

    def preamble_size(self, text: bytes) -> int:
        """Each file may have a title of its own, but its header must match the first file's."""
        if self._header:
            return self._header_end(text)
        numeric, size = [column.numeric for column in self._columns], 0
        for end, _, cells in self._first_records(text) if self._titles else ():
            if not is_title(cells, numeric):
                return size
            size = end
        return 0  # with no rows below them, these lines are likelier a file of another kind

    def _header_end(self, text: bytes) -> int:
        for end, record, cells in self._first_records(text):
            if self._is_header(cells):
                return end
            if cells in self._titles or is_prose(cells, len(self._columns)):
                continue
            if sum(map(is_word, cells)) > 1 and not any(map(is_number, cells)):
                raise DataError(
                    f"its header, {excerpt(record)}, differs from the first file's; "
                    "all must have the same columns in the same order"
                )
            break
        return 0

    def _first_records(self, text: bytes) -> Iterator[tuple[int, bytes, Cells]]:
        """Those that could be titles or a header and are not blank, each with where it ends."""
        head = b"".join(line + b"\n" for line in text.split(b"\n", MOST_TITLE_ROWS + 1)[:-1])
        end = 0
        for _, record in self.records_in(head):
            try:
                cells = split_cells(record.decode(), self._delimiter)
            except UnicodeDecodeError:
                return
            end += len(record) + 1
            if not is_blank(cells):
                yield end, record, cells

    def _lines_in_record(self, lines: list[bytes], start: int) -> int:
        """One, unless a quote opens and is properly closed: a stray one must not swallow rows."""
        if not self._ends_in_quote(lines[start]):
            return 1
        for at in range(start + 1, min(len(lines), start + MOST_RECORD_LINES)):
            if not self._ends_in_quote(b'"' + lines[at]):
                record = b"\n".join([*lines[start : at + 1], b""])
                is_one_row = Grid.of(record, self._delimiter, len(self._columns)) is not None
                return at + 1 - start if is_one_row else 1
        return 1

    def _is_header(self, cells: Cells) -> bool:
        header = self._header
        return header is not None and len(cells) == len(header) and _folded(cells) == header

    def _could_be_header(self, cells: Cells) -> bool:
        if self._header or self.options.header is False:
            return False
        return any(map(is_word, cells)) if cells == self._first_row else _is_words(cells)

    def _as_point(self, cells: Cells) -> list[float] | None:
        """What the shortcut would make of a row that is no point, such as `id,2020,2021`."""
        try:
            return list(self.row_of(cells).values)
        except RecordError:
            return None

    def _fitted(self, cells: Cells) -> Cells:
        """Forgive a row for having more or fewer empty cells at its end."""
        width = len(self._columns)
        if len(cells) > width and not any(cells[width:]):
            return cells[:width]
        if not any(column.name for column in self._columns[len(cells) :]):
            return cells + [""] * (width - len(cells))
        return cells

    def _ends_in_quote(self, record: bytes) -> bool:
        return b'"' in record and b"" in _quoted_cell_pattern(self._delimiter).findall(record)


@cache
def _quoted_cell_pattern(delimiter: str) -> re.Pattern[bytes]:
    """Matches a cell that opens with a quote, and captures the quote that closes it, if any."""
    if delimiter == SPACES:
        start = rb"(?<![^ \t])"
    else:
        start = rb"(?<![^%b]) *+" % re.escape(delimiter.encode())
    return re.compile(start + rb'"(?:[^"]++|"")*+("?)')


def _is_words(cells: Cells) -> bool:
    return len(cells) > 1 and all(map(is_word, cells))


def _folded(cells: Cells) -> Cells:
    return [cell.strip().casefold() for cell in cells]
