"""Clusters as JSON records."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
import orjson

from mr_canopy.core.clusters import Clusters
from mr_canopy.core.points import MAX_DIMENSIONS, Points, slices, stack, values_per_row
from mr_canopy.errors import DataError
from mr_canopy.formats import numbers
from mr_canopy.formats.json_values import checked_vector, parsed_record, size_of
from mr_canopy.formats.layout import Row, points_of
from mr_canopy.formats.results.records import Piece, interleaved

_BYTES_AT_ONCE = 8 << 20
_ID_DIGITS = 9  # at the end of a mapper's "order"
_VECTOR_FIELDS = ("center", "radius", "seed")


def display_names(clusters: Clusters) -> list[str]:
    """Mahout's names: C for a canopy; for a k-means cluster, VL if it converged, else CL."""
    if clusters.converged is None:
        return [f"C-{id_}" for id_ in clusters.ids.tolist()]
    pairs = zip(clusters.ids.tolist(), clusters.converged.tolist(), strict=True)
    return [f"{'VL' if converged else 'CL'}-{id_}" for id_, converged in pairs]


def cluster_records(clusters: Clusters, manifest: bytes = b"") -> Iterator[bytes]:
    """Records that have no folder to keep their `manifest` in carry it in the first of them."""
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


def centroid_records(canopies: Clusters, place: bytes) -> Iterator[bytes]:
    """A mapper's canopies. They sort, as bytes, by the split's `place` and then by id."""
    for part in _parts(canopies):
        ids = [b"%0*d" % (_ID_DIGITS, id_) for id_ in part.ids.tolist()]
        yield interleaved(
            len(part), [b'"centroid"\t{"order":"%b-' % place, ids, b'"', *_fields(part)]
        )


def read_clusters(lines: Iterable[bytes]) -> Iterator[Clusters]:
    """Either kind of record, a batch at a time."""
    batch, size = [], 0
    for line in lines:
        if line.strip():
            batch.append(line)
            size += len(line)
        if size > _BYTES_AT_ONCE:
            yield _decoded(batch)
            batch, size = [], 0
    if batch:
        yield _decoded(batch)


def joined(parts: Sequence[Clusters]) -> Clusters:
    """One set, in order of id."""
    if len({part.centers.shape[1] for part in parts}) > 1:
        raise DataError("the clusters differ in their number of dimensions")
    columns: list[Any] = []
    for column in fields(Clusters):
        pieces = [getattr(part, column.name) for part in parts]
        columns.append(None if any(piece is None for piece in pieces) else stack(pieces))
    whole = Clusters(*columns)
    if (np.diff(whole.ids) <= 0).any():
        whole = whole[np.argsort(whole.ids)]
    if (np.diff(whole.ids) == 0).any() or whole.ids.min() < 0:
        raise DataError("the ids of the clusters repeat or are negative")
    return whole


def _parts(clusters: Clusters) -> Iterator[Clusters]:
    rows = (1 << 17) // values_per_row(clusters.centers)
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
    return [*pieces, b"}\n"]


def _decoded(lines: list[bytes]) -> Clusters:
    try:
        records, vectors = _read_regular(lines) or _read_slowly(lines)

        def optional(name: str, kind: type) -> Any:
            return _column(records, name, kind) if name in records[0] else None

        return Clusters(
            _ids(records),
            _column(records, "n", int),
            vectors["center"],
            vectors.get("radius"),
            optional("merged", int),
            vectors.get("seed"),
            optional("converged", bool),
        )
    except KeyError as error:
        raise DataError(f"a record has no field {error}, so these are not clusters") from None
    except (ValueError, TypeError, OverflowError) as error:
        raise DataError(f"a record is not that of a cluster: {error}") from None


def _ids(records: list[Any]) -> Any:
    if "order" in records[0]:
        return np.array([int(record["order"][-_ID_DIGITS:]) for record in records])
    return _column(records, "id", int) if "id" in records[0] else np.arange(len(records))


def _column(records: list[Any], name: str, kind: type) -> Any:
    values = [record[name] for record in records]
    if set(map(type, values)) != {kind}:
        raise ValueError(f"its {name!r} is not of the type {kind.__name__}")
    return np.array(values, kind)


def _read_regular(lines: list[bytes]) -> tuple[list[Any], dict[str, Points]] | None:
    """Takes records as this module writes them, with all their numbers parsed in one run."""
    cut = numbers.cut_arrays(b",".join([line[line.find(b"\t") :] for line in lines]))
    records = cut and _hollow_records(cut.shells)
    if not cut or not records or len(records) != len(lines):
        return None
    names = [name for name in records[0] if name in _VECTOR_FIELDS]
    hole = records[0]["center"]
    if any(record[name] != hole for record in records for name in names):
        return None
    found = _vector_columns(cut.arrays, hole, len(names), len(lines))
    if found is None or any(points is None for points in found):
        return None
    return records, dict(zip(names, found, strict=True))


def _hollow_records(shells: list[bytes]) -> list[Any] | None:
    """The records with a hole for each array, if all have the same fields in the same order."""
    try:
        records = orjson.loads(b"[%b]" % numbers.HOLE_TEXT.join(shells))
    except orjson.JSONDecodeError:
        return None
    is_alike = set(map(type, records)) == {dict} and len(set(map(tuple, records))) == 1
    return records if is_alike else None


def _vector_columns(arrays: list[bytes], hole: Any, count: int, rows: int) -> list[Any] | None:
    """The points of `count` fields, whose arrays take turns. `hole` is what is left of each."""
    if hole == numbers.HOLE and len(arrays) == count * rows:
        width = arrays[0].count(b",") + 1
        return [numbers.matrix(arrays[at::count], width) for at in range(count)]
    width, step = size_of(hole), 2 * count
    sparse = [("size", width), ("indices", numbers.HOLE), ("values", numbers.HOLE)]
    if not 0 < width < MAX_DIMENSIONS or list(hole.items()) != sparse or len(arrays) != step * rows:
        return None
    return [
        numbers.sparse_matrix(arrays[at::step], arrays[at + 1 :: step], width)
        for at in range(0, step, 2)
    ]


def _read_slowly(lines: list[bytes]) -> tuple[list[Any], dict[str, Points]]:
    records = [parsed_record(line.rstrip())[1] for line in lines]
    if not all(isinstance(record, dict) for record in records):
        raise KeyError("center")
    width, vectors = size_of(records[0]["center"]), {}
    for name in [name for name in _VECTOR_FIELDS if name in records[0]]:
        rows = [Row(*checked_vector(record[name], width)) for record in records]
        vectors[name] = points_of(rows, width, sparse=isinstance(records[0][name], dict))
    return records, vectors
