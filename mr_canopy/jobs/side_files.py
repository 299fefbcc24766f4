"""The small inputs of a job: clusters, and the parameters of a measure."""

import io
import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mr_canopy.core.clusters import Clusters
from mr_canopy.core.measures import Measure, measure_named
from mr_canopy.core.points import to_dense
from mr_canopy.errors import DataError, UsageError
from mr_canopy.formats.json_values import checked_vector, parsed_record, size_of
from mr_canopy.formats.layout import Row, points_of
from mr_canopy.formats.mahout import mahout_clusters, seqfile
from mr_canopy.formats.results import cluster_records
from mr_canopy.formats.results.manifest import MANIFEST_NAME, Manifest
from mr_canopy.formats.splits import InputFile, decompressed
from mr_canopy.formats.tables.cells import is_number
from mr_canopy.jobs.reading import naming
from mr_canopy.storage import Storages, join
from mr_canopy.storage.base import is_hidden, normalised
from mr_canopy.storage.output import finish_interrupted_swap

Numbers = str | os.PathLike[str] | ArrayLike  # a file of numbers, or the numbers


class StoredClusters(NamedTuple):
    clusters: Clusters
    manifest: Manifest
    folder: str


def load_measure(
    storages: Storages,
    measure: str | Measure | None,
    exponent: float | None = None,
    weights: Numbers | None = None,
    inverse_covariance: Numbers | None = None,
) -> Measure:
    if isinstance(measure, Measure):
        return measure
    return measure_named(
        measure or "squaredeuclidean",
        exponent=exponent,
        weights=_numbers(storages, weights),
        inverse_covariance=_numbers(storages, inverse_covariance),
    )


def load_clusters(storages: Storages, path: str, scratch: Path) -> StoredClusters:
    """Ours or Mahout's: a clusters folder, one of its parts, or a result with final clusters."""
    folder = _clusters_folder(storages, normalised(path))
    storage = storages(folder)
    entries = storage.files(folder) or []
    parts = sorted(
        entry
        for entry in entries
        if entry.size and not is_hidden(entry.path[len(folder) :].lstrip("/"))
    )
    found: list[Clusters] = []
    measure = None
    with naming(folder):
        for entry, copy in zip(
            parts, storage.fetch([part.path for part in parts], scratch), strict=True
        ):
            with copy.open("rb") as raw, decompressed(raw, InputFile(*entry, entry.path)) as file:
                is_mahouts = file.read(4) == seqfile.MAGIC
                file.seek(0)
                if is_mahouts:
                    clusters, measure = mahout_clusters.read(file, measure)
                    found += clusters
                else:
                    found += cluster_records.read_clusters(file)
        if not found:
            raise DataError("it holds no clusters")
        whole = cluster_records.joined(found)
        if whole.radii is None:
            whole = replace(whole, radii=Clusters.at(whole.centers).radii)
        manifest = Manifest(measure, whole.centers.shape[1])
        home = folder.rpartition("/")[0] or "." if parts[0].path == folder else folder
        with suppress(FileNotFoundError):
            manifest = Manifest.decode(storage.read(join(home, MANIFEST_NAME)))
    return StoredClusters(whole, manifest, folder)


def _clusters_folder(storages: Storages, path: str) -> str:
    storage = storages(path)
    finish_interrupted_swap(storage, path)
    if re.search(r"[*?\[]", path) and storage.files(path) is None:  # such as out/clusters-*-final
        folders = {entry.path.rpartition("/")[0] for entry in storage.glob(path)}
        if len(folders) > 1:
            raise UsageError(f"{path} matches {len(folders)} folders of clusters; name one")
        path = folders.pop() if folders else path
    names = storage.names(path)
    if not names and storage.files(path) is None:
        raise UsageError(f"the clusters {path} do not exist")
    finals = [name for name in names if re.fullmatch(r"clusters-\d+-final", name)]
    if len(finals) > 1:
        raise UsageError(f"{path} holds {' and '.join(sorted(finals))}; name one")
    return join(path, finals[0]) if finals else path


def _numbers(storages: Storages, source: Numbers | None) -> ArrayLike | None:
    """Rows of numbers from a file: JSON, plain text with an optional header, or .npy."""
    if not isinstance(source, str | os.PathLike):
        return source
    path = normalised(source)
    try:
        content = storages(path).read(path)
        if path.endswith(".npy"):
            return np.asarray(np.load(io.BytesIO(content), allow_pickle=False), dtype=float)
        text = content.decode("utf-8-sig").strip()
        if text.endswith("}"):
            vector = parsed_record(text.encode())[1]
            return to_dense(
                points_of([Row(*checked_vector(vector, size_of(vector)))], size_of(vector), True)
            )
        lines = re.split(r"[\r\n\]]", re.sub(r'(?m)^"[^"]*"\t', "", text))
        rows = [
            cells
            for line in lines
            if (cells := re.findall(r"[^\s\[;]+" if ";" in text else r"[^\s\[,]+", line))
        ]
        rows = rows[1:] if rows and not any(map(is_number, rows[0])) else rows
        return np.array([[float(cell.replace(",", ".")) for cell in row] for row in rows])
    except FileNotFoundError:
        raise UsageError(f"the file {path} does not exist") from None
    except (ValueError, EOFError) as error:
        raise DataError(
            f"{path}: expected rows of numbers, all of one length ({str(error)[:80]})"
        ) from None
