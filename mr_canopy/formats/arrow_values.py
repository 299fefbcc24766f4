"""Arrow's arrays as numbers, vectors and texts, and its types as the kinds of fields."""

from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mr_canopy.core.points import Floats, Ints, Points, from_rows, starts_of
from mr_canopy.formats.fields import FLOAT, INT, NULL, SPARK_VECTOR, TEXT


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
    """Bytes that are not UTF-8 become hexadecimal."""
    if "binary" in str(column.type) or isinstance(column.type, pa.BaseExtensionType):
        return [missing if value is None else _text(value) for value in column.to_pylist()]
    cells = column.cast(pa.large_string())
    return (cells if missing is None else cells.fill_null(missing)).to_pylist()


@cache
def kind_of(arrow_type: Any) -> str:
    return str(pa.schema([("", arrow_type)]).serialize().hex().decode())


@cache
def type_of(kind: str) -> Any:
    return pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(kind))).field(0).type


def fitted(column: Any, kind: str) -> tuple[Any, str]:
    """The column as that kind or, if it needs a wider one, as that; and the kind."""
    if pa.types.is_timestamp(column.type) and column.type.unit == "ns":
        with suppress(pa.ArrowInvalid):  # Spark reads no nanoseconds, and few are ever used
            column = column.cast(pa.timestamp("us", column.type.tz))
    own = kind_of(column.type)
    kind = own if kind in (NULL, own) else wider(kind, own)
    return column.cast(type_of(kind)), kind


def wider(*kinds: str) -> str:
    try:
        schemas = [pa.schema([("", type_of(kind))]) for kind in kinds]
        return kind_of(pa.unify_schemas(schemas, promote_options="permissive").field(0).type)
    except pa.ArrowException:
        return kind_of(pa.string())


def kinds_for_names(kind: str) -> tuple[str, str]:
    """The kind that the `texts` of such a column can be cast back to, and the plain one between."""
    own = type_of(kind)
    if pa.types.is_integer(own) or pa.types.is_floating(own):
        return kind, INT if pa.types.is_integer(own) else FLOAT
    is_spelled = pa.types.is_decimal(own) or pa.types.is_temporal(own) or "string" in str(own)
    return (kind if is_spelled and not pa.types.is_dictionary(own) else TEXT), TEXT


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
        """With zeros for the rows that are wrong, and the cause for each of those."""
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


def _lengths(lists: Any) -> Ints:
    return pc.list_value_length(lists).fill_null(0).to_numpy()


def _text(value: Any) -> str:
    try:
        return value.decode() if isinstance(value, bytes) else str(value)
    except UnicodeDecodeError:
        return value.hex()
