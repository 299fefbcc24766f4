"""Many numbers at once, from text and to it. Readers give None for anything irregular."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import orjson

from mr_canopy.core.points import (
    Floats,
    Ints,
    Mask,
    Points,
    Sparse,
    from_rows,
    is_sparse,
    starts_of,
    to_dense,
)
from mr_canopy.formats.block import all_usable

_MARK = 1e300  # stands between lists; no usable value is so large
_MARK_TEXT = b",1e300,"
# Stands in a record for an array that was cut out. Nothing else there has brackets by then.
HOLE, HOLE_TEXT = "[]", b'"[]"'
_DIGITS = b"0123456789"
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]"))
_threads = threading.local()

# pysimdjson is twice as quick as orjson and gives the same numbers, but has no wheels for 3.14.
_HAS_SIMDJSON = find_spec("simdjson") is not None


def flat(array: bytes) -> Floats | None:
    """The numbers in a JSON array on one line, with no further brackets."""
    if array.find(b"[", 1) >= 0 or b"\n" in array or b"\t" in array:
        return None
    if _HAS_SIMDJSON:
        # Among what it refuses are integers beyond 64 bits, which orjson takes.
        with suppress(ValueError, TypeError, RuntimeError):
            return _flat_by_simdjson(array)
    if array.translate(None, _DIGITS + b"+-.eE,[] \r"):
        return None
    try:
        return np.array(orjson.loads(array), dtype=float)
    except ValueError:
        return None


def _flat_by_simdjson(array: bytes) -> Floats:
    import simdjson

    if not hasattr(_threads, "parser"):
        _threads.parser = simdjson.Parser()  # keeps its buffers, which are dear to allocate
    return np.frombuffer(_threads.parser.parse(array).as_buffer(of_type="d"))


class Cut(NamedTuple):
    arrays: list[bytes]  # what stood between each pair of brackets
    shells: list[bytes]  # what stood before, between and after them


def cut_arrays(text: bytes) -> Cut | None:
    """Take the arrays out of some JSON, so that their numbers can be parsed in one run."""
    raw = np.frombuffer(text, dtype=np.uint8)
    marks = raw[np.flatnonzero(raw > ord("Z"))].tobytes().translate(None, _NOT_BRACKETS)
    if not marks or marks != b"[]" * (len(marks) // 2):
        return None
    pieces = text.replace(b"]", b"[").split(b"[")
    return Cut(pieces[1::2], pieces[0::2])


def matrix(rows: Sequence[bytes], width: int) -> Floats | None:
    """The numbers of these rows, if each has `width` of them."""
    values = flat(_marked(rows))
    if values is None or len(values) != len(rows) * (width + 1):
        return None
    table = values.reshape(len(rows), width + 1)
    points = table[:, :width].copy()
    return points if (table[:, width] == _MARK).all() and all_usable(points) else None


def ragged(rows: Sequence[bytes]) -> tuple[Floats, Ints] | None:
    """The numbers of these comma-separated rows, and how many each row has."""
    filled = [row for row in rows if row]
    values = flat(_marked(filled)) if filled else np.empty(0)
    if values is None:
        return None
    is_mark = values == _MARK
    ends, values = np.flatnonzero(is_mark), values[~is_mark]
    if len(ends) != len(filled) or not all_usable(values):
        return None
    lengths = np.zeros(len(rows), dtype=np.int64)
    lengths[np.fromiter(map(bool, rows), bool, len(rows))] = np.diff(ends, prepend=-1) - 1
    return values, lengths


def sparse_matrix(indices: Sequence[bytes], values: Sequence[bytes], width: int) -> Sparse | None:
    """A sparse block from each row's indices and values."""
    all_indices = b"".join(indices)
    if any(mark in all_indices for mark in b".eE"):  # not spelled as whole numbers
        return None
    places, entries = ragged(indices), ragged(values)
    if places is None or entries is None or not np.array_equal(places[1], entries[1]):
        return None
    return sparse_rows(entries[0], places[0], entries[1], width)


def sparse_pairs(rows: Sequence[bytes], width: int, first_index: int = 0) -> Sparse | None:
    """A sparse block from rows such as `3:0.5 17:2`."""
    text = b" ".join(filter(None, rows))
    lengths = np.array([row.count(b":") for row in rows], dtype=np.int64)
    if text and not _is_pairs(text, int(lengths.sum())):
        return None
    pairs = flat(b"[%b]" % text.replace(b":", b",").replace(b" ", b","))
    if pairs is None or not all_usable(pairs):
        return None
    return sparse_rows(pairs[1::2], pairs[0::2] - first_index, lengths, width)


def _is_pairs(text: bytes, count: int) -> bool:
    """Whether single spaces part the pairs, and only digits stand before each colon."""
    marks = b" " + text.translate(None, _DIGITS)
    return marks.count(b" :") == count and marks.translate(None, b"+-.eE") == b" :" * count


def sparse_rows(values: Floats, indices: Floats | Ints, lengths: Ints, width: int) -> Sparse | None:
    """A sparse block, if the indices are in range and unrepeated."""
    if indices.min(initial=0) < 0 or indices.max(initial=0) >= width:
        return None
    points = from_rows(np.ascontiguousarray(values), indices, starts_of(lengths), width)
    points.sort_indices()
    if not points.has_canonical_format:
        return None
    points.eliminate_zeros()
    return points


def spelled(values: Floats | Ints | Mask) -> list[bytes]:
    """Each value, or each row of a matrix without its brackets, as JSON. NaN is null."""
    if len(values) == 0:
        return []
    text = orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY)
    return text[1:-1].split(b",") if values.ndim == 1 else text[2:-2].split(b"],[")


def brackets(points: Points) -> tuple[bytes, bytes]:
    return (b"{", b"}") if is_sparse(points) else (b"[", b"]")


def spelled_vectors(points: Points) -> list[bytes]:
    """Each point as JSON, less its `brackets`."""
    if not is_sparse(points):
        return spelled(to_dense(points))
    template = b'"size":%d,"indices":%%b,"values":%%b' % points.shape[1]
    dumps, numpy = orjson.dumps, orjson.OPT_SERIALIZE_NUMPY
    indices, values = np.ascontiguousarray(points.indices), np.ascontiguousarray(points.data)
    starts = points.indptr.tolist()
    return [
        template
        % (dumps(indices[start:stop], option=numpy), dumps(values[start:stop], option=numpy))
        for start, stop in pairwise(starts)
    ]


def _marked(rows: Sequence[bytes]) -> bytes:
    marked = [b"[" + rows[0], *rows[1:]]
    marked[-1] += _MARK_TEXT[:-1] + b"]"
    return _MARK_TEXT.join(marked)
