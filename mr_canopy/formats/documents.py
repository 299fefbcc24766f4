"""Raw text: a file a document, JSON lines, or the output of Mahout's `seqdirectory`.

A block of documents, from these or from a table, has points of no dimensions. The layout's
`label_columns` are the text.
"""

import re
from collections.abc import Iterator, Sequence
from typing import IO, Any

import numpy as np
import orjson

from mr_canopy.errors import DataError
from mr_canopy.formats.block import Block, Fault, RecordError
from mr_canopy.formats.fields import Columns, columns_of
from mr_canopy.formats.json_fields import key_field
from mr_canopy.formats.json_values import as_name, exactly, has_long_numbers, parsed_record
from mr_canopy.formats.layout import Layout, LineLayout, Row
from mr_canopy.formats.lines import MAX_LINE_BYTES, NOT_UTF8
from mr_canopy.formats.mahout import seqfile
from mr_canopy.formats.mahout.mahout_vectors import SeqfileLayout
from mr_canopy.formats.mahout.seqfile import Records
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.splits import Split
from mr_canopy.formats.tables.columns import listed

TEXT, _FOLDER = "text", "folder"
TABLE_SUFFIXES = ("csv", "tsv")
_CHUNK_BYTES = 2 << 20
_JSON_LINE = re.compile(rb'\s*+(?:\{\s*+".*\}|"(?:[^"\\]++|\\.)*+"\t["{].*["}])\s*+$')


def texts_of(block: Block, layout: Layout) -> Sequence[str]:
    first, *others = (block.labels[name] for name in layout.label_columns)
    return list(map(" ".join, zip(first, *others, strict=True))) if others else first


def has_json_documents(lines: Sequence[bytes]) -> bool:
    matches = [bool(_JSON_LINE.match(line)) for line in lines[:50]]
    # The first line decides, unless it is a damaged one among good ones.
    return matches[0] or 2 * sum(matches) >= len(matches)


def _block(names: Sequence[str | None], texts: Sequence[str], cells: Columns) -> Block:
    return Block(np.empty((len(texts), 0)), names, {TEXT: texts}, records=len(texts), cells=cells)


class TextFiles(Layout):
    splittable = False
    label_columns = (TEXT,)

    def describe(self) -> str:
        return "text, a document in each file"

    def chunks(self, file: IO[bytes], split: Split) -> Iterator[tuple[str, bytes]]:
        most = MAX_LINE_BYTES + 1
        content = file.read(most if split.file.codec else min(split.size, most))
        if len(content) > MAX_LINE_BYTES:
            raise DataError(
                "the file is taken as one document, and a document may have at most "
                f"{MAX_LINE_BYTES >> 20} MiB. If each line is one, save them as JSON lines"
            )
        is_json = _JSON_LINE.match(content[: content.find(b"\n") + 1]) is not None
        is_table = split.file.suffix in (*TABLE_SUFFIXES, "parquet", "orc")
        if (is_json or is_table) and not self.options.format:
            raise DataError(
                "the input is mixed: this file has a document in each row, but the first file is "
                "one whole document. Give files of one kind, or pass --format text to take every "
                "file as one document"
            )
        yield split.file.name, content

    def decode(self, chunk: tuple[str, bytes]) -> Block:
        name, content = chunk
        folder = name.rpartition("/")[0].lstrip("/")
        try:
            text = content.decode(self.options.encoding)
            return _block([name], [text], {_FOLDER: [folder]} if folder else {})
        except UnicodeError:
            cause = NOT_UTF8 if self.options.is_utf8 else f"the text is not {self.options.encoding}"
            return Block(self.no_points(), labels={TEXT: []}, records=1, faults=[Fault(0, cause)])


class JsonDocuments(LineLayout):
    label_columns = (TEXT,)
    takes = frozenset({"id_column"})
    chunk_bytes = _CHUNK_BYTES

    def __init__(self, options: ReadOptions, records: Sequence[tuple[Any, Any]]) -> None:
        """`records` are the first keys and values."""
        super().__init__(options)
        self._texts = list(options.text_column or [options.text_field])
        rows = [value for _, value in records if isinstance(value, dict)]
        first = {name: value for row in rows for name, value in row.items() if value is not None}
        lacking = [name for name in self._texts if name not in first]
        if rows and lacking == self._texts:
            raise DataError(
                f"the records have no field {lacking[0]!r}; "
                f"choose the text with --text-column, among {listed(list(first))}"
            )
        if rows and lacking:
            self.notices.append(f"The first records have no text in {listed(lacking)}.")
        is_named = "id" in first or any(key is not None for key, _ in records)
        self.id_field = options.id_column or (None if is_named else key_field(first)) or "id"

    def describe(self) -> str:
        return f"JSON lines, with the text in the field {' and '.join(map(repr, self._texts))}"

    def read_row(self, line: bytes) -> Row:
        key, value = parsed_record(line)
        parts = [value]
        if isinstance(value, dict):
            key = value.get(self.id_field, key)
            parts = [value[field] for field in self._texts if value.get(field) is not None]
            if self.options.id_column and self.options.id_column not in value:
                raise RecordError(f"there is no field {self.options.id_column!r}")
        if not parts or not set(map(type, parts)) <= {str, int, float}:
            raise RecordError(f"there is no text in the field {self._texts[0]!r}")
        return Row((), name=as_name(key), labels=[" ".join(map(str, parts))])

    def cells_in(self, line: bytes) -> dict[str, Any]:
        value = parsed_record(line)[1]
        return value if isinstance(value, dict) else {}

    def decode_regular(self, text: bytes) -> Block | None:
        parse = exactly if has_long_numbers(text) else orjson.loads
        try:
            records = list(map(parse, text.split(b"\n")[:-1]))
            texts = [" ".join(map(record.__getitem__, self._texts)) for record in records]
            names = [as_name(record.get(self.id_field)) for record in records]
        except (ValueError, TypeError, KeyError, AttributeError):
            return None
        if self.options.id_column and None in names:
            return None
        return _block(names, texts, columns_of(records) if self.keeps_cells else {})


class SeqfileDocuments(SeqfileLayout):
    label_columns = (TEXT,)
    chunk_bytes = _CHUNK_BYTES

    def __init__(self, file: IO[bytes], options: ReadOptions) -> None:
        reader = seqfile.Reader(file)
        super().__init__(reader, options)
        if reader.value_class != seqfile.TEXT:
            raise DataError(f"it holds {reader.value_class[:80]!r}, not text")

    def describe(self) -> str:
        return "text in a SequenceFile"

    def decode(self, chunk: Records) -> Block:
        texts, causes = [], {}
        for row, value in enumerate(chunk.values):
            try:
                texts.append(seqfile.read_text(value))
            except (IndexError, UnicodeDecodeError):
                texts.append("")
                causes[row] = "the value is not UTF-8 text"
        block = _block(self.names(chunk.keys), texts, {})
        return block.without(causes) if causes else block
