"""Which format a file is in, and in what layout."""

import codecs
import io
import re
from typing import IO

from mr_canopy.errors import DataError, UsageError
from mr_canopy.formats import arff, libsvm, lines, npy, seqfile
from mr_canopy.formats.clustered_points import ClusteredJson, ClusteredSeqfile
from mr_canopy.formats.documents import JsonDocuments, SeqfileDocuments, TextFiles
from mr_canopy.formats.layout import Layout, LineLayout, Lines
from mr_canopy.formats.mahout_vectors import MahoutVectors
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.splits import InputFile, Split
from mr_canopy.formats.table import Table
from mr_canopy.formats.vectors import JsonVectors

SAMPLE_BYTES = 1 << 18
_PARQUET_MAGIC = b"PAR1"
_BINARY = {seqfile.MAGIC: "seqfile", npy.MAGIC: "npy", _PARQUET_MAGIC + b"\x15": "parquet"}
_UNREADABLE = {
    b"\x1f\x8b": "it is compressed with gzip; its name must end in .gz",
    b"BZh91AY": "it is compressed with bzip2; its name must end in .bz2",
    b"\xfd7zXZ": "it is compressed with xz; use gzip or bzip2",
    b"\x28\xb5\x2f\xfd": "it is compressed with zstd; use gzip or bzip2",
    b"PK\x03\x04": "it is a zip archive or a workbook; unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "it is a workbook; save the sheet as CSV",
}
_JSON_LINE = re.compile(
    rb'\s*(?:(?:"(?:[^"\\]|\\.)*+"|[^\t"]*+) *\t\s*)?(?:\[\s*(?:[-\d\[\]"Nn]|$)|\{\s*(?:"|$))'
)
_JSON_TEXT_LINE = re.compile(rb'\s*(?:\{\s*".*\}|"(?:[^"\\]|\\.)*+"\t["{].*["}])\s*$')
_ARFF_START = re.compile(rb"(?:\s|%.*\n)*+@(?:relation|attribute)\b", re.I)


def binary_format(head: bytes, options: ReadOptions) -> str | None:
    """The name of the file's format, if that is a binary one."""
    if options.format_name:
        return options.format_name if options.format_name in _BINARY.values() else None
    found = next((name for magic, name in _BINARY.items() if head.startswith(magic)), None)
    return "parquet" if head.startswith(_PARQUET_MAGIC) and b"\0" in head else found


def recognise_binary(name: str, file: IO[bytes], options: ReadOptions) -> Layout | None:
    """The layout of a binary file, or None if it has no records."""
    if options.documents:
        if name != "seqfile":
            raise DataError(f"it is a {name} file, not text, JSON lines or seqdirectory output")
        return SeqfileDocuments(file, options)
    layout: Layout
    if name == "parquet":
        try:
            from mr_canopy.formats.parquet import Parquet
        except ModuleNotFoundError as error:
            raise UsageError(f"reading Parquet needs {error.name}: pip install pyarrow") from None
        layout = Parquet(file, options)
    else:
        _refuse_columns(options)
        vectors = ClusteredSeqfile if options.clustered else MahoutVectors
        layout = npy.Npy(file, options) if name == "npy" else vectors(file, options)
    return layout if layout.dimensions or layout.nominal else None


def read_sample(content: IO[bytes], file: InputFile, head: bytes, options: ReadOptions) -> bytes:
    """The first whole lines of a text file, of which `head` has already been read."""
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and options.is_utf8:
        raise DataError("the text is UTF-16; pass --encoding utf-16")
    for magic, cause in _UNREADABLE.items():
        if head.startswith(magic):
            raise DataError(cause)
    reader = lines.LineReader.of_split(_Rejoined(head, content), Split(file), options)  # type: ignore[arg-type]
    return first_lines(reader)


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
        is_json = name == "json" or (name is None and _JSON_TEXT_LINE.match(rows[0]))
        return JsonDocuments(options) if is_json else TextFiles(options)
    if b"\0" in sample[:1000]:
        raise DataError(
            "it is not text, nor a binary format that can be read; for UTF-16, pass --encoding"
        )
    name = name or ("json" if options.clustered else _text_format(sample, rows))
    layout: LineLayout
    if name == "json":
        _refuse_columns(options)
        layout = (ClusteredJson if options.clustered else JsonVectors)(rows, options)
    elif name == "arff":
        layout = arff.Arff(sample, options)
    elif name == "libsvm":
        _refuse_columns(options)
        layout = libsvm.Libsvm(options)
    elif name == "table":
        layout = Table(sample, options)
    else:
        raise UsageError("--format text is for `mr-canopy vectorize`")
    if not layout.dimensions and not layout.nominal:
        fault = layout.decode(Lines(sample, starts_file=True)).faults[0]
        raise DataError(f"line {fault.record + 1}: {fault.cause}")
    return layout


def _text_format(sample: bytes, rows: list[bytes]) -> str:
    if _ARFF_START.match(sample):
        return "arff"
    rows = [row for row in rows[:50] if not row.startswith(b"#")] or rows
    if 2 * sum(bool(_JSON_LINE.match(row[:1000])) for row in rows) >= len(rows):
        return "json"
    if 2 * sum(bool(libsvm.LOOKS_LIKE.fullmatch(row)) for row in rows) >= len(rows):
        return "libsvm"
    return "table"


def _wants_more(sample: bytes) -> bool:
    if _ARFF_START.match(sample):
        mark = arff.DATA_MARK.search(sample)
        return mark is None or len(sample) - mark.end() < 1000
    return not sample.strip() or (sample.count(b"\n") < 4 and len(sample) < 16 * SAMPLE_BYTES)


def _refuse_columns(options: ReadOptions) -> None:
    if options.columns or options.ignore_columns:
        raise DataError("its vectors have no columns for --columns or --ignore-columns to choose")


class _Rejoined:
    """A stream with its first bytes put back, since a pipe cannot be rewound."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def read(self, size: int) -> bytes:
        start = self._head.read(size)
        return start + self._rest.read(size - len(start))
