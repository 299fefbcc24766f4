"""Clusters as JSON records."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import orjson

from mr_canopy.core.clusters import Clusters
from mr_canopy.core.points import (
    MAX_DIMENSIONS,
    Points,
    slices,
    values_per_row,
)
from mr_canopy.errors import DataError
from mr_canopy.formats import numbers
from mr_canopy.formats.block import all_usable
from mr_canopy.formats.json_values import as_name, checked_vector, parsed_record, size_of
from mr_canopy.formats.layout import Row, points_of
from mr_canopy.formats.results.records import Piece, interleaved, spelled_texts

_VALUES_AT_ONCE = 1 << 18
_ID_DIGITS = 9  # at the end of a mapper's "order"
_VECTOR_FIELDS = ("center", "radius", "seed")


def display_names(clusters: Clusters) -> list[str]:
    """Mahout's names: C for a canopy; for a k-means cluster, VL if it converged, else CL."""
    if clusters.converged is None:
        return [f"C-{id_}" for id_ in clusters.ids.tolist()]
    pairs = zip(clusters.ids.tolist(), clusters.converged.tolist(), strict=True)
    return [f"{'VL' if converged else 'CL'}-{id_}" for id_, converged in pairs]


def cluster_records(clusters: Clusters, manifest: bytes = b"") -> Iterator[bytes]:
    """The first record carries any `manifest`, for output that has no folder to keep it in."""
    for part in _parts(clusters):
        names = [name.encode() for name in display_names(part)]
        lines = interleaved(
            len(part), [b'"', names, b'"\t{"id":', numbers.spelled(part.ids), *_fields(part)]
        )
        if manifest:
            lines = lines.replace(b"}\n", b',"manifest":%b}\n' % manifest.strip(), 1)
            manifest = b""
        yield lines


def carried_manifest(lines: Iterable[bytes]) -> bytes | None:
    for line in lines:
        if b'"manifest"' in line and (found := parsed_record(line.rstrip())[1].get("manifest")):
            return orjson.dumps(found)
    return None


def centroid_records(canopies: Clusters, places: Sequence[str]) -> Iterator[bytes]:
    """Mappers' canopies. They sort, as bytes, by the place of each one's split and then by id."""
    rest = iter(places)
    for part in _parts(canopies):
        pairs = zip(part.ids.tolist(), rest, strict=False)
        orders = [b"%b-%0*d" % (place.encode(), _ID_DIGITS, id_) for id_, place in pairs]
        yield interleaved(len(part), [b'"centroid"\t{"order":"', orders, b'"', *_fields(part)])


def read_clusters(lines: Iterable[bytes]) -> Iterator[Clusters]:
    return clusters_of(parsed_record(line.rstrip())[1] for line in lines if line.strip())


def clusters_of(records: Iterable[Any]) -> Iterator[Clusters]:
    """Clusters from the values of final records or of mappers' records, a batch at a time."""
    batch, size = [], 0
    try:
        for record in records:
            center = record["center"]
            batch.append(record)
            size += len(center["values"] if isinstance(center, dict) else center) + 16
            if size > _VALUES_AT_ONCE:
                yield _clusters(batch)
                batch, size = [], 0
        if batch:
            yield _clusters(batch)
    except KeyError as error:
        raise DataError(f"a record has no field {error}, so these are not clusters") from None
    except (ValueError, TypeError, OverflowError) as error:
        raise DataError(f"a record is not that of a cluster: {error}") from None


def joined(parts: Sequence[Clusters]) -> Clusters:
    """One set, in order of id."""
    if len({part.centers.shape[1] for part in parts}) > 1:
        raise DataError("the clusters differ in their number of dimensions")
    whole = Clusters.stacked(parts)
    if (np.diff(whole.ids) <= 0).any():
        whole = whole[np.argsort(whole.ids)]
    if (np.diff(whole.ids) == 0).any() or whole.ids.min() < 0:
        raise DataError("the ids of the clusters repeat or are negative")
    return whole


def _parts(clusters: Clusters) -> Iterator[Clusters]:
    rows = _VALUES_AT_ONCE // values_per_row(clusters.centers)
    return (clusters[part] for part in slices(len(clusters), rows))


def _fields(clusters: Clusters) -> list[Piece]:
    pieces: list[Piece] = [b',"n":', numbers.spelled(clusters.counts)]
    for name, points in zip(
        _VECTOR_FIELDS, (clusters.centers, clusters.radii, clusters.seeds), strict=True
    ):
        if points is not None:
            opening, closing = numbers.brackets(points)
            pieces += [b',"%b":' % name.encode(), opening, numbers.spelled_vectors(points), closing]
    for name, column in (("merged", clusters.merged), ("converged", clusters.converged)):
        if column is not None:
            pieces += [b',"%b":' % name.encode(), numbers.spelled(column)]
    if clusters.seed_names is not None:
        pieces += [b',"seedName":', spelled_texts(clusters.seed_names.tolist())]
    return [*pieces, b"}\n"]


def _clusters(records: list[Any]) -> Clusters:
    def column(name: str, kind: type) -> Any:
        return _column(records, name, kind) if name in records[0] else None

    def points(name: str) -> Any:
        return _points([record[name] for record in records], width) if name in records[0] else None

    width, counts = size_of(records[0]["center"]), _column(records, "n", int)
    center, radius, seed = map(points, _VECTOR_FIELDS)
    merged, converged = column("merged", int), column("converged", bool)
    names = None
    if "seedName" in records[0]:
        names = np.array([as_name(record["seedName"]) for record in records], dtype=object)
    return Clusters(_ids(records), counts, center, radius, merged, seed, converged, names)


def _ids(records: list[Any]) -> Any:
    if "order" in records[0]:
        return np.array([int(record["order"][-_ID_DIGITS:]) for record in records])
    return _column(records, "id", int) if "id" in records[0] else np.arange(len(records))


def _column(records: list[Any], name: str, kind: type) -> Any:
    values = [record[name] for record in records]
    if set(map(type, values)) != {kind}:
        raise ValueError(f"its {name!r} is not of the type {kind.__name__}")
    return np.array(values, kind)


def _points(vectors: list[Any], width: int) -> Points:
    with suppress(ValueError, TypeError, KeyError, OverflowError):
        if (points := _regular_points(vectors, width)) is not None:
            return points
    rows = [Row(*checked_vector(vector, width)) for vector in vectors]
    return points_of(rows, width, sparse=isinstance(vectors[0], dict))


def _regular_points(vectors: list[Any], width: int) -> Points | None:
    """A shortcut for vectors with nothing wrong in them. `array` takes numbers and nothing else."""
    is_dense = isinstance(vectors[0], list)
    lists = vectors if is_dense else [vector["values"] for vector in vectors]
    values, lengths = _joined(lists, "d"), np.array(list(map(len, lists)))
    if not all_usable(values) or not 0 < width < MAX_DIMENSIONS:
        return None
    if is_dense:
        return values.reshape(-1, width) if (lengths == width).all() else None
    indices = [vector["indices"] for vector in vectors]
    if list(map(len, indices)) != lengths.tolist() or set(map(size_of, vectors)) != {width}:
        return None
    return numbers.sparse_rows(values, _joined(indices, "q"), lengths, width)


def _joined(lists: list[list[Any]], code: str) -> Any:
    joined = array(code)
    for items in lists:
        joined.fromlist(items)
    return np.frombuffer(joined, code)
