"""The values that Mahout keeps in SequenceFiles, read and written."""

import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mr_canopy.core.points import (
    Floats,
    Ints,
    Points,
    Sparse,
    from_rows,
    is_sparse,
    starts_of,
    to_dense,
)
from mr_canopy.formats.block import RecordError

_CLUSTERING = "org.apache.mahout.clustering"
VECTOR = "org.apache.mahout.math.VectorWritable"
CLUSTER = f"{_CLUSTERING}.iterator.ClusterWritable"
POLICY = f"{_CLUSTERING}.iterator.ClusteringPolicyWritable"
CLUSTERED_POINT = f"{_CLUSTERING}.classify.WeightedPropertyVectorWritable"
WEIGHTED_VECTOR = f"{_CLUSTERING}.classify.WeightedVectorWritable"
_CANOPY, _KLUSTER = f"{_CLUSTERING}.canopy.Canopy", f"{_CLUSTERING}.kmeans.Kluster"

DENSE, SEQUENTIAL, NAMED, LAX = 1, 2, 4, 8
ALL_FLAGS = DENSE | SEQUENTIAL | NAMED | LAX


class Vector(NamedTuple):
    size: int
    values: Floats
    indices: Ints | None  # None if dense
    name: str | None

    def as_point(self) -> Points:
        if self.indices is None:
            return self.values[None]
        point = from_rows(self.values, self.indices, [0, len(self.values)], self.size)
        point.sort_indices()
        point.eliminate_zeros()
        return point


class Cluster(NamedTuple):
    measure: str
    id: int
    n: int
    center: Vector
    radius: Vector
    converged: bool | None  # None for a canopy


class Cursor:
    """Reads one value from front to back."""

    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def take(self, size: int) -> bytes:
        self.at += size
        if self.at > len(self.data):
            raise RecordError("the value is cut short")
        return self.data[self.at - size : self.at]

    def integer(self, size: int) -> int:
        return int.from_bytes(self.take(size), signed=True)

    def double(self) -> float:
        return float(*struct.unpack(">d", self.take(8)))

    def varint(self) -> int:
        value = 0
        for shift in range(0, 35, 7):
            byte = self.take(1)[0]
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise RecordError("a length or index is corrupt")

    def utf(self) -> str:
        return read_utf(self.take(int.from_bytes(self.take(2))))

    def vector(self) -> Vector:
        flags, size = self.take(1)[0], self.varint()
        if flags > ALL_FLAGS or not 0 < size < 2**31:
            raise RecordError("the value is not a Mahout vector")
        dtype, indices = np.dtype(">f4" if flags & LAX else ">f8"), None
        if flags & DENSE:
            raw = self.take(size * dtype.itemsize)
        else:
            entries = [(self.varint(), self.take(dtype.itemsize)) for _ in range(self.varint())]
            raw = b"".join(value for _, value in entries)
            indices = np.array([index for index, _ in entries], dtype=np.int64)
            indices = indices.cumsum() if flags & SEQUENTIAL else indices
            if indices.max(initial=0) >= size or len(set(indices.tolist())) < len(indices):
                raise RecordError("an index is repeated or outside the vector")
        values = widened(raw, dtype)
        return Vector(size, values, indices, self.utf() if flags & NAMED else None)

    def cluster(self) -> Cluster:
        kind = self.utf()
        if kind not in (_CANOPY, _KLUSTER):
            raise RecordError(f"the cluster is a {kind[:80]!r}, not a canopy or a k-means cluster")
        measure, id_, n, _ = self.utf(), self.integer(4), self.integer(8), self.integer(8)
        center, radius = self.vector(), self.vector()
        converged = self.data[-1] != 0 if kind == _KLUSTER else None
        return Cluster(measure, id_, n, center, radius, converged)

    def properties(self) -> dict[str, str]:
        """What follows the vector and weight of a clustered point."""
        return {self.utf(): self.utf() for _ in range(self.integer(4))}


