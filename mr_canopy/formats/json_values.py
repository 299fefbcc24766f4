"""Single JSON records and vectors, checked with care so that a fault can be named."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import orjson

from mr_canopy.core.points import MAX_DIMENSIONS, MAX_MAGNITUDE
from mr_canopy.formats.block import FILL_MISSING, RecordError, check_size, excerpt, unusable
from mr_canopy.formats.fields import as_text

_KEY = re.compile(rb'(\s*+"(?:[^"\\]++|\\.)*+" *+|[^\t\[{"]*+)\t')
_NOT_FINITE = re.compile(rb"\b(?:NaN|nan|Infinity|inf)\b")
_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)


def parsed_record(line: bytes) -> tuple[Any, Any]:
    """The key and the value of a line. The key is None if the line has no tab."""
    keyed = _KEY.match(line)
    key, value = (keyed[1], line[keyed.end() :]) if keyed else (b"", line)
    return (_parsed(key) if key.strip() else None), _parsed(value)


def as_name(key: Any) -> str | None:
    if key is None or isinstance(key, str):
        return key
    if isinstance(key, list | dict):
        raise RecordError("the name is not a string or a number")
    return str(key) if type(key) is int else orjson.dumps(key).decode()


def cell_text(value: Any) -> str:
    return "" if value is None else as_text(value)


def cell_texts(values: Sequence[Any]) -> list[str]:
    return list(map(str if set(map(type, values)) <= {str, int} else cell_text, values))


def has_long_numbers(text: bytes) -> bool:
    """orjson turns whole numbers beyond 64 bits into floats, which would make long ids alike."""
    return b"0" * 19 in text.translate(_AS_ZEROS)


def exactly(text: bytes) -> Any:
    """The JSON's value, with every digit of its whole numbers."""
    value = orjson.loads(text)
    if not has_long_numbers(text):
        return value
    try:
        return json.loads(text)
    except RecursionError:
        return value


def is_spark_dense(vector: Any) -> bool:
    return isinstance(vector, dict) and vector.get("type") == 1 and "values" in vector


def is_sparse_vector(vector: Any) -> bool:
    return isinstance(vector, dict) and not is_spark_dense(vector)


def usual_size(vectors: Iterable[Any]) -> int:
    """The number of dimensions that most of them have, or 0 if none is a vector."""
    sizes = Counter(size for size in map(size_of, vectors) if 0 < size < MAX_DIMENSIONS)
    return max(sizes, key=sizes.__getitem__, default=0)


def size_of(vector: Any) -> int:
    """The number of dimensions that this claims to have, or 0 if it is no vector."""
    vector = vector["values"] if is_spark_dense(vector) else vector
    if isinstance(vector, list):
        return len(vector)
    size = vector.get("size") if isinstance(vector, dict) else None
    return int(size) if isinstance(size, int | float) and size > 0 and size % 1 == 0 else 0


def checked_vector(
    vector: Any, dimensions: int, allow_missing: bool = False
) -> tuple[list[float], list[int] | None]:
    """The values of a dense or sparse vector, and the indices if it is sparse."""
    if not size_of(vector):
        raise RecordError(
            'expected a vector, [1.0, 2.0] or {"size": ..., "indices": [...], "values": [...]}, '
            f"not {_shown(vector)}"
        )
    vector = vector["values"] if is_spark_dense(vector) else vector
    values, indices = vector, None
    if isinstance(vector, dict):
        values, indices = vector.get("values"), vector.get("indices")
        if not (isinstance(values, list) and isinstance(indices, list)):
            raise RecordError('a sparse vector needs lists of "indices" and "values"')
        if len(values) != len(indices):
            raise RecordError(f"there are {len(indices)} indices but {len(values)} values")
    if allow_missing and None in values:
        present = [0 if value is None else value for value in values]
        _check_numbers(present)
        values = [float("nan") if value is None else value for value in values]
    else:
        _check_numbers(values)
    check_size(size_of(vector), dimensions)
    if indices:
        check_indices(indices, dimensions)
    return values, indices


def check_indices(indices: Sequence[Any], dimensions: int) -> None:
    if set(map(type, indices)) - {int}:
        raise RecordError("an index is not a whole number")
    if indices and not 0 <= min(indices) <= max(indices) < dimensions:
        wrong = min(indices) if min(indices) < 0 else max(indices)
        raise RecordError(f"the index {wrong} is outside the vector's {dimensions:,} dimensions")
    if len(set(indices)) < len(indices):
        raise RecordError("an index is repeated")


def _check_numbers(values: list[Any]) -> None:
    if set(map(type, values)) - {int, float}:
        wrong = next(value for value in values if type(value) not in (int, float))
        if wrong is None:
            raise RecordError(f"a value is missing (null); {FILL_MISSING}")
        if isinstance(wrong, list):
            raise RecordError("arrays are nested; the input must have one flat vector on each line")
        raise RecordError(f"{_shown(wrong)} is not a number")
    if values and abs(largest := max(values, key=abs)) > MAX_MAGNITUDE:
        raise RecordError(unusable(largest))


def _shown(value: Any) -> str:
    return excerpt(json.dumps(value, separators=(",", ":"), ensure_ascii=False))


def _parsed(text: bytes) -> Any:
    try:
        value = exactly(text)
    except orjson.JSONDecodeError as error:
        text.decode()  # a fault of encoding has its own message
        if found := _NOT_FINITE.search(text):
            raise RecordError(f"a value is {found[0].decode()}, not a finite number") from None
        raise RecordError(f"{excerpt(text)} is not valid JSON ({error.msg})") from None
    if text.count(b"[") + text.count(b"{") > 200:
        try:
            orjson.dumps(orjson.loads(text))
        except orjson.JSONEncodeError:
            raise RecordError("the JSON is nested too deeply") from None
    return value
