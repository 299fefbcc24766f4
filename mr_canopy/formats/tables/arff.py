"""Weka's ARFF: dense or sparse rows, nominal attributes, `?` for missing, `{w}` for weight."""

import re
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from mr_canopy.core.points import Ints
from mr_canopy.errors import DataError
from mr_canopy.formats import numbers
from mr_canopy.formats.block import Block, RecordError, excerpt
from mr_canopy.formats.fields import FLOAT, INT, TEXT, Field
from mr_canopy.formats.json_values import check_indices
from mr_canopy.formats.layout import Row
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.tables.arff_syntax import (
    DATA_MARK,
    attributes,
    tokens_of,
    unquoted,
    values_of,
)
from mr_canopy.formats.tables.cells import NumberStyle, is_index
from mr_canopy.formats.tables.delimited import Delimited

_HEADER_LINE = re.compile(rb"\s*+@(?:relation|attribute|data)(?!\S)", re.I)
_SPARSE_START = re.compile(rb"(?:\s|%.*\n)*+\{")
_IRREGULAR = b'%@\\"\t\v\f'  # comments, declarations, escapes and rarer spellings


class Arff(Delimited):
    def __init__(self, sample: bytes, options: ReadOptions) -> None:
        mark = DATA_MARK.search(sample)
        if mark is None:
            raise DataError("the ARFF header has no @data line; the file may be truncated")
        super().__init__(attributes(sample[: mark.start()]), ",", NumberStyle(), options)
        self.sparse = _SPARSE_START.match(sample, mark.end()) is not None
        # Sparse rows have too many features for a column each, so those count as one vector.
        left_out = set(self.columns or () if self.sparse else ())
        kinds = {column.name: INT if column.numeric else TEXT for column in self._columns}
        kinds |= dict.fromkeys(self.columns or (), FLOAT)
        self.fields = {
            name: Field(kinds[name], self._style) for name in self.fields if name not in left_out
        }

    def describe(self) -> str:
        return f"{'sparse ARFF' if self.sparse else 'ARFF'}; {self._roles.describe(self._columns)}"

    def preamble_size(self, text: bytes) -> int:
        mark = DATA_MARK.search(text)
        if mark is None or not (columns := attributes(text[: mark.start()])):
            return 0
        if columns != self._columns:
            raise DataError("its attributes differ from the first file's")
        return mark.end()

    def read_row(self, line: bytes) -> Row | None:
        # A long header may reach into a later split.
        if line.lstrip().startswith(b"%") or _HEADER_LINE.match(line):
            return None
        tokens, weight = _without_weight(tokens_of(line.decode()))
        row = self._sparse_row(values_of(tokens)) if tokens[0] == "{" else self._dense_row(tokens)
        for column, cell in zip(self.label_columns, row.labels, strict=True):
            if column in self._declared and cell not in self._declared[column]:
                raise RecordError(f"{excerpt(cell)} is not a declared value of {column!r}")
        return row._replace(weight=weight)

    def cells_in(self, line: bytes) -> dict[str, Any]:
        tokens, _ = _without_weight(tokens_of(line.decode()))
        cells = values_of(tokens)
        if tokens[0] == "{":
            given = dict(zip(cells[1:-1:2], cells[2:-1:2], strict=False))
            cells = [given.get(str(at), self._default(at)) for at in range(len(self._columns))]
        return self.named_cells(cells)

    def decode_regular(self, text: bytes) -> Block | None:
        if any(mark in text for mark in _IRREGULAR):
            return None
        block = self._sparse_block(text) if self.sparse else self._dense_block(text)
        if block is None:
            return None
        for column in self._declared.keys() & block.labels.keys():
            if not self._declared[column].issuperset(block.labels[column]):
                return None
        return block

    def _dense_row(self, tokens: list[str]) -> Row:
        cells = values_of(tokens)
        if len(cells) < len(self._columns):  # so that the fault can name the empty cell's column
            cells = _with_empty_cells(tokens)
        return self.row_of(cells)

    def _sparse_row(self, cells: list[str]) -> Row:
        indices, values = cells[1:-1:2], cells[2:-1:2]
        if cells[-1] != "}" or len(indices) != len(values) or not all(map(is_index, indices)):
            raise RecordError("a sparse row must be {index value, index value, ...}")
        given = list(map(int, indices))
        check_indices(given, len(self._columns))
        entries = dict(zip(given, values, strict=True))
        features = [at for at in given if self._dimension_of[at] >= 0]
        id_column = self._roles.id
        return Row(
            [self.number(entries[at], at) for at in features],
            self._dimension_of[features].tolist(),
            None if id_column is None else entries.get(id_column, self._default(id_column)) or None,
            [entries.get(at, self._default(at)) for at in self._roles.labels],
        )

    def _dense_block(self, text: bytes) -> Block | None:
        if b"{" in text or b"}" in text or b"''" in text or not _reads_as_csv(text):
            return None
        return super().decode_regular(text.replace(b", '", b",'").replace(b"'", b'"'))

    def _sparse_block(self, text: bytes) -> Block | None:
        """Takes rows of numbers, with at most one other column, in last place: a class."""
        roles, last = self._roles, len(self._columns) - 1
        if roles.id is not None or roles.labels not in ([], [last]):
            return None
        if roles.features != list(range(self.dimensions)) or b"'" in text or b":" in text:
            return None
        lines = text.split(b"\n")[:-1]
        if not all(line[:1] == b"{" and line[-1:] == b"}" for line in lines):
            return None
        rows = [line[1:-1] for line in lines]
        classes: list[str] = []
        if roles.labels:
            rows, classes = _without_class(rows, last, self._default(last))
        pairs = [row.replace(b", ", b",").replace(b" ", b":").replace(b",", b" ") for row in rows]
        points = numbers.sparse_pairs(pairs, self.dimensions)
        if points is None or any("{" in name or "}" in name for name in set(classes)):
            return None
        labels: dict[str, Any] = dict.fromkeys(self.label_columns, classes)
        return Block(points, labels=labels, cells=labels.copy() if self.keeps_cells else {})

    def _default(self, column: int) -> str:
        """What a sparse row means by leaving a column out: 0, or the first declared value."""
        _, numeric, values, *_ = self._columns[column]
        if values:
            return values[0]
        return "0" if numeric else ""

    @cached_property
    def _dimension_of(self) -> Ints:
        """For each column, its place among the features, or -1."""
        dimensions = np.full(len(self._columns), -1)
        dimensions[self._roles.features] = np.arange(self.dimensions)
        return dimensions

    @cached_property
    def _declared(self) -> dict[str, set[str]]:
        return {name: {*values, "?"} for name, _, values, *_ in self._columns if values}


