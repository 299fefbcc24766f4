"""A layout is a format as one data set uses it: all that a task needs to decode any split."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate, chain, compress
from typing import IO, Any, ClassVar, NamedTuple

import numpy as np

from mr_canopy.core.points import Points, from_rows, is_dense, starts_of
from mr_canopy.formats import lines
from mr_canopy.formats.block import Block, Fault, RecordError
from mr_canopy.formats.fields import Field, columns_of
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.splits import Split

MOST_RECORD_LINES = 10_000  # of one record, whose quoted fields hold line breaks


class Layout:
    """`chunks` reads a split in order; `decode` may then take its chunks in parallel."""

    record_word: ClassVar[str] = "record"
    takes: ClassVar[frozenset[str]] = frozenset()  # of the options that only some formats use
    splittable = True
    dimensions = 0
    sparse = False
    columns: Sequence[str] | None = None  # the names of the dimensions
    label_columns: Sequence[str] = ()
    nominal: Mapping[str, Sequence[str] | None] = {}  # modelled labels, with any declared values
    declared_clusters: Sequence[str] = ()  # the values that the cluster column declares
    attributes: Sequence[str] | None = None  # `columns` and `nominal` in the order of the table

    spreads: Sequence[float] = ()  # the deviation of each column in the first rows, if known
    means: Sequence[float] | None = None  # which stand in for missing values
    id_field: str | None = None  # the one of the `fields` that names the points
    vector_field = "vector"
    keeps_cells = False  # whether blocks have the values of the `fields`

    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self.fields: dict[str, Field] = {}  # the input's own columns, in order
        self.notices: list[str] = []  # choices made in reading, which the user must hear of
        self.cluster_column = options.cluster_column  # as the input itself spells it

    def describe(self) -> str:
        """What was recognised, for the user to check."""
        raise NotImplementedError

    def chunks(self, file: IO[bytes], split: Split) -> Iterator[Any]:
        raise NotImplementedError

    def decode(self, chunk: Any) -> Block:
        raise NotImplementedError

    def decode_together(
        self, splits: Sequence[Sequence[Any]]
    ) -> tuple[Block, list[tuple[int, int]]] | None:
        """The chunks of several splits as one block, with the records and rows of each split.

        None if they must be decoded apart.
        """
        parts = [list(map(self.decode, chunks)) for chunks in splits]
        sizes = [(sum(b.records for b in part), sum(b.rows for b in part)) for part in parts]
        return (Block.joined(list(chain(*parts))), sizes) if any(parts) else None

    @property
    def chunk_bytes(self) -> int:
        """Enough for a thousand rows or more, so that set-up per block is lost in the work."""
        return 2 << 20 if self.sparse else min(max(self.dimensions << 16, 1 << 19), 4 << 20)

    def no_points(self) -> Points:
        if self.sparse:
            return from_rows(np.empty(0), [], [0], self.dimensions)
        return np.empty((0, self.dimensions))

    def shape(self) -> str:
        size = "1 dimension" if self.dimensions == 1 else f"{self.dimensions:,} dimensions"
        return f"{size}, sparse" if self.sparse else size


class Lines(NamedTuple):
    text: bytes  # whole lines, each ending in LF
    starts_file: bool = False


class Row(NamedTuple):
    """One record of a line format."""

    values: Sequence[float]
    indices: Sequence[int] | None = None  # None for a dense record
    name: str | None = None
    labels: Sequence[str] = ()
    weight: float = 1.0


class LineLayout(Layout):
    """A text format with a record on each line, which Hadoop can feed to tasks by itself.

    `read_row` defines the format. `decode_regular` is a shortcut for a block with nothing odd in
    it, and where it gives up, `read_row` either copes or names the cause.
    """

    record_word = "line"
    _PARTS = 16
    _FEW_BYTES = 1 << 14

    def __init__(self, options: ReadOptions) -> None:
        super().__init__(options)
        self.splittable = options.is_utf8 and not options.multiline

    def read_row(self, line: bytes) -> Row | None:
        """The record on this line, or None if it holds none. Raises `RecordError`."""
        raise NotImplementedError

    def cells_in(self, line: bytes) -> dict[str, Any]:
        """The `fields` of a row, with numbers for its features. A bad row gives what it can."""
        return {}

    def decode_regular(self, text: bytes) -> Block | None:
        return None

    def is_unfinished(self, text: bytes) -> bool:
        """Whether this leaves a record unfinished, or would finish one that was."""
        return False

    def preamble_size(self, text: bytes) -> int:
        """How many bytes at the start of a file come before its records."""
        return 0

    def chunks(self, file: IO[bytes], split: Split) -> Iterator[Lines]:
        reader = lines.LineReader.of_split(file, split, self.options)
        return self.chunks_from(reader, starts_file=split.start == 0)

    def chunks_from(self, reader: lines.LineReader, starts_file: bool) -> Iterator[Lines]:
        while text := reader.read(self.chunk_bytes):
            if self.is_unfinished(text):
                text += self._rest_of_record(reader)
            yield Lines(text.removeprefix(lines.BOM) if starts_file else text, starts_file)
            starts_file = False

    def decode(self, chunk: Lines) -> Block:
        skipped = self.preamble_size(chunk.text) if chunk.starts_file else 0
        block = self._decode(chunk.text[skipped:])
        if skipped:
            count = chunk.text.count(b"\n", 0, skipped)
            block.records += count
            block.faults = [fault._replace(record=fault.record + count) for fault in block.faults]
        for name in block.cells.keys() & set(self.columns or ()):
            block.cells[name] = np.asarray(block.cells[name], dtype=float)
        return block

    def decode_together(
        self, splits: Sequence[Sequence[Lines]]
    ) -> tuple[Block, list[tuple[int, int]]] | None:
        texts, sizes = [], []
        for chunks in splits:
            text = b"".join(chunk.text for chunk in chunks)
            texts.append(
                text[self.preamble_size(text) :] if text and chunks[0].starts_file else text
            )
            sizes.append((text.count(b"\n"), texts[-1].count(b"\n")))
        block = self.decode(Lines(b"".join(texts)))
        # Unless each line was a row, there is no telling which file a row is from.
        is_even = len(block) == sum(rows for _, rows in sizes)
        return (block, sizes) if is_even else super().decode_together(splits)

    def records_in(self, text: bytes) -> Iterator[tuple[int, bytes]]:
        """Each record with the number of the line that it starts on."""
        return enumerate(text.split(b"\n")[:-1])

    def _decode(self, text: bytes) -> Block:
        block = self.decode_regular(text) if text else None
        if block is not None:
            block.records = block.records or len(block)
            if self.keeps_cells and self.columns and is_dense(block.points):
                block.cells |= zip(self.columns, block.points.T, strict=True)
            return block
        # One odd line should not cost the whole block its shortcut.
        parts = self._cut(text) if len(text) > self._FEW_BYTES else [text]
        if len(parts) > 1:
            return Block.joined([self._decode(part) for part in parts])
        return self._decode_slowly(text)

    def _cut(self, text: bytes) -> list[bytes]:
        parts, start, stop = [], 0, 0
        while stop < len(text):
            stop = text.find(b"\n", stop + len(text) // self._PARTS) + 1 or len(text)
            if stop == len(text) or not self.is_unfinished(text[start:stop]):
                parts.append(text[start:stop])
                start = stop
        return parts

    def _rest_of_record(self, reader: lines.LineReader) -> bytes:
        """The lines that finish a record. There are none if its quote turns out to be a stray."""
        ahead, end = b"", 0
        while not end and (more := reader.read(max(len(ahead), 1 << 16))):
            ahead += more
            first = ahead.split(b"\n", MOST_RECORD_LINES)[:-1]
            ends = accumulate(len(line) + 1 for line in first)
            end = next(compress(ends, map(self.is_unfinished, first)), 0)
            if len(first) == MOST_RECORD_LINES or len(ahead) > lines.MAX_LINE_BYTES:
                break
        reader.give_back(ahead[end:])
        return ahead[:end]

    def _decode_slowly(self, text: bytes) -> Block:
        rows, faults, cells = list[Row](), list[Fault](), list[dict[str, Any]]()
        for number, line in self.records_in(text):
            try:
                if not line.strip() or (row := self.read_row(line)) is None:
                    continue
                rows.append(row)
            except (RecordError, UnicodeDecodeError) as error:
                cause = str(error) if isinstance(error, RecordError) else lines.NOT_UTF8
                faults.append(Fault(number, cause, len(rows) + len(faults)))
            if self.keeps_cells:
                cells.append({})
                with suppress(RecordError):
                    cells[-1] = self.cells_in(line.decode(errors="replace").encode())
        block = Block(
            points_of(rows, self.dimensions, self.sparse), records=text.count(b"\n"), faults=faults
        )
        block.cells = columns_of(cells)
        if any(row.name is not None for row in rows):
            block.names = [row.name for row in rows]
        if any(row.weight != 1 for row in rows):
            block.weights = np.array([row.weight for row in rows])
        for position, column in enumerate(self.label_columns):
            block.labels[column] = [row.labels[position] for row in rows]
        return block


def points_of(rows: Sequence[Row], dimensions: int, sparse: bool) -> Points:
    if not sparse and all(row.indices is None for row in rows):
        values = np.array([row.values for row in rows], dtype=float)
        return values.reshape(len(rows), dimensions)
    places = (range(len(row.values)) if row.indices is None else row.indices for row in rows)
    points = from_rows(
        np.fromiter(chain.from_iterable(row.values for row in rows), float),
        np.fromiter(chain.from_iterable(places), np.int64),
        starts_of([len(row.values) for row in rows]),
        dimensions,
    )
    points.sort_indices()
    points.eliminate_zeros()
    return points if sparse else points.toarray()
