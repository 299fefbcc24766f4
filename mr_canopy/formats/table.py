"""Delimited tables, as spreadsheets and scripts save them."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from mr_canopy.core.points import MAX_MAGNITUDE
from mr_canopy.errors import DataError
from mr_canopy.formats.block import Block, RecordError, excerpt, unusable
from mr_canopy.formats.cells import NumberStyle, is_missing, is_number
from mr_canopy.formats.columns import Column, choose_roles
from mr_canopy.formats.grid import Grid
from mr_canopy.formats.layout import LineLayout, Row
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.table_shape import (
    DELIMITER_NAMES,
    MOST_TITLE_ROWS,
    SPACES,
    Cells,
    is_title,
    recognise_table,
    split_cells,
)


class Delimited(LineLayout):
    """Rows of cells in known columns: what tables and ARFF have in common."""

    def __init__(
        self, columns: Sequence[Column], delimiter: str, style: NumberStyle, options: ReadOptions
    ) -> None:
        super().__init__(options)
        self._columns, self._delimiter, self._style = columns, delimiter, style
        self._roles = choose_roles(columns, options)
        self._roles.apply(self, columns)

    def row_of(self, cells: Cells) -> Row:
        if len(cells) != len(self._columns):
            raise RecordError(f"there are {len(cells)} cells, not {len(self._columns)}")
        roles = self._roles
        return Row(
            [self.number(cells[at], at) for at in roles.features],
            name=None if roles.id is None else cells[roles.id] or None,
            labels=[cells[at] for at in roles.labels],
        )

    def number(self, cell: str, column: int) -> float:
        value = self._style.read(cell)
        if value is not None and abs(value) <= MAX_MAGNITUDE:
            return value
        where = f"in the column {self._columns[column].name!r}"
        if value is not None:
            raise RecordError(f"{where}, {unusable(value)}")
        if not is_missing(cell):
            cure = "; if that is its decimal mark, pass --decimal" if is_number(cell) else ""
            raise RecordError(f"{excerpt(cell)} {where} is not a number{cure}")
        if not self.options.for_density:
            raise RecordError(
                f"the value {where} is {excerpt(cell) if cell else 'empty'}, a missing value"
            )
        return math.nan

    def decode_regular(self, text: bytes) -> Block | None:
        grid = Grid.of(text, self._delimiter, len(self._columns))
        points = grid and grid.numbers(self._roles.features, self._style)
        if grid is None or points is None:
            return None
        block = Block(points, records=grid.lines)
        try:
            if self._roles.id is not None:
                names = grid.texts(self._roles.id)
                block.names = [name or None for name in names] if "" in names else names
            block.labels = dict(
                zip(self.label_columns, map(grid.texts, self._roles.labels), strict=True)
            )
        except ValueError:
            return None
        return block


class Table(Delimited):
    def __init__(self, sample: bytes, options: ReadOptions) -> None:
        shape = recognise_table(sample.decode(errors="replace"), options)
        super().__init__(shape.columns, shape.delimiter, shape.style, options)
        self._header, self._titles = shape.header and _folded(shape.header), shape.titles
        self.splittable &= not shape.multiline
        edge = rb"\s" if shape.delimiter == SPACES else re.escape(shape.delimiter.encode())
        self._closed_cell = re.compile(rb'(?:^|(?<=%b)) *"(?:[^"]|"")*+("?)' % edge)

    def describe(self) -> str:
        parts = [f"a table with {DELIMITER_NAMES.get(self._delimiter, repr(self._delimiter))}"]
        parts += ["decimal commas"] * (self._style == NumberStyle(",", True))
        parts += ["a header" if self._header else "no header"]
        if self._titles:
            parts += [
                f"{len(self._titles)} title row(s), from {excerpt(' '.join(self._titles[0]).strip())}"
            ]
        return f"{', '.join(parts)}; {self._roles.describe(self._columns)}"

    def read_row(self, line: bytes) -> Row | None:
        cells = split_cells(line.decode().removeprefix("\ufeff"), self._delimiter)
        if not any(cells) or cells in self._titles:
            return None
        # Joined files repeat their header. One of numbers, though, could be a point.
        if self._is_header(cells) and not all(map(is_number, cells)):
            return None
        if self._ends_in_quote(line):
            raise RecordError("a quote never closes; if its field spans lines, pass --multiline")
        try:
            return self.row_of(self._fitted(cells))
        except RecordError as error:
            if self._header or sum(not is_number(cell) for cell in cells) < 2:
                raise
            raise RecordError(f"{error} (if this line is a header, pass --header)") from None

    def is_unfinished(self, text: bytes) -> bool:
        return b'"' in text and text.count(b'"') % 2 == 1

    def records_in(self, text: bytes) -> Iterator[tuple[int, bytes]]:
        lines, at = text.split(b"\n")[:-1], 0
        while at < len(lines):
            stop = at + 1
            while self._ends_in_quote(record := b"\n".join(lines[at:stop])):
                if stop == min(len(lines), at + 200):
                    record, stop = lines[at], at + 1  # a stray quote must not swallow good rows
                    break
                stop += 1
            if stop > at + 1 and not self._is_well_quoted(record):
                record, stop = lines[at], at + 1
            yield at, record
            at = stop

    def preamble_size(self, text: bytes) -> int:
        """Each file may have a title of its own, but its header must match the first file's."""
        head = b"\n".join(text.split(b"\n", MOST_TITLE_ROWS)[:-1]) + b"\n"
        titles = size = 0
        for _, record in islice(self.records_in(head), MOST_TITLE_ROWS):
            try:
                cells = split_cells(record.decode(), self._delimiter)
            except UnicodeDecodeError:
                break
            size += len(record) + 1
            if self._is_header(cells):
                return size
            if any(cells) and cells not in self._titles and not is_title(cells, len(self._columns)):
                words = [cell for cell in cells if not is_missing(cell)]
                if self._header and len(words) > 1 and not any(map(is_number, words)):
                    raise DataError(
                        f"its header, {excerpt(record)}, differs from the first file's; all must have the same columns in the same order"
                    )
                break
            titles = size
        # With no rows below them, these lines are likelier a file of another kind than titles.
        return titles if titles < len(text) else 0

    def _is_header(self, cells: Cells) -> bool:
        header = self._header
        return header is not None and len(cells) == len(header) and _folded(cells) == header

    def _fitted(self, cells: Cells) -> Cells:
        """Forgive a row for having more or fewer empty cells at its end."""
        width = len(self._columns)
        if len(cells) > width and not any(cells[width:]):
            return cells[:width]
        if not any(column.name for column in self._columns[len(cells) :]):
            return cells + [""] * (width - len(cells))
        return cells

    def _ends_in_quote(self, record: bytes) -> bool:
        return b'"' in record and b"" in self._closed_cell.findall(record)

    def _is_well_quoted(self, record: bytes) -> bool:
        return Grid.of(record + b"\n", self._delimiter, len(self._columns)) is not None


def _folded(cells: Cells) -> Cells:
    return [cell.strip().casefold() for cell in cells]
