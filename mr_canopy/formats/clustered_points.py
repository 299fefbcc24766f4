"""`clusteredPoints`, ours or Mahout's, read with each point's cluster and distance as labels."""

import re

from mr_canopy.errors import DataError
from mr_canopy.formats import writables
from mr_canopy.formats.block import RecordError
from mr_canopy.formats.layout import Row
from mr_canopy.formats.mahout_vectors import MahoutVectors
from mr_canopy.formats.seqfile import Records
from mr_canopy.formats.vectors import JsonVectors
from mr_canopy.formats.writables import Cursor

CLUSTER, WEIGHT, DISTANCE = "cluster", "weight", "distance"
_NO_DISTANCE = "NaN"


class ClusteredJson(JsonVectors):
    label_columns = (CLUSTER, WEIGHT, DISTANCE)

    def row_of(self, key: object, value: object) -> Row:
        if type(key) is not int or abs(key) >= 2**31 or not isinstance(value, dict):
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


def _weight_and_distance(value: bytes) -> tuple[str, str]:
    cursor, weight = Cursor(value), 1.0
    try:
        cursor.vector()
        weight = cursor.double()
        return str(weight), " ".join(cursor.properties().get("distance", _NO_DISTANCE).split())
    except (RecordError, UnicodeError):
        return str(weight), _NO_DISTANCE  # a WeightedVectorWritable has none
