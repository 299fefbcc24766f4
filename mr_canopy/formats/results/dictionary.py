"""Dictionaries: which term each dimension stands for."""

import io
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import orjson

from mr_canopy.errors import DataError
from mr_canopy.formats import numbers
from mr_canopy.formats.block import excerpt
from mr_canopy.formats.lines import BOM
from mr_canopy.formats.mahout import seqfile
from mr_canopy.formats.results.records import interleaved, spelled_texts


def dictionary_records(terms: Sequence[str]) -> bytes:
    """`"term" TAB index`."""
    return interleaved(
        len(terms), [spelled_texts(terms), b"\t", numbers.spelled(np.arange(len(terms))), b"\n"]
    )


def dictionary_seqfile(terms: dict[int, str]) -> bytes:
    file = io.BytesIO()
    records = ((seqfile.text_bytes(term), index.to_bytes(4)) for index, term in terms.items())
    seqfile.Writer(file, seqfile.TEXT, seqfile.INT).write(records)
    return file.getvalue()


def read_dictionary(content: bytes) -> dict[int, str]:
    """Ours, Mahout's SequenceFile, or its text: a count, then `term TAB frequency TAB index`."""
    if content.startswith(seqfile.MAGIC):
        return _from_seqfile(seqfile.Reader(io.BytesIO(content)))
    with suppress(ValueError):
        return _from_our_records(content)
    terms = {}
    for number, line in enumerate(content.removeprefix(BOM).splitlines(), start=1):
        if not line.strip() or line.startswith(b"#") or (number == 1 and line.strip().isdigit()):
            continue
        try:
            index, term = _entry(line.split(b"\t"))
        except ValueError:
            raise DataError(f"line {number}: {excerpt(line)} is not a term and its index") from None
        terms[index] = term
    return terms


def _from_our_records(content: bytes) -> dict[int, str]:
    """A shortcut for a file that is just as `dictionary_records` wrote it."""
    terms = orjson.loads(b"[%b]" % content[:-1].replace(b"\t", b",").replace(b"\n", b","))[::2]
    if set(map(type, terms)) != {str} or dictionary_records(terms) != content:
        raise ValueError
    return dict(enumerate(terms))


def _entry(cells: list[bytes]) -> tuple[int, str]:
    index, term = int(cells[-1]), cells[0].decode() if len(cells) == 3 else orjson.loads(cells[0])
    if len(cells) not in (2, 3) or not isinstance(term, str) or not 0 <= index < 2**31:
        raise ValueError
    return index, term


def _from_seqfile(reader: seqfile.Reader) -> dict[int, str]:
    if (reader.key_class, reader.value_class) != (seqfile.TEXT, seqfile.INT):
        raise DataError(f"it holds {reader.value_class[:80]!r}, not a dictionary")
    try:
        return {
            int.from_bytes(value[:4]): seqfile.read_text(key)
            for batch in reader.batches()
            for key, value in zip(*batch, strict=True)
        }
    except (IndexError, UnicodeDecodeError):
        raise DataError("the SequenceFile is corrupt: a term is not text") from None
