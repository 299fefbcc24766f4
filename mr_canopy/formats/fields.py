"""The types of the columns that ride along from the input into a table of results.

A column's type is first guessed from the start of the input. A later value that does not fit makes
it wider: whole numbers become floats if they lose no digits, and any other mixture becomes text.
"""

import json
import re
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from mr_canopy.core.missing import is_missing
from mr_canopy.errors import DataError

Values: TypeAlias = Any  # a list of JSON's scalars, a numpy array with NaN for null, or Arrow's
Columns: TypeAlias = dict[str, Values]

NULL, BOOL, INT, FLOAT, TEXT = "null", "bool", "int", "float", "text"
PLAIN_KINDS = (NULL, BOOL, INT, FLOAT, TEXT)  # any other kind is one of Arrow's types, encoded
SPARK_VECTOR = ["type", "size", "indices", "values"]
NAME = "name"  # the heading for JSON keys, and for a column that has none

_KINDS = {type(None): NULL, bool: BOOL, int: INT, float: FLOAT}
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,18}")
_CODE = re.compile(r"[+-]?(?:0[0-9]|[0-9]{20})")  # as a number it would lose digits
_LARGEST_WHOLE = {INT: 2**63 - 1, FLOAT: 2**53}  # that each kind holds exactly
_MOST_STRAY_FIELDS = 1_000
_NO_TEXT = {"": None, "\\N": None}


class Field(NamedTuple):
    kind: str = NULL
    style: Any = None  # the `NumberStyle` of values that are still text, as a table spells them

    @classmethod
    def of(cls, values: Values, style: Any = None) -> "Field":
        return cls(fitted(values, cls(NULL, style))[1], style)


def fitted(values: Values, field: Field) -> tuple[Values, str]:
    """Convert values to the field's kind, or to a wider one if they need it. Return that too."""
    if isinstance(values, np.ndarray):
        return _fitted_numbers(values, field.kind)
    if not isinstance(values, list):
        from mr_canopy.formats import arrow_values

        return arrow_values.fitted(values, field.kind)
    typed = values if field.style is None or field.kind == TEXT else _parsed(values, field.style)
    types = set(map(type, typed))
    kind = reduce(wider, (_KINDS.get(own, TEXT) for own in types), field.kind)
    if int in types and kind in _LARGEST_WHOLE:
        whole = typed if types == {int} else [value for value in typed if type(value) is int]
        kind = kind if max(map(abs, whole)) <= _LARGEST_WHOLE[kind] else TEXT
    if kind == TEXT and field.style is not None:
        return list(map(_NO_TEXT.get, values, values)), kind
    if kind in (TEXT, FLOAT) and not types <= {str if kind == TEXT else float}:
        convert = as_text if kind == TEXT else float
        typed = [None if value is None else convert(value) for value in typed]
    return typed, kind


def wider(first: str, second: str) -> str:
    """The narrowest kind that holds the values of both."""
    kinds = {first, second} - {NULL}
    if len(kinds) < 2:
        return min(kinds, default=NULL)
    if kinds.isdisjoint(PLAIN_KINDS):
        from mr_canopy.formats import arrow_values

        return arrow_values.wider(first, second)
    return FLOAT if kinds == {INT, FLOAT} else TEXT


def as_text(value: Any) -> str:
    is_json = isinstance(value, bool | float | list | dict)
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False) if is_json else str(value)


def columns_of(rows: Sequence[Mapping[str, Any]]) -> Columns:
    names = dict.fromkeys(chain(*rows))
    check_strays(len(names) - max(map(len, rows), default=0))
    return {name: [row.get(name) for row in rows] for name in names}


def check_strays(count: int) -> None:
    """Each field that only some records have becomes a column, which is null in all the others."""
    if count > _MOST_STRAY_FIELDS:
        raise DataError(
            f"over {_MOST_STRAY_FIELDS:,} different fields are in only some of the records, which "
            "is too many for a table; move them into a nested object, which is left out"
        )


def joined(parts: Sequence[Columns], sizes: Sequence[int]) -> Columns:
    """The rows of all the parts. A column is null in any part that lacks it."""
    names, gaps = dict.fromkeys(chain(*parts)), [[None] * size for size in sizes]
    check_strays(len(names) - max(map(len, parts), default=0))
    return {
        name: _chained([part.get(name, gap) for part, gap in zip(parts, gaps, strict=True)])
        for name in names
    }


def _chained(pieces: list[Values]) -> Values:
    holders = set(map(type, pieces)) - {list}
    if not holders:
        return list(chain(*pieces))
    if np.ndarray in holders:
        return np.concatenate([np.asarray(piece, dtype=float) for piece in pieces])
    from mr_canopy.formats import arrow_values

    return arrow_values.chained(pieces)


def _fitted_numbers(values: np.ndarray, kind: str) -> tuple[Values, str]:
    if kind not in (NULL, INT):
        return values, kind
    is_null = np.isnan(values)
    present = np.where(is_null, 0, values)
    if not ((present == np.trunc(present)) & (abs(present) <= _LARGEST_WHOLE[FLOAT])).all():
        return values, FLOAT
    whole = present.astype(np.int64)
    return (np.where(is_null, np.array(None), whole).tolist() if is_null.any() else whole), INT


def _parsed(cells: list[str | None], style: Any) -> list[Any]:
    """A cell that is not a number stays text."""

    def parsed(cell: str | None) -> Any:
        if cell is not None and _WHOLE.fullmatch(cell):
            return int(cell)
        number = None if cell is None or _CODE.match(cell) else style.read(cell)
        return number if number is not None or cell is None or is_missing(cell) else cell

    known = {cell: parsed(cell) for cell in set(cells)}
    return list(map(known.__getitem__, cells))
