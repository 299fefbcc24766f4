"""Points from Mahout's SequenceFiles: vectors, clustered points, or the centres of clusters."""

from collections.abc import Iterator
from typing import IO

import numpy as np

from mr_canopy.core.points import Ints, Points, like, stack, starts_of
from mr_canopy.errors import DataError
from mr_canopy.formats import numbers
from mr_canopy.formats.block import Block, RecordError, check_size
from mr_canopy.formats.fields import INT, NAME, TEXT, Field
from mr_canopy.formats.layout import Layout
from mr_canopy.formats.mahout import seqfile, writables
from mr_canopy.formats.mahout.seqfile import Records
from mr_canopy.formats.mahout.writables import (
    ALL_FLAGS,
    DENSE,
    LAX,
    NAMED,
    SEQUENTIAL,
    Cursor,
    Vector,
)
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.splits import Split
from mr_canopy.formats.tables.cells import NumberStyle

_POINT_CLASSES = (
    writables.VECTOR,
    writables.CLUSTERED_POINT,
    writables.WEIGHTED_VECTOR,
    writables.CLUSTER,
)


class SeqfileLayout(Layout):
    """The container's part in reading: splits, and keys as names."""

    def __init__(self, reader: seqfile.Reader, options: ReadOptions) -> None:
        super().__init__(options)
        self.key_class, self.value_class = reader.key_class, reader.value_class

    def chunks(self, file: IO[bytes], split: Split) -> Iterator[Records]:
        reader = seqfile.Reader(file)
        if (reader.key_class, reader.value_class) != (self.key_class, self.value_class):
            raise DataError(
                f"it holds {reader.value_class[:80]!r} or other keys than the first file"
            )
        return (
            batch
            for batch in reader.batches(split.start, split.stop, self.chunk_bytes)
            if batch.keys
        )

    def names(self, keys: list[bytes]) -> list[str | None]:
        try:
            if self.key_class == seqfile.TEXT:
                return [
                    (key[1:].decode() if key[0] == len(key) - 1 < 128 else seqfile.read_text(key))
                    or None
                    for key in keys
                ]
        except (IndexError, UnicodeDecodeError):
            raise DataError("the SequenceFile is corrupt: a key is not text") from None
        if self.key_class in (seqfile.INT, seqfile.LONG) and max(map(len, keys)) <= 8:
            return [str(int.from_bytes(key, signed=True)) for key in keys]
        return [None] * len(keys)