def _without_weight(tokens: list[str]) -> tuple[list[str], float]:
    if len(tokens) <= 3 or tokens[-3] != "{" or tokens[-1] != "}":
        return tokens, 1.0
    weight = NumberStyle().read(tokens[-2])
    if weight is None or not 0 <= weight < 1e50:
        raise RecordError(f"the row weight {excerpt(tokens[-2])} is not a number from 0 to 1e50")
    return tokens[: -4 if tokens[-4] == "," and len(tokens) > 4 else -3], weight


def _with_empty_cells(tokens: list[str]) -> list[str]:
    return [
        "" if token == "," else unquoted(token)
        for before, token in pairwise([",", *tokens, ","])
        if token != "," or before == ","
    ]


def _without_class(rows: list[bytes], index: int, default: str) -> tuple[list[bytes], list[str]]:
    """Takes the entry with this index off the end of each row that has it."""
    rests, classes, wanted = [], [], b"%d" % index
    for row in rows:
        rest, _, entry = row.rpartition(b",")
        parts = entry.split()
        has_class = len(parts) == 2 and parts[0] == wanted and entry.isascii()
        rests.append(rest if has_class else row)
        classes.append(parts[1].decode() if has_class else default)
    return rests, classes


def _reads_as_csv(text: bytes) -> bool:
    """In ARFF a bare space parts two values, a quoted one is never padding, and a quote ends
    with its line."""
    if b" " not in text and b"'" not in text:
        return True
    raw = np.frombuffer(text, dtype=np.uint8)
    is_quoted = np.logical_xor.accumulate(raw == ord("'"))
    spaces = np.flatnonzero(raw == ord(" "))
    bare, quoted = spaces[~is_quoted[spaces]], spaces[is_quoted[spaces]]
    return bool(
        np.isin(raw[bare - 1], tuple(b", ")).all()
        and ord("'") not in raw[np.concatenate([quoted - 1, quoted + 1])]
        and not is_quoted[raw == ord("\n")].any()
    )
