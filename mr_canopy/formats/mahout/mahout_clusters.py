"""Clusters in Mahout's SequenceFiles."""

from collections.abc import Iterator
from typing import IO

import numpy as np

from mr_canopy.core.clusters import Clusters
from mr_canopy.core.measures import MAHOUT_PACKAGE, Custom, Measure, measure_named
from mr_canopy.core.moments import Moments
from mr_canopy.core.points import Points, slices, stack, stored_values
from mr_canopy.errors import DataError, UsageError
from mr_canopy.formats.block import RecordError, all_usable
from mr_canopy.formats.mahout import seqfile, writables
from mr_canopy.formats.mahout.writables import Cursor, Vector
from mr_canopy.formats.results.cluster_records import display_names


def read(file: IO[bytes], measure: Measure | None) -> tuple[list[Clusters], Measure | None]:
    """The file's clusters in batches, and their measure. If that is unknown, it is `measure`."""
    reader = seqfile.Reader(file)
    if reader.value_class != writables.CLUSTER:
        raise DataError(f"it holds {reader.value_class[:80]!r}, not Mahout's clusters")
    found = []
    for batch in reader.batches():
        try:
            records = [Cursor(value).cluster() for value in batch.values]
        except (RecordError, UnicodeError) as error:
            raise DataError(f"a cluster is corrupt: {error}") from None
        if not records:
            continue
        names, ids, counts, centers, radii, converged = zip(*records, strict=True)
        if len({vector.size for vector in (*centers, *radii)}) > 1:
            raise DataError("the clusters differ in their number of dimensions")
        # Mahout leaves NaN in a radius where rounding made a variance negative.
        radii = tuple(radius._replace(values=np.nan_to_num(radius.values)) for radius in radii)
        flags = None if None in converged else np.array(converged)
        found.append(
            Clusters(
                np.array(ids), np.array(counts), _points(centers), _points(radii), converged=flags
            )
        )
        if not all_usable(stored_values(found[-1].centers)):
            raise DataError("a cluster's centre is not finite")
        measure = _measure(names[0]) or measure
    return found, measure


def write(file: IO[bytes], clusters: Clusters, measure: Measure) -> None:
    """Canopies go under their names, and k-means clusters under their positions, as in Mahout."""
    if isinstance(measure, Custom) or measure.is_on_earth:
        raise UsageError(f"Mahout's clusters must name a Java class, and {measure} has none")
    java_class = f"{MAHOUT_PACKAGE}.{measure.title}DistanceMeasure"
    keys: Iterator[bytes]
    if clusters.converged is None:
        key_class, keys = seqfile.TEXT, map(seqfile.text_bytes, display_names(clusters))
    else:
        key_class, keys = seqfile.INT, (position.to_bytes(4) for position in range(len(clusters)))
    records = zip(keys, _values(clusters, java_class), strict=True)
    seqfile.Writer(file, key_class, writables.CLUSTER).write(records)


def write_policy(file: IO[bytes], convergence_delta: float | None) -> None:
    record = seqfile.text_bytes(""), writables.policy_bytes(convergence_delta)
    seqfile.Writer(file, seqfile.TEXT, writables.POLICY).write([record])


def _values(clusters: Clusters, measure: str) -> Iterator[bytes]:
    zero = (
        next(writables.vector_bytes(Moments(clusters.centers).means(1))) if len(clusters) else b""
    )
    for rows in slices(len(clusters), 256):
        part = clusters[rows]
        converged = [None] * len(part) if part.converged is None else part.converged.tolist()
        vectors = map(writables.vector_bytes, (part.centers, part.radii))
        for id_, n, center, radius, flag in zip(
            part.ids.tolist(), part.counts.tolist(), *vectors, converged, strict=True
        ):
            yield writables.cluster_bytes(measure, id_, n, center, radius, zero, flag)


def _points(vectors: tuple[Vector, ...]) -> Points:
    return stack([vector.as_point() for vector in vectors])


def _measure(java_class: str) -> Measure | None:
    """None if it is unknown here, or had weights or a matrix, which Mahout does not store."""
    try:
        measure = None if ":" in java_class else measure_named(java_class)
    except UsageError:
        return None
    return measure if measure and measure.parameter != "weights" else None
