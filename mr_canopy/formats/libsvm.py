"""libsvm and SVMlight: `label index:value index:value ...`."""

import re
from typing import Any

from mr_canopy.core.points import MAX_DIMENSIONS, MAX_MAGNITUDE
from mr_canopy.formats import numbers
from mr_canopy.formats.block import Block, RecordError, excerpt
from mr_canopy.formats.fields import INT, Field
from mr_canopy.formats.json_values import check_indices
from mr_canopy.formats.layout import LineLayout, Row
from mr_canopy.formats.options import OF_LIBSVM, ReadOptions
from mr_canopy.formats.tables.cells import NumberStyle, is_index

LOOKS_LIKE = re.compile(
    rb"[ \t]*+(?:[-+.,\w]++[ \t]++)?(?:qid:\S++[ \t]++)?"
    rb"\d++:[-+.\deE]++(?:[ \t]++\d++:\S++)*+\s*+(?:#.*)?"
)
_LABEL = re.compile(r"[^:\s]+")
_NUMERIC_LABEL = re.compile(r"[-+.\d][-+.,\deE]*")  # only such a label can stand for a zero vector


class Libsvm(LineLayout):
    """The format does not state its width. Until that is known, indices are read as written."""

    sparse = True
    label_columns = ("label",)

    takes = OF_LIBSVM

    def __init__(self, options: ReadOptions) -> None:
        super().__init__(options)
        self.fields = {"label": Field(INT, NumberStyle())}
        self.is_measured = options.dimensions is not None
        self.dimensions = options.dimensions or MAX_DIMENSIONS
        self.first_index = int(self.is_measured and not options.zero_based)

    def describe(self) -> str:
        return f"libsvm, {self.shape()}, indices from {self.first_index}"

    def read_row(self, line: bytes) -> Row | None:
        tokens = [token.decode() for token in line.partition(b"#")[0].split()]
        if not tokens:
            return None
        label = "" if ":" in tokens[0] else tokens.pop(0)
        if not tokens and not _NUMERIC_LABEL.fullmatch(label):
            raise RecordError(f"{excerpt(label)} is not a label with index:value pairs")
        pairs = [_pair(token) for token in tokens if not token.startswith("qid:")]
        indices = [index - self.first_index for index, _ in pairs]
        if -1 in indices:
            raise RecordError("there is an index 0; pass --zero-based")
        check_indices(indices, self.dimensions)
        return Row([value for _, value in pairs], indices, labels=[label])

    def cells_in(self, line: bytes) -> dict[str, Any]:
        first = line.split()[0].decode()
        return {"label": None if ":" in first else first.partition("#")[0]}

    def decode_regular(self, text: bytes) -> Block | None:
        if b"#" in text or not text.isascii():
            return None
        parts = [line.rstrip().partition(b" ") for line in text.split(b"\n")[:-1]]
        labels = [label.decode() for label, _, _ in parts]
        rows = [row for *_, row in parts]
        if not all(map(_LABEL.fullmatch, set(labels))):
            return None
        if b"" in rows and not all(map(_NUMERIC_LABEL.fullmatch, set(labels))):
            return None
        points = numbers.sparse_pairs(rows, self.dimensions, self.first_index)
        cells = {"label": labels} if self.keeps_cells else {}
        return None if points is None else Block(points, labels={"label": labels}, cells=cells)


def _pair(token: str) -> tuple[int, float]:
    index, _, cell = token.partition(":")
    value = NumberStyle().read(cell)
    if not is_index(index) or value is None or abs(value) > MAX_MAGNITUDE:
        raise RecordError(f"{excerpt(token)} is not an index, a colon and a finite number")
    return int(index), value
