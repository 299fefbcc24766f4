"""Which format a file is in, and in what layout."""

import codecs
import math
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import combinations, islice
from operator import itemgetter
from typing import IO

from mr_canopy.errors import DataError, UsageError
from mr_canopy.formats import compression, libsvm, lines, npy
from mr_canopy.formats.document_vectors import DocumentVectors, carry_columns
from mr_canopy.formats.documents import (
    TABLE_SUFFIXES,
    JsonDocuments,
    SeqfileDocuments,
    TextFiles,
    has_json_documents,
)
from mr_canopy.formats.foreign import foreign_format
from mr_canopy.formats.json_rows import JsonRows
from mr_canopy.formats.layout import Layout, LineLayout, Lines
from mr_canopy.formats.mahout import seqfile
from mr_canopy.formats.mahout.mahout_vectors import MahoutVectors
from mr_canopy.formats.options import OF_COLUMNS, OF_DELIMITED, OF_LIBSVM, ReadOptions, as_flag
from mr_canopy.formats.results.clustered_points import ClusteredJson, ClusteredSeqfile
from mr_canopy.formats.splits import InputFile, Split
from mr_canopy.formats.tables import arff
from mr_canopy.formats.tables.arff_syntax import DATA_MARK
from mr_canopy.formats.tables.table import Table
from mr_canopy.formats.tables.table_shape import recognise_table
from mr_canopy.formats.vectors import JsonVectors, are_flat, first_records

SAMPLE_BYTES = 1 << 18
_OF_SOME_FORMATS = OF_COLUMNS | OF_DELIMITED | OF_LIBSVM
_NO_FIT = 1e9  # worse than any number of bad records
_PARQUET_MAGIC = b"PAR1"
_BINARY = {seqfile.MAGIC: "seqfile", npy.MAGIC: "npy", _PARQUET_MAGIC + b"\x15": "parquet"}
_ORC_MAGIC = b"ORC"
_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_JSON_KEY = rb'(?:\s*+%b *+|[^\t"]*+)\t' % _STRING
_JSON_LINE = re.compile(rb'(?:%b)?\s*+(?:\[\s*+(?:[-\d\[\]"Nn]|$)|\{\s*+(?:"|$))' % _JSON_KEY)
_ARRAY_OF_OBJECTS = re.compile(rb'\s*+\[\s*+\{\s*+"')
_NOT_JSON_LINES = "it is one JSON array; `jq -c '.[]'` puts a record on each line"
_ARFF_START = re.compile(rb"(?:\s|%.*\n)*+@(?:relation|attribute)\b", re.I)


def layout_of(content: IO[bytes], file: InputFile, options: ReadOptions) -> Layout | None:
    """The layout of a seekable file, or None if it has no records.

    Of the options that a stored result remembers, it takes as many as fit this file.
    """
    fitted = _best_layout if options.remembered else _layout_of
    layout = fitted(content, file, options)
    if layout and (unused := options.given_among(_OF_SOME_FORMATS - layout.takes)):
        layout.notices.append(f"No effect on input of this format: {', '.join(unused)}.")
    return layout


def _best_layout(content: IO[bytes], file: InputFile, options: ReadOptions) -> Layout | None:
    remembered = options.remembered
    outcomes: list[tuple[float, Layout | DataError | None]] = []
    counts = range(len(remembered), -1, -1)
    for chosen in (some for count in counts for some in combinations(remembered.items(), count)):
        outcomes.append(_tried(content, file, replace(options, **dict(chosen))))
        if outcomes[-1][0] == 0:
            break
    layout = min(outcomes, key=itemgetter(0))[1]
    if isinstance(layout, DataError):
        raise layout
    if layout and (unused := remembered.keys() - layout.options.as_remembered()):
        flags = " and ".join(map(as_flag, sorted(unused)))
        layout.notices.append(
            f"The stored {flags} would not fit this input, so it is read without that."
        )
    return layout


def _tried(
    content: IO[bytes], file: InputFile, options: ReadOptions
) -> tuple[float, Layout | DataError | None]:
    """How badly the options fit the start of the file, and what comes of them."""
    try:
        layout = _layout_of(content, file, options)
        if layout is None:
            return _NO_FIT, None
        content.seek(0)
        first = islice(layout.chunks(content, Split(file)), 1)
        faults = sum(len(layout.decode(chunk).faults) for chunk in first)
    except DataError as error:
        return math.inf, error
    return (faults if layout.dimensions == options.known_dimensions else _NO_FIT - 1), layout


def _layout_of(content: IO[bytes], file: InputFile, options: ReadOptions) -> Layout | None:
    content.seek(0)
    head = content.read(64)
    content.seek(0)
    if binary := _binary_format(head, options):
        return _recognise_binary(binary, content, options)
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and options.is_utf8:
        raise DataError("the text is UTF-16; pass --encoding utf-16")
    if not options.format and (foreign := foreign_format(head, file.suffix)):
        raise DataError(f"it is {foreign}")
    if suffix := compression.suffix_for(head):
        kind = compression.CODECS[suffix][0]
        raise DataError(f"it is compressed with {kind}; its name must end in {suffix}")
    if options.documents and not options.format and file.suffix in TABLE_SUFFIXES:
        options = replace(options, format="table")
    reader = lines.LineReader.of_stream(content.read, file.label, options)
    return recognise_text(first_lines(reader), options)


