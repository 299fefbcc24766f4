"""Finds and loads a folder of clusters, ours or Mahout's."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mr_canopy.core.clusters import Clusters
from mr_canopy.core.measures import Measure
from mr_canopy.errors import DataError, UsageError
from mr_canopy.formats.mahout import mahout_clusters, seqfile
from mr_canopy.formats.results import cluster_records
from mr_canopy.formats.results.manifest import MANIFEST_NAME, Manifest
from mr_canopy.formats.splits import InputFile, decompressed
from mr_canopy.jobs.listing import visible_files
from mr_canopy.jobs.reading import naming
from mr_canopy.storage import Storages, join
from mr_canopy.storage.base import normalised
from mr_canopy.storage.output import finish_interrupted_swap


class StoredClusters(NamedTuple):
    clusters: Clusters
    manifest: Manifest
    folder: str


def load_clusters(storages: Storages, path: str, scratch: Path) -> StoredClusters:
    """Ours or Mahout's: a clusters folder, one of its parts, or a result with final clusters."""
    folder = _clusters_folder(storages, normalised(path))
    storage = storages(folder)
    parts = [entry for entry in visible_files(storage, folder) or () if entry.size]
    copies = storage.fetch([part.path for part in parts], scratch)
    with naming(folder):
        clusters, measure = _read(copies)
        manifest = Manifest(measure, clusters.centers.shape[1])
        home = os.path.dirname(folder) or "." if parts[0].path == folder else folder
        with suppress(FileNotFoundError):
            manifest = Manifest.decode(storage.read(join(home, MANIFEST_NAME)))
    return StoredClusters(clusters, manifest, folder)


def _read(parts: list[Path]) -> tuple[Clusters, Measure | None]:
    """The clusters, and the measure that Mahout's own name."""
    found: list[Clusters] = []
    measure = None
    for part in parts:
        with part.open("rb") as raw, decompressed(raw, InputFile(str(part), 0, part.name)) as file:
            is_mahouts = file.read(len(seqfile.MAGIC)) == seqfile.MAGIC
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
    return whole, measure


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
