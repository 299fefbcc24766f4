"""Decoded records, a few thousand at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain, compress
from typing import Any, NamedTuple

import numpy as np

from mr_canopy.core.points import (
    MAX_DIMENSIONS,
    MAX_MAGNITUDE,
    Floats,
    Ints,
    Mask,
    Points,
    entry_rows,
    is_sparse,
    like,
    stack,
    stored_values,
    take,
    to_dense,
)
from mr_canopy.formats import fields
from mr_canopy.formats.fields import Columns
from mr_canopy.formats.splits import Split

FILL_MISSING = "--missing mean would fill it in"


class RecordError(ValueError):
    """One record is wrong. Its reader adds where it stands."""


class Fault(NamedTuple):
    record: int  # counted from 0 within the block's part of the input
    cause: str
    row: int = 0  # its place among the block's rows, bad ones included


class Origin(NamedTuple):
    """Where some of a block's rows are from. The first two numbers count from the split's start."""

    split: Split
    record: int
    row: int
    rows: int


@dataclass(eq=False)
class Block:
    points: Points
    names: Sequence[str | None] | None = None
    labels: dict[str, Sequence[str]] = field(default_factory=dict)  # a table's other columns
    weights: Floats | None = None
    spellings: Sequence[bytes] | None = None  # each vector's own JSON, less its outer brackets
    terms: list[str] | None = None  # what the columns count, if the points are counts of terms
    records: int = 0  # how many lines or records of input this stands for
    faults: list[Fault] = field(default_factory=list)
    cells: Columns = field(default_factory=dict)  # for bad rows too, if the layout keeps cells
    origins: list[Origin] = field(default_factory=list)  # one, unless small files were joined

    def __len__(self) -> int:
        return int(self.points.shape[0])

    @property
    def rows(self) -> int:
        """The number of points and bad records together."""
        return len(self) + len(self.faults)

    def point_rows(self) -> Ints:
        """Where the points stand among the `rows`."""
        return np.delete(np.arange(self.rows), [fault.row for fault in self.faults])

    @classmethod
    def joined(cls, parts: Sequence["Block"]) -> "Block":
        whole = cls(stack([part.points for part in parts]))
        if any(part.names is not None for part in parts):
            whole.names = _chained([part.names or [None] * len(part) for part in parts])
        if any(part.weights is not None for part in parts):
            whole.weights = np.concatenate([part.row_weights() for part in parts])
        for column in parts[0].labels:
            whole.labels[column] = _chained([part.labels[column] for part in parts])
        sizes = [part.rows for part in parts]
        whole.cells = fields.joined([part.cells for part in parts], sizes)
        for part, rows in zip(parts, accumulate(sizes, initial=0), strict=False):
            whole.faults += [
                Fault(whole.records + record, cause, rows + row)
                for record, cause, row in part.faults
            ]
            whole.records += part.records
        return whole

    def checksum(self) -> int:
        """A sum of the values' bits, which no order or spelling changes but for the sign of 0."""
        values = np.ascontiguousarray(stored_values(self.points))
        return int(values.view(np.uint64).sum()) if self.points.shape[1] else self.characters()

    def characters(self) -> int:
        return sum(sum(map(len, cells)) for cells in self.labels.values())

    def row_weights(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    def part(self, rows: slice) -> "Block":
        labels = {column: cells[rows] for column, cells in self.labels.items()}
        weights = None if self.weights is None else self.weights[rows]
        return Block(self.points[rows], self.names and self.names[rows], labels, weights)

    def fill(self, means: Sequence[float]) -> None:
        """Put its column's mean in the place of each missing value."""
        if np.isnan(stored_values(self.points)).any():
            values = to_dense(self.points)
            self.points = like(np.where(np.isnan(values), means, values), self.points)

    def without_unusable_values(
        self, allow_missing: bool, known: dict[int, str] | None = None
    ) -> "Block":
        """Turn rows with NaN or huge values into faults, along with those that are `known` bad.

        This is for binary formats, in which every record is a row.
        """
        self.records, values = len(self), stored_values(self.points)
        if all_usable(values) and not known:
            return self
        wrong = ~(abs(values) <= MAX_MAGNITUDE) & ~(np.isnan(values) & allow_missing)
        rows = entry_rows(self.points)[wrong] if is_sparse(self.points) else np.nonzero(wrong)[0]
        causes = dict(zip(rows.tolist(), map(unusable, values[wrong].tolist()), strict=True))
        return self.without(causes | (known or {}))

    def without(self, causes: dict[int, str]) -> "Block":
        """This block, with these rows turned into faults."""
        keep: Mask = np.ones(len(self), dtype=bool)
        keep[list(causes)] = False
        return Block(
            take(self.points, np.flatnonzero(keep)),
            None if self.names is None else list(compress(self.names, keep)),
            {column: list(compress(cells, keep)) for column, cells in self.labels.items()},
            records=self.records,
            faults=[Fault(row, causes[row], row) for row in sorted(causes)],
            cells=self.cells,
        )


def all_usable(values: Floats) -> bool:
    return bool(values.min(initial=0) >= -MAX_MAGNITUDE and values.max(initial=0) <= MAX_MAGNITUDE)


def check_size(size: int, dimensions: int) -> None:
    if size >= MAX_DIMENSIONS:
        raise RecordError(
            f"the vector has {size:,} dimensions; the limit is {MAX_DIMENSIONS - 1:,}"
        )
    if size != dimensions:
        raise RecordError(f"the vector has {size:,} dimensions, the others {dimensions:,}")


def unusable(value: float) -> str:
    if value != value:
        return f"a value is missing or NaN; {FILL_MISSING}"
    return f"the value {value:g} is beyond the limit of ±{MAX_MAGNITUDE:g}"


def excerpt(text: str | bytes) -> str:
    """A user's text, short and safe enough for a one-line message."""
    shown = text[:40].decode(errors="replace") if isinstance(text, bytes) else text[:40]
    return repr(shown) + ("..." if len(text) > 40 else "")


def _chained(lists: Sequence[Sequence[Any]]) -> list[Any]:
    return list(chain.from_iterable(lists))
