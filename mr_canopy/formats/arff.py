"""Weka's ARFF: dense or sparse rows, nominal attributes, `?` for missing, `{w}` for weight."""

import re
from functools import cached_property

import numpy as np

from mr_canopy.errors import DataError
from mr_canopy.formats import numbers
from mr_canopy.formats.block import Block, RecordError, excerpt
from mr_canopy.formats.cells import NumberStyle
from mr_canopy.formats.columns import Column, distinct_names
from mr_canopy.formats.json_values import check_indices
from mr_canopy.formats.layout import Row
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.table import Delimited

DATA_MARK = re.compile(rb"^[ \t]*@data\b.*\n", re.I | re.M)
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_TOKEN = re.compile(rf"""{_QUOTED}|[{{}},]|%.*|[^\s{{}},%'"][^\s{{}},%]*|\S""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


class Arff(Delimited):
    def __init__(self, sample: bytes, options: ReadOptions) -> None:
        mark = DATA_MARK.search(sample)
        if mark is None:
            raise DataError("the ARFF header has no @data line; the file may be truncated")
        super().__init__(_attributes(sample[: mark.start()]), ",", NumberStyle(), options)
        self.sparse = re.match(rb"(?:\s|%.*\n)*+\{", sample[mark.end() :]) is not None

    def describe(self) -> str:
        return f"{'sparse ' * self.sparse}ARFF; {self._roles.describe(self._columns)}"

    def preamble_size(self, text: bytes) -> int:
        mark = DATA_MARK.search(text)
        if mark and b"@attribute" in text[: mark.start()].lower():
            if _attributes(text[: mark.start()]) != self._columns:
                raise DataError("its attributes differ from the first file's")
            return mark.end()
        return 0

    def read_row(self, line: bytes) -> Row | None:
        if line.lstrip()[:1] in (b"%", b"@"):  # a long header may reach into a later split
            return None
        tokens, weight = _tokens(line.decode()), 1.0
        if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
            weight = _weight(tokens[-2])
            tokens = tokens[: -4 if tokens[-4] == "," else -3]
        cells = [_unquoted(token) for token in tokens if token != ","]
        row = self._sparse_row(cells) if tokens[:1] == ["{"] else self.row_of(cells)
        for column, cell in zip(self.label_columns, row.labels, strict=True):
            if column in self._declared and cell not in self._declared[column]:
                raise RecordError(f"{excerpt(cell)} is not a declared value of {column!r}")
        return row._replace(weight=weight)

    def decode_regular(self, text: bytes) -> Block | None:
        if any(mark in text for mark in (b"%", b"@", b"\\", b'"', b"\t")):
            return None
        if self.sparse:
            block = self._sparse_block(text)
        else:
            block = None if b"{" in text else super().decode_regular(text.replace(b"'", b'"'))
        if block is None:
            return None
        labels = block.labels.items()
        valid = all(
            set(cells) <= self._declared[name] for name, cells in labels if name in self._declared
        )
        return block if valid else None

    def _sparse_row(self, cells: list[str]) -> Row:
        if (
            cells[-1] != "}"
            or len(cells) % 2
            or not all(re.fullmatch("[0-9]{1,10}", at) for at in cells[1:-1:2])
        ):
            raise RecordError("a sparse row must be {index value, index value, ...}")
        given = list(map(int, cells[1:-1:2]))
        check_indices(given, len(self._columns))
        entries = dict(zip(given, cells[2:-1:2], strict=True))
        features = [at for at in given if self._dimension_of[at] >= 0]
        id_column = self._roles.id
        return Row(
            [self.number(entries[at], at) for at in features],
            self._dimension_of[features].tolist(),
            None if id_column is None else entries.get(id_column, self._default(id_column)) or None,
            [entries.get(at, self._default(at)) for at in self._roles.labels],
        )

    def _sparse_block(self, text: bytes) -> Block | None:
        """Takes rows of numbers, with at most one other column, in last place: a class."""
        roles, last = self._roles, len(self._columns) - 1
        lines = text.split(b"\n")[:-1]
        if roles.id is not None or roles.labels not in ([], [last]) or b"'" in text:
            return None
        if not all(line[:1] == b"{" and line[-1:] == b"}" for line in lines):
            return None
        rows, labels = [line[1:-1] for line in lines], {}
        if roles.labels:
            ends = [row.rpartition(b",") for row in rows]
            classes = [
                end.split() if end.split()[:1] == [b"%d" % last] else None for *_, end in ends
            ]
            if any(found and (len(found) != 2 or not found[1].isascii()) for found in classes):
                return None
            rows = [
                end[0] if found else row
                for row, end, found in zip(rows, ends, classes, strict=True)
            ]
            default = self._default(last)
            labels = {
                self.label_columns[0]: [
                    found[1].decode() if found else default for found in classes
                ]
            }
        if roles.features != list(range(self.dimensions)):
            return None
        pairs = [row.replace(b", ", b",").replace(b" ", b":").replace(b",", b" ") for row in rows]
        points = numbers.sparse_pairs(pairs, self.dimensions)
        return None if points is None else Block(points, labels=dict(labels))

    def _default(self, column: int) -> str:
        """What a sparse row means by leaving a column out: 0, or the first declared value."""
        _, numeric, values = self._columns[column]
        return values[0] if values else "0" if numeric else ""

    @cached_property
    def _dimension_of(self) -> np.ndarray:
        dimensions = np.full(len(self._columns), -1)
        dimensions[self._roles.features] = np.arange(self.dimensions)
        return dimensions

    @cached_property
    def _declared(self) -> dict[str, set[str]]:
        return {name: {*values, "?"} for name, _, values in self._columns if values}


def _attributes(header: bytes) -> list[Column]:
    columns = []
    for line in header.decode(errors="replace").split("\n"):
        keyword, *tokens = _tokens(line) or [""]
        if keyword.lower() != "@attribute":
            continue
        name, kind = (*tokens, "", "")[:2]
        if kind == "{" and tokens[-1] == "}" and len(tokens) > 3:
            values = [_unquoted(token) for token in tokens[2:-1] if token != ","]
            columns.append(Column(_unquoted(name), False, values))
        elif kind.lower() in ("numeric", "real", "integer", "string", "date"):
            columns.append(Column(_unquoted(name), kind.lower() not in ("string", "date")))
        else:
            raise DataError(
                f"{excerpt(line.strip())} is not a numeric, nominal, string or date attribute"
            )
    names = distinct_names([column.name or str(at + 1) for at, column in enumerate(columns)])
    return [column._replace(name=name) for column, name in zip(columns, names, strict=True)]


def _tokens(line: str) -> list[str]:
    return [token for token in _TOKEN.findall(line) if token[0] != "%"]


def _unquoted(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def _weight(token: str) -> float:
    weight = NumberStyle().read(token)
    if weight is None or not 0 <= weight < 1e50:
        raise RecordError(f"the row weight {excerpt(token)} is not a number from 0 to 1e50")
    return weight
