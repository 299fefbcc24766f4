"""Points as JSON records: written a block at a time, and read back as rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import orjson

from mr_canopy.core.points import Floats, Ints
from mr_canopy.errors import DataError
from mr_canopy.formats import numbers
from mr_canopy.formats.block import Block

Piece = bytes | Sequence[bytes]  # the same in every line, or one for each
_PIECES_AT_ONCE = 1 << 14


def interleaved(count: int, pieces: Sequence[Piece]) -> bytes:
    """`count` lines, each made of these pieces in turn."""
    merged: list[Piece] = []
    for piece in pieces:
        if merged and isinstance(piece, bytes) and isinstance(merged[-1], bytes):
            merged[-1] += piece
        else:
            merged.append(piece)
    line = [piece if isinstance(piece, bytes) else b"" for piece in merged] * count
    for position, piece in enumerate(merged):
        if not isinstance(piece, bytes):
            line[position :: len(merged)] = piece
    # One join of millions of pieces takes five times as long, and 80 bytes of memory for each.
    runs = range(0, len(line), _PIECES_AT_ONCE)
    return b"".join([b"".join(line[at : at + _PIECES_AT_ONCE]) for at in runs])


def spelled_texts(texts: Sequence[str | None]) -> list[bytes]:
    """Each as JSON. Indenting puts them on lines of their own, where they are easy to part."""
    return orjson.dumps(texts, option=orjson.OPT_INDENT_2)[4:-2].split(b",\n  ") if texts else []


def vector_records(block: Block) -> bytes:
    """`"name" TAB vector`. Hadoop would mangle a line with no tab, so no name is `null`."""
    opening, closing = numbers.brackets(block.points)
    names = spelled_texts(block.names) if block.names else b"null"
    vectors = numbers.spelled_vectors(block.points)
    return interleaved(len(block), [names, b"\t", opening, vectors, closing, b"\n"])


def clustered_records(block: Block, rows: Ints, ids: Ints, distances: Floats) -> bytes:
    """The lines of `clusteredPoints` for these rows, among which each point stands once or more."""
    opening, closing = numbers.brackets(block.points)
    vectors = block.spellings or numbers.spelled_vectors(block.points)
    of_point: list[Piece] = [b',"vector":', opening, vectors, closing, *_labels(block), b"}\n"]
    names = _names(block)
    if len(rows) != len(block):
        names, of_point = (_chosen(pieces, rows.tolist()) for pieces in (names, of_point))
    distance: list[Piece] = [b'"weight":1.0,"distance":', numbers.spelled(distances)]
    return interleaved(len(rows), [numbers.spelled(ids), b"\t{", *names, *distance, *of_point])


def scored_records(block: Block, keys: Sequence[bytes], scores: Mapping[str, Floats]) -> bytes:
    """The lines of `scoredPoints`. A score is a number or a row of them for each point."""
    pieces: list[Piece] = [keys, b"\t{", *_names(block)]
    for field, values in scores.items():
        opening, closing = (b"[", b"]") if values.ndim == 2 else (b"", b"")
        pieces += [b'"%b":' % field.encode(), opening, numbers.spelled(values), closing, b","]
    return interleaved(len(block), [*pieces[:-1], b"}\n"])


def _names(block: Block) -> list[Piece]:
    if not block.names:
        return []
    spelled = spelled_texts(block.names)
    if b"null" in spelled:
        return [[b"" if name == b"null" else b'"name":%b,' % name for name in spelled]]
    return [b'"name":', spelled, b","]


def _labels(block: Block) -> list[Piece]:
    pieces: list[Piece] = []
    for column, cells in block.labels.items():
        pieces += [b",", orjson.dumps(column), b":", spelled_texts(cells)]
    return [b',"labels":{', *pieces[1:], b"}"] if pieces else []


def _chosen(pieces: Sequence[Piece], rows: list[Any]) -> list[Piece]:
    return [piece if isinstance(piece, bytes) else [piece[row] for row in rows] for piece in pieces]


def record_rows(lines: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    """The records of `clusteredPoints` or `scoredPoints` as the rows of a table."""
    for line in lines:
        try:
            key, fields = map(orjson.loads, line.split(b"\t"))
        except ValueError:
            raise DataError("it does not hold our records; for Mahout's, use clusterdump") from None
        name = {"name": fields.pop("name")} if "name" in fields else {}
        results = {"cluster": key} | {
            field: fields[field] for field in fields if field not in ("vector", "weight", "labels")
        }
        labels = fields.get("labels", {})
        yield (
            name | {f"{k}_input" if k in name | results else k: labels[k] for k in labels} | results
        )
