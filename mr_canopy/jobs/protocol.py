"""What the jobs take and give: JSON records, which many points may share one block of."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import orjson

from mr_canopy.core.points import canonical, is_sparse
from mr_canopy.errors import DataError
from mr_canopy.formats.block import Block, excerpt
from mr_canopy.formats.json_values import as_name, checked_vector, parsed_record, size_of
from mr_canopy.formats.layout import Row, points_of

Pair = tuple[Any, Any]


class RecordProtocol:
    """A JSON key, a tab and a JSON value, as mrjob's JSONProtocol. It also takes numpy's types."""

    _OPTIONS = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS

    def read(self, line: bytes) -> Pair:
        key, _, value = line.partition(b"\t")
        try:
            return orjson.loads(key), orjson.loads(value)
        except orjson.JSONDecodeError:
            raise DataError(f"{excerpt(line)} is not a JSON key, a tab and a JSON value") from None

    def write(self, key: Any, value: Any) -> bytes:
        return b"\t".join(orjson.dumps(part, _as_list, self._OPTIONS) for part in (key, value))


def _as_list(value: Any) -> Any:
    """orjson itself takes only some arrays. A column of a matrix is not among them."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    raise TypeError


class Records:
    """Pairs that are already spelled as lines, and are parsed only if they are iterated over."""

    def __init__(self, texts: Iterable[bytes]) -> None:
        self.texts = texts

    def __iter__(self) -> Iterator[Pair]:
        lines = (line for text in self.texts for line in text.splitlines())
        return map(RecordProtocol().read, lines)


def as_block(name: Any, points: Block | Any) -> Block:
    """A mapper's input: a block, a matrix of points, one named vector, or the JSON line of one."""
    if isinstance(points, Block):
        return points
    if getattr(points, "ndim", None) == 2:
        matrix = canonical(points) if is_sparse(points) else np.asarray(points, float)
        block = Block(matrix).without_unusable_values(False)
        if block.faults:
            raise DataError(f"in a matrix given to the mapper, {block.faults[0].cause}")
        return block
    if isinstance(points, str | bytes):
        name, points = parsed_record(points.encode() if isinstance(points, str) else points)
    vector = points if isinstance(points, dict) else np.asarray(points).tolist()
    row = Row(*checked_vector(vector, size_of(vector)))
    return Block(points_of([row], size_of(vector), isinstance(vector, dict)), [as_name(name)])
