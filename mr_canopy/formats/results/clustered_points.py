"""`clusteredPoints`, ours or Mahout's, read with each point's cluster and distance as labels."""

import re
from typing import Any

from mr_canopy.errors import DataError
from mr_canopy.formats.block import Block, RecordError
from mr_canopy.formats.layout import Row
from mr_canopy.formats.mahout import writables
from mr_canopy.formats.mahout.mahout_vectors import MahoutVectors
from mr_canopy.formats.mahout.seqfile import Records
from mr_canopy.formats.mahout.writables import Cursor
from mr_canopy.formats.vectors import JsonVectors

CLUSTER, WEIGHT, DISTANCE = "cluster", "weight", "distance"
_NO_DISTANCE = "NaN"


class ClusteredJson(JsonVectors):
    label_columns = (CLUSTER, WEIGHT, DISTANCE)

    def annotate(self, block: Block, keys: list[Any] | None, holders: list[dict[str, Any]]) -> None:
        distances = [holder["distance"] for holder in holders]
        if not (keys and all(map(_is_id, keys)) and set(map(type, distances)) == {float}):
            raise ValueError
        super().annotate(block, None, holders)
        columns = (list(map(str, keys)), ["1.0"] * len(keys), list(map(repr, distances)))
        block.labels = dict(zip(self.label_columns, columns, strict=True))

    def cells_of(self, key: object, value: object) -> dict[str, Any]:
        labels = value.get("labels") if isinstance(value, dict) else None
        return labels if isinstance(labels, dict) else {}

    def row_of(self, key: object, value: object) -> Row:
        if not _is_id(key) or not isinstance(value, dict):
            raise RecordError("it is not a record of clusteredPoints, whose key is a cluster's id")
        distance = value.get("distance")
        spelled = str(distance) if isinstance(distance, int | float) else _NO_DISTANCE
        return super().row_of(None, value)._replace(labels=[str(key), "1.0", spelled])


class ClusteredSeqfile(MahoutVectors):
    label_columns = (CLUSTER, WEIGHT, DISTANCE)

    def labels(self, chunk: Records) -> dict[str, list[str]]:
        if self.value_class not in (writables.CLUSTERED_POINT, writables.WEIGHTED_VECTOR):
            raise DataError(f"it holds {self.value_class[:80]!r}, not clustered points")
        weights, distances = map(list, zip(*map(_weight_and_distance, chunk.values), strict=True))
        clusters = [
            key if key and re.fullmatch(r"-?\d{1,9}", key) else "-1"
            for key in self.names(chunk.keys)
        ]
        return {CLUSTER: clusters, WEIGHT: weights, DISTANCE: distances}


def _is_id(key: object) -> bool:
    return type(key) is int and abs(key) < 2**31


def _weight_and_distance(value: bytes) -> tuple[str, str]:
    cursor, weight = Cursor(value), 1.0
    try:
        cursor.vector()
        weight = cursor.double()
        return str(weight), " ".join(cursor.properties().get("distance", _NO_DISTANCE).split())
    except (RecordError, UnicodeError):
        return str(weight), _NO_DISTANCE  # a WeightedVectorWritable has none