class MahoutVectors(SeqfileLayout):
    def __init__(self, file: IO[bytes], options: ReadOptions) -> None:
        reader = seqfile.Reader(file)
        super().__init__(reader, options)
        if reader.value_class not in _POINT_CLASSES:
            is_text = reader.value_class == seqfile.TEXT
            cure = "; `mr-canopy vectorize` turns text into vectors" if is_text else ""
            raise DataError(f"it holds {reader.value_class[:80]!r}, not Mahout's vectors{cure}")
        first = next(
            (batch.values[0] for batch in reader.batches(size=1 << 16) if batch.keys), None
        )
        if first is not None:
            try:
                vector = self._vector(first)
                check_size(vector.size, vector.size)
            except RecordError as error:
                raise DataError(f"record 1: {error}") from None
            self.dimensions, self.sparse = vector.size, vector.indices is not None
            is_text = self.key_class == seqfile.TEXT or vector.name is not None
            if is_text or self.key_class in (seqfile.INT, seqfile.LONG):
                self.id_field = NAME
                self.fields = {NAME: Field(TEXT) if is_text else Field(INT, NumberStyle())}

    def describe(self) -> str:
        return f"Mahout's vectors in a SequenceFile, {self.shape()}"

    def decode(self, chunk: Records) -> Block:
        is_plain = self.value_class == writables.VECTOR
        names: list[str | None] = self.names(chunk.keys) if is_plain else [None] * len(chunk.keys)
        causes: dict[int, str] = {}
        points = self._decode_regular(chunk.values, names) if is_plain else None
        if points is None:
            points = stack(
                [self._point(row, value, names, causes) for row, value in enumerate(chunk.values)]
            )
        block = Block(like(points, self.no_points()), names, dict(self.labels(chunk)))
        block.cells = {NAME: names} if self.keeps_cells and self.id_field else {}
        return block.without_unusable_values(self.options.allows_missing, causes)

    def labels(self, chunk: Records) -> dict[str, list[str]]:
        return {}

    def _vector(self, value: bytes) -> Vector:
        cursor = Cursor(value)
        try:
            if self.value_class == writables.CLUSTER:
                cluster = cursor.cluster()
                return cluster.center._replace(name=str(cluster.id))
            vector = cursor.vector()
        except UnicodeError:
            raise RecordError("a name is not valid text") from None
        if self.value_class == writables.VECTOR and cursor.at != len(value):
            raise RecordError("the value is longer than its vector")
        return vector

    def _point(
        self, row: int, value: bytes, names: list[str | None], causes: dict[int, str]
    ) -> Points:
        try:
            vector = self._vector(value)
            check_size(vector.size, self.dimensions)
        except RecordError as error:
            causes[row] = str(error)
            vector = Vector(self.dimensions, np.zeros(1), np.array([0]), None)
        names[row] = names[row] if vector.name is None else vector.name
        return like(vector.as_point(), self.no_points())

    def _decode_regular(self, values: list[bytes], names: list[str | None]) -> Points | None:
        """All vectors at once, if they have the same flags and size. Fills in their own names."""
        cursor = Cursor(values[0])
        try:
            flags, size = cursor.take(1)[0], cursor.varint()
        except RecordError:
            return None
        head = values[0][: cursor.at]
        is_alike = {value[: cursor.at] for value in values} == {head}
        if not is_alike or flags > ALL_FLAGS or size != self.dimensions:
            return None
        dtype = np.dtype(">f4" if flags & LAX else ">f8")
        if flags & DENSE:
            points, tails = _dense_rows(values, len(head), size, dtype)
        else:
            points, tails = _sparse_rows(values, len(head), size, dtype, bool(flags & SEQUENTIAL))
        if points is None or not flags & NAMED:
            return None if any(tails) else points
        if any(len(tail) < 2 or tail[0] * 256 + tail[1] != len(tail) - 2 for tail in tails):
            return None
        try:
            names[:] = [writables.read_utf(tail[2:]) for tail in tails]
        except UnicodeError:
            return None
        return points


def _dense_rows(
    values: list[bytes], head: int, size: int, dtype: np.dtype
) -> tuple[Points | None, list[bytes]]:
    """The points, and what follows each."""
    stop = head + size * dtype.itemsize
    if min(map(len, values)) < stop:
        return None, []
    raw = b"".join([value[head:stop] for value in values])
    return writables.widened(raw, dtype).reshape(-1, size), [value[stop:] for value in values]


def _sparse_rows(
    values: list[bytes], head: int, size: int, dtype: np.dtype, sequential: bool
) -> tuple[Points | None, list[bytes]]:
    """Entries have no fixed width, so all rows are walked together, an entry at a time."""
    data = b"".join(values)
    raw = np.frombuffer(data + bytes(16), dtype=np.uint8)
    edges = starts_of(list(map(len, values)))
    counts, at = _varints(raw, edges[:-1] + head)
    if (counts * (dtype.itemsize + 1) > edges[1:] - at).any():
        return None, []
    starts = starts_of(counts)
    indices, places = np.empty(starts[-1], np.int64), np.empty(starts[-1], np.int64)
    rows, last = np.arange(len(values)), np.zeros(len(values), np.int64)
    for entry in range(counts.max()):
        rows = rows[counts[rows] > entry]
        index, place = _varints(raw, at[rows])
        last[rows] = index + last[rows] * sequential
        indices[starts[rows] + entry], places[starts[rows] + entry] = last[rows], place
        at[rows] = place + dtype.itemsize
        if at[rows].max() > len(data):
            return None, []
    if (at > edges[1:]).any():
        return None, []
    entries = writables.widened(raw[places[:, None] + np.arange(dtype.itemsize)].tobytes(), dtype)
    tails = [data[start:stop] for start, stop in zip(at.tolist(), edges[1:].tolist(), strict=True)]
    return numbers.sparse_rows(entries, indices, counts, size), tails


def _varints(raw: np.ndarray, at: Ints) -> tuple[Ints, Ints]:
    values, at = np.zeros(len(at), dtype=np.int64), at.copy()
    going = np.ones(len(at), dtype=bool)
    for shift in range(0, 35, 7):
        byte = raw[at] * going
        values |= (byte & 0x7F).astype(np.int64) << shift
        at += going
        going = byte >= 0x80
        if not going.any():
            break
    values[going] = 1 << 35  # too long to be a count or an index
    return values, at
