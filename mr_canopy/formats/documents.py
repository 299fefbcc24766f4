"""Raw text: a file a document, JSON lines, or the output of Mahout's `seqdirectory`.

A block of documents has points of no dimensions, and the text as its one label.
"""

from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np
import orjson

from mr_canopy.errors import DataError
from mr_canopy.formats.block import Block, Fault, RecordError
from mr_canopy.formats.json_values import as_name, parsed_record
from mr_canopy.formats.layout import Layout, LineLayout, Row
from mr_canopy.formats.lines import MAX_LINE_BYTES, NOT_UTF8
from mr_canopy.formats.mahout import seqfile
from mr_canopy.formats.mahout.mahout_vectors import SeqfileLayout
from mr_canopy.formats.mahout.seqfile import Records
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.splits import Split

TEXT = "text"
_CHUNK_BYTES = 2 << 20


def _block(names: Sequence[str | None], texts: Sequence[str]) -> Block:
    return Block(np.empty((len(texts), 0)), names, {TEXT: texts}, records=len(texts))


class TextFiles(Layout):
    splittable = False
    label_columns = (TEXT,)

    def describe(self) -> str:
        return "text, a document in each file"

    def chunks(self, file: IO[bytes], split: Split) -> Iterator[tuple[str, bytes]]:
        most = MAX_LINE_BYTES + 1
        content = file.read(most if split.file.codec else min(split.size, most))
        if len(content) > MAX_LINE_BYTES:
            raise DataError(f"it is one document of more than {MAX_LINE_BYTES >> 20} MiB")
        yield split.file.name, content

    def decode(self, chunk: tuple[str, bytes]) -> Block:
        name, content = chunk
        try:
            return _block([name], [content.decode(self.options.encoding)])
        except UnicodeError:
            cause = NOT_UTF8 if self.options.is_utf8 else f"the text is not {self.options.encoding}"
            return Block(self.no_points(), labels={TEXT: []}, records=1, faults=[Fault(0, cause)])


class JsonDocuments(LineLayout):
    label_columns = (TEXT,)
    chunk_bytes = _CHUNK_BYTES

    def describe(self) -> str:
        return f"JSON lines, with the text in the field {self.options.text_field!r}"

    def read_row(self, line: bytes) -> Row:
        key, value = parsed_record(line)
        field, text = self.options.text_field, value
        if isinstance(value, dict):
            key, text = value.get(self.options.id_column or "id", key), value.get(field)
            if self.options.id_column and self.options.id_column not in value:
                raise RecordError(f"there is no field {self.options.id_column!r}")
        if not isinstance(text, str):
            raise RecordError(f"there is no text in the field {field!r}; name it with --text-field")
        return Row((), name=as_name(key), labels=[text])

    def decode_regular(self, text: bytes) -> Block | None:
        id_field, text_field = self.options.id_column or "id", self.options.text_field
        try:
            records = list(map(orjson.loads, text.split(b"\n")[:-1]))
            texts = [record[text_field] for record in records]
            names = [as_name(record[id_field]) for record in records]
        except (ValueError, TypeError, KeyError):
            return None
        return _block(names, texts) if set(map(type, texts)) == {str} else None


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
        block = _block(self.names(chunk.keys), texts)
        return block.without(causes) if causes else block