def widened(raw: bytes, dtype: np.dtype) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.frombuffer(raw, dtype).astype(float)


def read_utf(data: bytes) -> str:
    """Java's modified UTF-8, which spells NUL in two bytes and keeps surrogate pairs apart."""
    if data.isascii():
        return data.decode()
    halves = data.replace(b"\xc0\x80", b"\0").decode(errors="surrogatepass")
    return halves.encode("utf-16", "surrogatepass").decode("utf-16")


def utf_bytes(text: str) -> bytes:
    if not text.isascii():
        text = "".join(map(chr, np.frombuffer(text.encode("utf-16-le"), "<u2").tolist()))
    data = text.encode(errors="surrogatepass").replace(b"\0", b"\xc0\x80")
    if len(data) > 0xFFFF:
        raise RecordError("a name is longer than the 65,535 bytes that Mahout can store")
    return len(data).to_bytes(2) + data


def vector_bytes(points: Points, names: Sequence[str | None] | None = None) -> Iterator[bytes]:
    flags = SEQUENTIAL if is_sparse(points) else DENSE | SEQUENTIAL
    size = _varint(points.shape[1])
    bodies = (
        _sparse_bodies(points) if is_sparse(points) else map(bytes, to_dense(points).astype(">f8"))
    )
    for body, name in zip(bodies, names or [None] * points.shape[0], strict=True):
        if name is None:
            yield bytes([flags]) + size + body
        else:
            yield bytes([flags | NAMED]) + size + body + utf_bytes(name)


def cluster_bytes(
    measure: str,
    id_: int,
    n: int,
    center: bytes,
    radius: bytes,
    zero: bytes,
    converged: bool | None,
) -> bytes:
    """A finished cluster. `zero` is an empty vector, for the sums that Mahout has by then reset."""
    head = utf_bytes(_CANOPY if converged is None else _KLUSTER) + utf_bytes(measure)
    tail = b"" if converged is None else bytes([converged])
    return head + struct.pack(">iqq", id_, n, n) + center + radius + bytes(8) + zero + zero + tail


def policy_bytes(convergence_delta: float | None) -> bytes:
    if convergence_delta is None:
        return utf_bytes(f"{_CLUSTERING}.iterator.CanopyClusteringPolicy") + bytes(16)
    policy = utf_bytes(f"{_CLUSTERING}.iterator.KMeansClusteringPolicy")
    return policy + struct.pack(">d", convergence_delta)


def clustered_point_bytes(vector: bytes, distance: str) -> bytes:
    return vector + struct.pack(">di", 1, 1) + utf_bytes("distance") + utf_bytes(distance)


def _varint(value: int) -> bytes:
    groups = [value >> shift & 0x7F for shift in range(0, max(value.bit_length(), 1), 7)]
    return bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])


def _sparse_bodies(points: Sparse) -> Iterator[bytes]:
    """For each row: the count, then each gap from the last index, as a varint, and its value."""
    lengths = np.diff(points.indptr)
    gaps = np.diff(points.indices, prepend=0).astype(np.int64)
    firsts = points.indptr[:-1][lengths > 0]
    gaps[firsts] = points.indices[firsts]
    rests = gaps[:, None] >> np.arange(0, 42, 7)
    entries = np.empty((len(gaps), 13), dtype=np.uint8)
    entries[:, :5] = (rests[:, :5] & 0x7F) | (rests[:, 1:] > 0) << 7
    entries[:, 5:] = points.data.astype(">f8").view(np.uint8).reshape(-1, 8)
    used = np.ones(entries.shape, dtype=bool)
    used[:, 1:5] = rests[:, 1:5] > 0
    data, starts = entries[used].tobytes(), starts_of(used.sum(axis=1))[points.indptr].tolist()
    for length, start, stop in zip(lengths.tolist(), starts, starts[1:], strict=False):
        yield _varint(length) + data[start:stop]