def _binary_format(head: bytes, options: ReadOptions) -> str | None:
    """The name of the file's format, if that is a binary one."""
    if options.format_name:
        return options.format_name if options.format_name in (*_BINARY.values(), "orc") else None
    if head.startswith(_ORC_MAGIC) and min(head.translate(None, b"\t\r\n")) < ord(" "):
        return "orc"
    found = next((name for magic, name in _BINARY.items() if head.startswith(magic)), None)
    return "parquet" if head.startswith(_PARQUET_MAGIC) and b"\0" in head else found


def _recognise_binary(name: str, file: IO[bytes], options: ReadOptions) -> Layout | None:
    """The layout of a binary file, or None if it has no records."""
    if name in ("parquet", "orc"):
        try:
            from mr_canopy.formats.columnar import ORC, Parquet
        except ModuleNotFoundError as error:
            title = "ORC" if name == "orc" else "Parquet"
            raise UsageError(f"reading {title} needs {error.name}: pip install pyarrow") from None
        table = (ORC if name == "orc" else Parquet)(file, options)
        return None if table.is_empty else table
    if options.documents:
        if name != "seqfile":
            raise DataError(f"it is a {name} file, which holds no text")
        return SeqfileDocuments(file, options)
    _refuse_columns(options)
    vectors = ClusteredSeqfile if options.clustered else MahoutVectors
    layout = npy.Npy(file, options) if name == "npy" else vectors(file, options)
    return layout if layout.dimensions else None


def first_lines(reader: lines.LineReader) -> bytes:
    """Enough lines to recognise a layout from."""
    sample = reader.read(SAMPLE_BYTES).removeprefix(lines.BOM)
    while len(sample) < lines.MAX_LINE_BYTES and _wants_more(sample):
        more = reader.read(max(len(sample), SAMPLE_BYTES))
        if not more:
            break
        sample += more
    return sample


def recognise_text(sample: bytes, options: ReadOptions) -> Layout | None:
    """The layout of a text file that starts with these lines, or None if it has no records."""
    rows = [line for line in sample.split(b"\n", 300)[:300] if line.strip()]
    name = options.format_name
    if not rows:
        return None
    if options.documents:
        return _documents_layout(sample, rows, options)
    if b"\0" in sample[:1000]:
        raise DataError(
            "it is not text, nor a binary format that can be read; for UTF-16, pass --encoding"
        )
    name = name or ("json" if options.clustered else _text_format(sample, rows))
    layout = _line_layout(name, sample, rows, options)
    if layout is None:
        return None
    if not layout.dimensions and not layout.nominal:
        fault = layout.decode(Lines(sample, starts_file=True)).faults[0]
        raise DataError(f"line {fault.record + 1}: {fault.cause}")
    return layout


def _line_layout(
    name: str, sample: bytes, rows: list[bytes], options: ReadOptions
) -> LineLayout | None:
    if name == "table":
        shape = recognise_table(sample, options)
        return None if shape is None else Table(shape, options)
    if name == "arff":
        return arff.Arff(sample, options)
    if name == "text":
        raise UsageError("--format text is for `mr-canopy vectorize`")
    records = first_records(rows) if name == "json" else []
    values = [value for _, value in records]
    if not options.clustered and are_flat(values, options):
        return JsonRows(values, options)
    _refuse_columns(options)
    if name == "libsvm":
        return libsvm.Libsvm(options)
    if carry_columns(values) and not options.clustered:
        return DocumentVectors(records, options)
    return (ClusteredJson if options.clustered else JsonVectors)(records, options)


def _documents_layout(sample: bytes, rows: list[bytes], options: ReadOptions) -> Layout | None:
    name = options.format_name
    if not name and _ARRAY_OF_OBJECTS.match(sample):
        raise DataError(f"{_NOT_JSON_LINES}, and --format text takes it as one document")
    if name == "json" or (not name and has_json_documents(rows)):
        return JsonDocuments(options, first_records(rows))
    if name == "table" or (not name and (options.text_column or options.delimiter)):
        return _line_layout("table", sample, rows, options)
    return TextFiles(options)


def _mostly(test: Callable[[bytes], object], rows: list[bytes]) -> bool:
    return 2 * sum(1 for row in rows if test(row)) >= len(rows)


def _text_format(sample: bytes, rows: list[bytes]) -> str:
    if _ARRAY_OF_OBJECTS.match(sample) or rows[0].strip() == b"[":
        raise DataError(_NOT_JSON_LINES)
    if _ARFF_START.match(sample):
        return "arff"
    rows = [row for row in rows[:50] if not row.startswith(b"#")] or rows
    if _mostly(_JSON_LINE.match, rows):
        return "json"
    return "libsvm" if _mostly(libsvm.LOOKS_LIKE.fullmatch, rows) else "table"


def _wants_more(sample: bytes) -> bool:
    if _ARFF_START.match(sample):
        mark = DATA_MARK.search(sample)
        return mark is None or len(sample) - mark.end() < 1000
    return not sample.strip() or (sample.count(b"\n") < 4 and len(sample) < 16 * SAMPLE_BYTES)


def _refuse_columns(options: ReadOptions) -> None:
    if options.columns or options.ignore_columns:
        raise DataError("its vectors have no columns for --columns or --ignore-columns to choose")
