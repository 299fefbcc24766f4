"""Clusters as JSON records, and the manifest that stands beside them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
import orjson

from mr_canopy.core.clusters import Clusters
from mr_canopy.core.measures import Measure, measure_named
from mr_canopy.core.points import Points, slices, stack, values_per_row
from mr_canopy.errors import DataError
from mr_canopy.formats import numbers
from mr_canopy.formats.json_values import checked_vector, parsed_record, size_of
from mr_canopy.formats.layout import Row, points_of
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.records import Piece, interleaved

FORMAT_VERSION = 1
MANIFEST_NAME = "_manifest.json"
_BYTES_AT_ONCE = 8 << 20
_VECTOR_FIELDS = ("center", "radius", "seed")


@dataclass(frozen=True)
class Manifest:
    """What later commands need to know about a folder of clusters."""

    measure: Measure | None  # None only when clusters came without a manifest
    dimensions: int
    columns: Sequence[str] | None = None
    thresholds: dict[str, float] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)

    def read_options(self, given: ReadOptions) -> ReadOptions:
        """`given`, with what the user left out taken from the run that made the clusters."""
        zero_based = (
            self.settings.get("zeroBased") if given.zero_based is None else given.zero_based
        )
        dimensions = given.dimensions or (None if zero_based is None else self.dimensions)
        return replace(
            given, known_columns=self.columns, dimensions=dimensions, zero_based=zero_based
        )

    def encode(self) -> bytes:
        content = {
            "formatVersion": FORMAT_VERSION,
            "measure": self.measure and self.measure.settings(),
            "thresholds": self.thresholds,
            "dimensions": self.dimensions,
            "columns": self.columns,
            "settings": self.settings,
        }
        return orjson.dumps(content, option=orjson.OPT_APPEND_NEWLINE)

    @classmethod
    def decode(cls, text: bytes) -> "Manifest":
        try:
            content = orjson.loads(text)
            check_version(content["formatVersion"])
            measure = measure_named(**content["measure"])
            parts = (content[key] for key in ("dimensions", "columns", "thresholds", "settings"))
        except (orjson.JSONDecodeError, KeyError, TypeError):
            raise DataError("the manifest is damaged") from None
        return cls(measure, *parts)


def check_version(version: Any) -> None:
    if version != FORMAT_VERSION:
        raise DataError(f"it has format version {version}, and needs a newer mr_canopy")


def display_names(clusters: Clusters) -> list[str]:
    """Mahout's names: C for a canopy; for a k-means cluster, VL if it converged, else CL."""
    if clusters.converged is None:
        return [f"C-{id_}" for id_ in clusters.ids.tolist()]
    pairs = zip(clusters.ids.tolist(), clusters.converged.tolist(), strict=True)
    return [f"{'VL' if converged else 'CL'}-{id_}" for id_, converged in pairs]


def cluster_records(clusters: Clusters) -> Iterator[bytes]:
    for part in _parts(clusters):
        names = [name.encode() for name in display_names(part)]
        yield interleaved(
            len(part), [b'"', names, b'"\t{"id":', numbers.spelled(part.ids), *_fields(part)]
        )


def centroid_records(canopies: Clusters, place: bytes) -> Iterator[bytes]:
    """A mapper's canopies. They sort, as bytes, by the split's `place` and then by id."""
    for part in _parts(canopies):
        ids = [b"%09d" % id_ for id_ in part.ids.tolist()]
        yield interleaved(
            len(part), [b'"centroid"\t{"order":"%b-' % place, ids, b'"', *_fields(part)]
        )


def read_clusters(lines: Iterable[bytes]) -> Iterator[Clusters]:
    """Either kind of record, a batch at a time. A mapper's canopies all get the id 0."""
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

        def column(name: str, dtype: type) -> Any:
            return (
                np.array([record[name] for record in records], dtype)
                if name in records[0]
                else None
            )

        ids = column("id", np.int64)
        return Clusters(
            np.zeros(len(records), np.int64) if ids is None else ids,
            np.array([record["n"] for record in records], np.int64),
            vectors["center"],
            vectors.get("radius"),
            column("merged", np.int64),
            vectors.get("seed"),
            column("converged", bool),
        )
    except KeyError as error:
        raise DataError(f"a record has no field {error}, so these are not clusters") from None
    except (ValueError, TypeError, OverflowError) as error:
        raise DataError(f"a record is not that of a cluster: {error}") from None


def _read_regular(lines: list[bytes]) -> tuple[list[Any], dict[str, Points]] | None:
    """Takes records as this module writes them, with all their numbers parsed in one run."""
    cut = numbers.cut_arrays(b",".join([line[line.find(b"\t") :] for line in lines]))
    if cut is None:
        return None
    try:
        records = orjson.loads(b"[%b]" % numbers.HOLE_TEXT.join(cut.shells))
        names = [name for name in records[0] if name in _VECTOR_FIELDS]
        shape, is_sparse = records[0][names[0]], isinstance(records[0][names[0]], dict)
        alike = len({tuple(record) for record in records}) == 1 and len(records) == len(lines)
        if not alike or any(record[name] != shape for record in records for name in names):
            return None
    except (ValueError, TypeError, LookupError):
        return None
    step = len(names) * (1 + is_sparse)
    if len(cut.arrays) != step * len(lines) or (
        is_sparse and list(shape) != ["size", "indices", "values"]
    ):
        return None
    columns = [cut.arrays[at::step] for at in range(step)]
    if is_sparse:
        found = [
            numbers.sparse_matrix(*columns[at : at + 2], size_of(shape)) for at in range(0, step, 2)
        ]  # type: ignore[call-arg]
    else:
        found = [numbers.matrix(column, cut.arrays[0].count(b",") + 1) for column in columns]
    return (
        None
        if any(points is None for points in found)
        else (records, dict(zip(names, found, strict=True)))
    )


def _read_slowly(lines: list[bytes]) -> tuple[list[Any], dict[str, Points]]:
    records = [parsed_record(line.rstrip())[1] for line in lines]
    if not all(isinstance(record, dict) for record in records):
        raise KeyError("center")
    width, vectors = size_of(records[0]["center"]), {}
    for name in [name for name in _VECTOR_FIELDS if name in records[0]]:
        rows = [Row(*checked_vector(record[name], width)) for record in records]
        vectors[name] = points_of(rows, width, sparse=isinstance(records[0][name], dict))
    return records, vectors
