"""Delimited tables, as spreadsheets and scripts save them."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from mr_canopy.core.points import to_dense
from mr_canopy.errors import DataError
from mr_canopy.formats.block import Block, RecordError, excerpt
from mr_canopy.formats.json_values import is_sparse_vector, usual_size
from mr_canopy.formats.layout import MOST_RECORD_LINES, Lines, Row
from mr_canopy.formats.lines import BOM
from mr_canopy.formats.options import OF_COLUMNS, OF_DELIMITED, ReadOptions
from mr_canopy.formats.tables import quotes
from mr_canopy.formats.tables.cells import is_number, is_word
from mr_canopy.formats.tables.delimited import Delimited
from mr_canopy.formats.tables.delimiters import DELIMITER_NAMES, Cells, is_blank, split_cells
from mr_canopy.formats.tables.grid import Grid
from mr_canopy.formats.tables.headers import MOST_TITLE_ROWS, is_comment, is_prose, is_title
from mr_canopy.formats.tables.table_shape import TOTALS, TableShape
from mr_canopy.formats.tables.vector_cells import vector_in

_COMMENT = re.compile(rb'^[ "]*#+(?![\w#])', re.M)
_UNCLOSED = "a quote never closes; if its field spans lines, pass --multiline"
_TOO_LONG = f"a quote never closes, or its row is past the limit of {MOST_RECORD_LINES:,} lines"
_ONE_EMPTY_CELL = b'""'  # how a table of one column tells a missing value from an empty row


class Table(Delimited):
    takes = OF_COLUMNS | OF_DELIMITED

    def __init__(self, shape: TableShape, options: ReadOptions) -> None:
        super().__init__(shape.columns, shape.delimiter, shape.style, options)
        self._header, self._titles = shape.header, shape.titles
        self._first_row, self._totals = shape.body[0] if shape.body else None, shape.totals
        self._spans_lines = shape.multiline or options.multiline
        self.splittable &= not shape.multiline
        if (at := self._roles.vector) is not None:
            vectors = [vector_in(row[at]) for row in shape.body[:100]]
            self.dimensions = usual_size(vectors)
            self.sparse = any(map(is_sparse_vector, vectors))
        others = [shape.header, shape.totals, *shape.titles]
        self._lookalikes = list(filter(None, map(self._as_point, filter(None, others))))
        self._odd_words = TOTALS.union(filter(is_word, shape.header or ()))
        self._largest = [
            max((abs(self._style.read(row[at]) or 0) for row in shape.body), default=0)
            for at in self._roles.features
            if self._roles.vector is None
        ]

    def describe(self) -> str:
        parts = [f"a table with {DELIMITER_NAMES.get(self._delimiter, repr(self._delimiter))}"]
        if self._style.decimal == "," and self._style.certain:
            parts.append("decimal commas")
        header = "a header" if self._header else "no header"
        if self._titles:
            title = excerpt(" ".join(self._titles[0]).strip())
            rows = f" of {len(self._titles)} rows" if self._titles[1:] else ""
            parts.append(f"a title{rows} ({title})")
        return f"{', '.join(parts)} and {header}; {self._roles.describe(self._columns)}"

    def decode(self, chunk: Lines) -> Block:
        text = quotes.with_doubled_quotes(chunk.text, self._delimiter)
        return super().decode(chunk._replace(text=text))

    def read_row(self, line: bytes) -> Row | None:
        line = line.removeprefix(BOM)
        cells = split_cells(line.decode(), self._delimiter)
        if is_blank(cells) and not (line == _ONE_EMPTY_CELL and len(self._columns) == 1):
            return None
        # Joined files repeat their titles and header. A header of numbers could be a point, though.
        if self._is_remark(cells) or (self._is_header(cells) and not all(map(is_number, cells))):
            return None
        if self._ends_in_quote(line):
            cells = quotes.literal_cells(line.decode(), self._delimiter)
            if self._delimiter not in quotes.SELDOM_QUOTED or len(cells) != len(self._columns):
                raise RecordError(_TOO_LONG if self._spans_lines else _UNCLOSED)
        if self._is_other_header(cells):
            raise self._headers_differ(cells)
        try:
            row = self.row_of(self._fitted(cells))
        except RecordError as error:
            if not self._could_be_header(cells):
                raise
            cure = "if this line is a header, pass --header"
            if len(self._titles) >= MOST_TITLE_ROWS:
                cure += f", since only the first {MOST_TITLE_ROWS} rows are searched for one"
            raise RecordError(f"{error} ({cure})") from None
        if self._is_total(cells, row):
            raise RecordError("this row is the total of the others, not a point")
        return row

    def cells_in(self, line: bytes) -> dict[str, Any]:
        split = quotes.literal_cells if self._ends_in_quote(line) else split_cells
        return self.named_cells(self._fitted(split(line.decode("utf-8-sig"), self._delimiter)))

    def decode_regular(self, text: bytes) -> Block | None:
        """Gives up wherever a row that is no point could have passed for one."""
        if (not text.isascii() and BOM in text) or (b"#" in text and _COMMENT.search(text)):
            return None
        block = super().decode_regular(text) if self.dimensions or self.options.documents else None
        if block is None:
            return None
        texts = [block.names or (), *block.labels.values()]
        if not all(map(self._odd_words.isdisjoint, texts)):
            return None
        if not self.dimensions:
            return block if all(map(all, block.labels.values())) else None
        if block.records > len(block) and b'"' in text and not self._spans_lines:
            return None
        points = to_dense(block.points)
        if self.options.allows_missing and np.isnan(points).all(axis=1).any():
            return None
        is_odd = any((points == point).all(axis=1).any() for point in self._lookalikes)
        return None if is_odd else block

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
        for end, cells in self._first_records(text) if self._titles else ():
            if not (is_title(cells, numeric) or self._is_remark(cells)):
                return size
            size = end
        return 0  # with no rows below them, these lines are likelier a file of another kind

    def _header_end(self, text: bytes) -> int:
        for end, cells in self._first_records(text):
            if self._is_header(cells):
                return end
            if self._is_remark(cells) or is_prose(cells, len(self._columns)):
                continue
            is_words = sum(map(is_word, cells)) > 1 and not any(map(is_number, cells))
            is_index = self._header is not None and not self._header[0] and not cells[0]
            if is_words or is_index or self._is_other_header(cells):
                raise self._headers_differ(cells)
            break
        return 0

    def _first_records(self, text: bytes) -> Iterator[tuple[int, Cells]]:
        """The first records that are not blank, each with the offset at which it ends."""
        head = b"".join(line + b"\n" for line in text.split(b"\n", MOST_TITLE_ROWS + 1)[:-1])
        end = 0
        for _, record in self.records_in(head):
            try:
                cells = split_cells(record.decode(), self._delimiter)
            except UnicodeDecodeError:
                return
            end += len(record) + 1
            if not is_blank(cells):
                yield end, cells

    def _lines_in_record(self, lines: list[bytes], start: int) -> int:
        """A record spans lines only if its quote is properly closed, or it could swallow rows."""
        if not self._ends_in_quote(lines[start]):
            return 1
        for at in range(start + 1, min(len(lines), start + MOST_RECORD_LINES)):
            if not self._ends_in_quote(b'"' + lines[at]):
                record = b"\n".join([*lines[start : at + 1], b""])
                is_one_row = Grid.of(record, self._delimiter, len(self._columns)) is not None
                spanned = record.decode(errors="replace").split("\n")
                is_many = quotes.are_rows(spanned, self._delimiter, len(self._columns))
                return at + 1 - start if is_one_row and not is_many else 1
        return 1

    def _is_header(self, cells: Cells) -> bool:
        header = self._header
        return (
            header is not None and len(cells) == len(header) and _folded(cells) == _folded(header)
        )

    def _is_other_header(self, cells: Cells) -> bool:
        """Whether this is a header that would pass for a point, as `id,2021` after `id,2020`."""
        if not any(map(is_number, self._header or ())):
            return False
        words = [_folded(list(filter(is_word, row))) for row in (self._header or [], cells)]
        return bool(words[0]) and words[0] == words[1]

    def _headers_differ(self, cells: Cells) -> DataError:
        own, first = (excerpt(",".join(row or ())) for row in (cells, self._header))
        return DataError(
            f"its header, {own}, differs from the first file's, {first}; "
            "all must have the same columns in the same order"
        )

    def _is_remark(self, cells: Cells) -> bool:
        is_skipped = not self.options.documents and is_comment(cells, len(self._columns))
        return is_skipped or cells in self._titles

    def _is_total(self, cells: Cells, row: Row) -> bool:
        """Past the first rows the sums are unknown, so its name and its size must tell."""
        return cells == self._totals or (
            not TOTALS.isdisjoint(cells)
            and any(abs(x) > 2 * most for x, most in zip(row.values, self._largest, strict=False))
        )

    def _could_be_header(self, cells: Cells) -> bool:
        if self._header or self.options.header is False:
            return False
        if cells != self._first_row:
            return _is_words(cells)
        return any(is_word(cells[at]) for at in self._roles.features)

    def _as_point(self, cells: Cells) -> list[float] | None:
        """What the shortcut would make of a row that is no point, such as `id,2020,2021`."""
        try:
            return list(self.row_of(cells).values)
        except RecordError:
            return None

    def _fitted(self, cells: Cells) -> Cells:
        """Forgive a row for having more or fewer empty cells at its end, or doubled tabs."""
        width = len(self._columns)
        if self._delimiter == "\t" and len(cells) > width == len(list(filter(None, cells))):
            return list(filter(None, cells))
        if len(cells) > width and not any(cells[width:]):
            return cells[:width]
        if not any(column.name for column in self._columns[len(cells) :]):
            return cells + [""] * (width - len(cells))
        return cells

    def _ends_in_quote(self, record: bytes) -> bool:
        return quotes.ends_in_quote(record, self._delimiter)


def _is_words(cells: Cells) -> bool:
    return len(cells) > 1 and all(map(is_word, cells))


def _folded(cells: Cells) -> Cells:
    return [cell.strip().casefold() for cell in cells]
