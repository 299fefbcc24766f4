"""A whole vector in one cell, as Python, numpy, Spark, Postgres or Hive prints it."""

import json
import re
from typing import Any

from mr_canopy.formats.block import RecordError, excerpt

_DENSE = re.compile(r"\[([^\[\]]*+)\]|\{([^{}]*+)\}|([^\x02]++\x02.*+)", re.S)
_SPARSE = re.compile(r"\((\d{1,10}), ?\[([\d, ]*+)\], ?\[([^\[\]]*+)\]\)")
_ITEM = re.compile(r"[^\s,\x02]+")


def vector_in(cell: str) -> Any:
    """As JSON would give it, or None if the cell holds none."""
    try:
        if cell.startswith('{"size"'):
            return json.loads(cell)
        if sparse := _SPARSE.fullmatch(cell):
            indices = list(map(int, _ITEM.findall(sparse[2])))
            return {"size": int(sparse[1]), "indices": indices, "values": _numbers(sparse[3])}
        dense = _DENSE.fullmatch(cell)
        return _numbers(dense[dense.lastindex or 0]) or None if dense else None
    except (ValueError, RecursionError):
        return None


def required_vector(cell: str, column: str) -> Any:
    if (vector := vector_in(cell)) is None:
        cause = "was cut short with ... when it was printed" if "..." in cell else "is no vector"
        raise RecordError(f"{excerpt(cell)} in the column {column!r} {cause}")
    return vector


def looks_like_vector(cell: str) -> bool:
    """Also if numpy left out its middle, so that the error can say so."""
    return vector_in(cell.replace("...", "")) is not None


def _numbers(text: str) -> list[float | None]:
    values = map(float, _ITEM.findall(text))
    return [value if value == value else None for value in values]
