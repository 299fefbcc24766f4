"""Arrow's arrays as numbers, vectors and texts, and its types as the kinds of fields."""

from contextlib import suppress
from functools import cache, reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mr_canopy.core.points import Floats, Ints, Points, from_rows, starts_of
from mr_canopy.formats import fields
from mr_canopy.formats.fields import BOOL, FLOAT, INT, NULL, SPARK_VECTOR, TEXT, Values


def is_numeric(kind: Any) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    return any(test(kind) for test in tests)


def is_vector(kind: Any) -> bool:
    if pa.types.is_struct(kind):
        return [field.name for field in kind] == SPARK_VECTOR
    tests = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)
    return any(test(kind) for test in tests) and is_numeric(kind.value_type)


def floats(column: Any) -> Floats:
    return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def texts(column: Any, missing: str | None) -> list[Any]:
    """Each value as text, and `missing` for null. Bytes that are not UTF-8 become hexadecimal."""
    if "binary" in str(column.type) or isinstance(column.type, pa.BaseExtensionType):
        return [missing if value is None else _text(value) for value in column.to_pylist()]
    cells = column.cast(pa.large_string())
    if _has_nanoseconds(column):  # a name must be spelled as its `fitted` column is
        cells = pc.replace_substring_regex(cells, r"(\.\d{6})000", r"\1")
    return (cells if missing is None else cells.fill_null(missing)).to_pylist()


@cache
def kind_of(arrow_type: Any) -> str:
    return str(pa.schema([("", arrow_type)]).serialize().hex().decode())


@cache
def type_of(kind: str) -> Any:
    return pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(kind))).field(0).type


def fitted(column: Any, kind: str) -> tuple[Values, str]:
    """As `fields.fitted`. Values that no common type of Arrow's holds become a list of texts."""
    column = _portable(column)
    kind = fields.wider(kind, kind_of(column.type))
    if kind != TEXT:
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return column.cast(type_of(kind)), kind
    return texts(column, None), TEXT


def chained(pieces: list[Values]) -> Values:
    """One column from several, in a type that holds them all. Pieces may also be lists."""
    columns = [pa.array(piece) if isinstance(piece, list) else _portable(piece) for piece in pieces]
    kind = reduce(fields.wider, map(kind_of, {column.type for column in columns}))
    if kind != TEXT:
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return pa.concat_arrays([column.cast(type_of(kind)) for column in columns])
    return [text for column in columns for text in texts(column, None)]


def wider(*kinds: str) -> str:
    try:
        schemas = [pa.schema([("", type_of(kind))]) for kind in kinds]
        return kind_of(pa.unify_schemas(schemas, promote_options="permissive").field(0).type)
    except pa.ArrowException:
        return TEXT


def plain_kind(kind: str) -> str:
    """The nearest of the plain kinds. It is NULL for decimals, which may be whole or not."""
    own = type_of(kind)
    if pa.types.is_integer(own) or pa.types.is_floating(own):
        return INT if pa.types.is_integer(own) else FLOAT
    return BOOL if pa.types.is_boolean(own) else NULL if pa.types.is_decimal(own) else TEXT


def kinds_for_names(kind: str) -> tuple[str, str]:
    """How to turn the `texts` of such a column back into its values.

    They are first parsed as the second kind, a plain one, and then cast to the first.
    """
    if (plain := plain_kind(kind)) in (INT, FLOAT):
        return kind, plain
    tests = (pa.types.is_decimal, pa.types.is_date, pa.types.is_timestamp, pa.types.is_large_string)
    return (kind if any(test(type_of(kind)) for test in tests) else TEXT), TEXT


def as_json(column: Any) -> Any:
    """Values of the types that JSON has. Dates, decimals and bytes become text."""
    kind = column.type
    if pa.types.is_floating(kind) or (pa.types.is_integer(kind) and not column.null_count):
        return column.to_numpy(zero_copy_only=False)
    is_plain = pa.types.is_integer(kind) or pa.types.is_boolean(kind)
    return column.to_pylist() if is_plain else texts(column, None)


class Vectors:
    """A column of lists, or of Spark's vectors, each of which may be dense or sparse."""

    def __init__(self, column: Any) -> None:
        self._values, self._indices = column, None
        self.is_sparse, self.sizes = np.zeros(len(column), dtype=bool), np.zeros(len(column), int)
        if pa.types.is_struct(column.type):
            kinds, sizes, self._indices, self._values = column.flatten()
            self.is_sparse, self.sizes = floats(kinds) == 0, sizes.fill_null(0).to_numpy()
        self._lengths = _lengths(self._values)
        self.sizes = np.where(self.is_sparse, self.sizes, self._lengths)

    def points(self, width: int, sparse: bool) -> tuple[Points, dict[int, str]]:
        """The points, with zeros in any row of another width; and the cause for each such row."""
        right = self.sizes == width
        causes = {
            row: f"the list has {self.sizes[row]:,} values, the others {width:,}"
            for row in np.flatnonzero(~right).tolist()
        }
        values = floats(self._values.filter(right).flatten())
        if not sparse and not self.is_sparse.any():
            points = np.zeros((len(right), width))
            points[right] = values.reshape(-1, width)
            return points, causes
        lengths = self._lengths * right
        starts = starts_of(lengths)
        indices = np.arange(len(values)) - np.repeat(starts[:-1], lengths)
        if self._indices is not None:
            listed = self._indices.filter(right & self.is_sparse)
            given = floats(listed.flatten())
            fits = np.array_equal(_lengths(listed), lengths[right & self.is_sparse])
            if not (fits and ((given >= 0) & (given < width)).all()):
                raise pa.ArrowInvalid("the indices of a sparse vector do not fit it")
            indices[np.repeat(self.is_sparse, lengths)] = given
        rows = from_rows(values.copy(), indices, starts, width)
        rows.sort_indices()
        if not rows.has_canonical_format:
            raise pa.ArrowInvalid("a sparse vector repeats an index")
        rows.eliminate_zeros()
        return rows if sparse else rows.toarray(), causes


def _portable(column: Any) -> Any:
    """The same values, in a type that suits a table made of many files and read by other tools."""
    if _has_nanoseconds(column):
        with suppress(pa.ArrowInvalid):  # Spark reads no nanoseconds, and few are ever used
            return column.cast(pa.timestamp("us", column.type.tz))
    if pa.types.is_dictionary(kind := column.type):  # other files may bring more categories
        return column.cast(pa.dictionary(pa.int32(), kind.value_type, kind.ordered))
    return column


def _has_nanoseconds(column: Any) -> bool:
    return bool(pa.types.is_timestamp(column.type) and column.type.unit == "ns")


def _lengths(lists: Any) -> Ints:
    return pc.list_value_length(lists).fill_null(0).to_numpy()


def _text(value: Any) -> str:
    try:
        return value.decode() if isinstance(value, bytes) else str(value)
    except UnicodeDecodeError:
        return value.hex()
