"""Our own values as a line of JSON followed by plain arrays, for what tasks send and keep.

Unpacking builds only containers, arrays and the package's own records. It calls no code that the
data chooses.
"""

import dataclasses
import importlib
import json
import tempfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from enum import Enum
from functools import cached_property
from io import BufferedReader
from typing import IO, Any, TypeVar

import numpy as np
from scipy import sparse

from mr_canopy.core.density_fit import Evidence
from mr_canopy.core.measures import Custom, Measure, stored_measure
from mr_canopy.core.moments import Moments
from mr_canopy.core.points import from_rows
from mr_canopy.core.user_code import UserFunction
from mr_canopy.errors import DataError
from mr_canopy.formats.layout import Layout

Value = TypeVar("Value")
_SCALARS = {type(None), bool, int, float, str}
_SEQUENCES: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_MAPPINGS: dict[str, Any] = {"dict": dict, "Counter": Counter}
_OTHER_RECORDS = (Layout, Moments, Evidence)  # beside dataclasses and named tuples


def pack(value: object, file: IO[bytes]) -> None:
    arrays: list[np.ndarray] = []
    file.write(json.dumps(_plain(value, arrays)).encode() + b"\n")
    for array in arrays:
        file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)


def unpack(file: IO[bytes], trusted: Collection[str] = ()) -> Any:
    """A measure or function of the user's comes back usable only if its name is `trusted`."""
    try:
        return _restored(json.loads(file.readline()), file, trusted)
    except (ValueError, TypeError, LookupError, AttributeError, ImportError, RecursionError):
        raise DataError("what one task passed to another is damaged") from None


def unpack_all(file: BufferedReader) -> Iterator[Any]:
    """The values that were packed one after another."""
    while file.peek(1):
        yield unpack(file)


@contextmanager
def replayable(values: Iterable[Value]) -> Iterator[Iterable[Value]]:
    """The same values, to be read any number of times. Many of them wait on disk."""
    with tempfile.SpooledTemporaryFile(32 << 20) as kept:
        starts = []
        for value in values:
            starts.append(kept.tell())
            pack(value, kept)

        class Replay:
            def __iter__(self) -> Iterator[Value]:
                for start in starts:
                    kept.seek(start)
                    yield unpack(kept)

        yield Replay()


def _plain(value: Any, arrays: list[np.ndarray]) -> Any:
    kind = type(value)
    if kind in _SCALARS:
        return value
    if kind is list:
        return value if _is_flat(value) else [_plain(item, arrays) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": [value.dtype.str, value.shape]}
    if isinstance(value, UserFunction):
        return {"function": [value.role, value.reference]}
    if isinstance(value, Measure):
        return {"measure": value.settings()}
    name = kind.__name__
    if sparse.issparse(value):
        name, content = "sparse", [value.data, value.indices, value.indptr, value.shape[1]]
    elif name in _MAPPINGS:
        content = [list(value), list(value.values())]
    elif isinstance(value, Enum):
        content = [value.value]
    elif isinstance(value, tuple | set | frozenset):
        content = list(value)
    else:
        cached = {
            name for name in vars(value) if type(getattr(kind, name, None)) is cached_property
        }
        content = [{name: field for name, field in vars(value).items() if name not in cached}]
    if kind.__module__.startswith("mr_canopy."):
        name = f"{kind.__module__}:{name}"
    return {name: _plain(content, arrays)}


def _restored(plain: Any, file: IO[bytes], trusted: Collection[str]) -> Any:
    if type(plain) is list:
        return plain if _is_flat(plain) else [_restored(item, file, trusted) for item in plain]
    if type(plain) is not dict:
        return plain
    [(name, content)] = plain.items()
    if name == "array":
        return _array(content[0], content[1], file)
    if name == "function":
        return UserFunction(content[0], content[1], content[1] in trusted)
    if name == "measure":
        return Custom(content["name"]) if content["name"] in trusted else stored_measure(**content)
    content = _restored(content, file, trusted)
    if name == "sparse":
        return from_rows(*content)
    if name in _MAPPINGS:
        return _MAPPINGS[name](dict(zip(*content, strict=True)))
    return _SEQUENCES[name](content) if name in _SEQUENCES else _record(name, content)


def _array(dtype: str, shape: list[int], file: Any) -> np.ndarray:
    if np.dtype(dtype).kind not in "biuf":
        raise ValueError(dtype)
    array = np.empty(shape, dtype)
    if file.readinto(array.reshape(-1).view(np.uint8)) != array.nbytes:
        raise ValueError("it is cut short")
    return array


def _record(name: str, content: list[Any]) -> Any:
    module, _, title = name.partition(":")
    if not module.startswith("mr_canopy."):
        raise ValueError(name)
    kind = vars(importlib.import_module(module))[title]
    if kind.__module__ != module:
        raise ValueError(name)
    if issubclass(kind, tuple | Enum):
        return kind(*content)
    if not (dataclasses.is_dataclass(kind) or issubclass(kind, _OTHER_RECORDS)):
        raise ValueError(name)
    record: Any = object.__new__(kind)
    vars(record).update(*content)
    return record


def _is_flat(items: list[Any]) -> bool:
    return set(map(type, items)) <= _SCALARS
