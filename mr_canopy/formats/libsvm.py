"""libsvm and SVMlight: `label index:value index:value ...`."""

import re

from mr_canopy.core.points import MAX_DIMENSIONS, MAX_MAGNITUDE
from mr_canopy.formats import numbers
from mr_canopy.formats.block import Block, RecordError, excerpt
from mr_canopy.formats.cells import NumberStyle
from mr_canopy.formats.json_values import check_indices
from mr_canopy.formats.layout import LineLayout, Row
from mr_canopy.formats.options import ReadOptions

LOOKS_LIKE = re.compile(
    rb"(?:[-+.,\w]*[ \t]+)?(?:qid:\S+[ \t]+)?\d+:[-+.\deE]+(?:[ \t]+\d+:\S+)*\s*(?:#.*)?"
)


class Libsvm(LineLayout):
    """The format does not state its width. Until that is known, indices are read as written."""

    sparse = True
    label_columns = ("label",)

    def __init__(self, options: ReadOptions) -> None:
        super().__init__(options)
        self.is_measured = options.dimensions is not None
        self.dimensions = options.dimensions or MAX_DIMENSIONS
        self.first_index = int(self.is_measured and not options.zero_based)

    def describe(self) -> str:
        return f"libsvm, {self.shape()}, indices from {self.first_index}"

    def read_row(self, line: bytes) -> Row | None:
        tokens = line.partition(b"#")[0].decode().split()
        if not tokens:
            return None
        label = "" if ":" in tokens[0] else tokens.pop(0)
        indices, values = [], []
        for token in tokens:
            index, _, cell = token.partition(":")
            value = NumberStyle().read(cell)
            if index == "qid":
                continue
            if (
                not re.fullmatch("[0-9]{1,10}", index)
                or value is None
                or abs(value) > MAX_MAGNITUDE
            ):
                raise RecordError(f"{excerpt(token)} is not an index, a colon and a finite number")
            indices.append(int(index) - self.first_index)
            values.append(value)
        if -1 in indices:
            raise RecordError("there is an index 0; pass --zero-based")
        check_indices(indices, self.dimensions)
        return Row(values, indices, labels=[label])

    def decode_regular(self, text: bytes) -> Block | None:
        if b"#" in text or not text.isascii():
            return None
        parts = [line.rstrip().partition(b" ") for line in text.split(b"\n")[:-1]]
        labels = [label.decode() for label, _, _ in parts]
        if any(not label or ":" in label or "\t" in label for label in set(labels)):
            return None
        points = numbers.sparse_pairs([row for *_, row in parts], self.dimensions, self.first_index)
        return None if points is None else Block(points, labels={"label": labels})
