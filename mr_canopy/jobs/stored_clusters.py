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
from mr_canopy.jobs.reading import naming
from mr_canopy.results.output import finish_interrupted_swap
from mr_canopy.results.parts import RECORDS_FILE
from mr_canopy.storage import Storages, join
from mr_canopy.storage.base import normalised


class StoredClusters(NamedTuple):
    clusters: Clusters
    manifest: Manifest
    folder: str


def load_clusters(storages: Storages, path: str, scratch: Path) -> StoredClusters:
    """Ours or Mahout's: a clusters folder, one of its parts, or a result with final clusters."""
    folder = _clusters_folder(storages, normalised(path))
    storage = storages(folder)
    files = [entry for entry in storage.visible_files(folder) or () if entry.size]
    parts = [entry for entry in files if RECORDS_FILE.fullmatch(entry.name)] or files
    copies = storage.fetch([part.path for part in parts], scratch)
    with naming(folder):
        clusters, measure, stored = _read(copies)
        home = os.path.dirname(folder) or "." if parts[0].path == folder else folder
        with suppress(FileNotFoundError):
            stored = stored or storage.read(join(home, MANIFEST_NAME))
        width = clusters.centers.shape[1]
        manifest = Manifest(measure, width) if stored is None else Manifest.decode(stored)
    return StoredClusters(clusters, manifest, folder)


def _read(parts: list[Path]) -> tuple[Clusters, Measure | None, bytes | None]:
    """The clusters, the measure that Mahout's own name, and any manifest that ours carry."""
    found: list[Clusters] = []
    measure = manifest = None
    for part in parts:
        with part.open("rb") as raw, decompressed(raw, InputFile(str(part), 0, part.name)) as file:
            is_mahouts = file.read(len(seqfile.MAGIC)) == seqfile.MAGIC
            file.seek(0)
            if is_mahouts:
                clusters, measure = mahout_clusters.read(file, measure)
                found += clusters
            else:
                found += cluster_records.read_clusters(file)
                file.seek(0)
                manifest = manifest or cluster_records.carried_manifest(file)
    if not found:
        raise DataError("it holds no clusters")
    whole = cluster_records.joined(found)
    if whole.radii is None:
        whole = replace(whole, radii=Clusters.at(whole.centers).radii)
    return whole, measure, manifest


def _clusters_folder(storages: Storages, path: str) -> str:
    storage = storages(path)
    finish_interrupted_swap(storage, path)
    if re.search(r"[*?\[]", path) and storage.files(path) is None:  # such as out/clusters-*-final
        folders = {
            entry.path.rpartition("/")[0]
            for entry in storage.glob(path)
            if RECORDS_FILE.fullmatch(entry.name)
        }
        if len(folders) > 1:
            raise UsageError(f"{path} matches {len(folders)} folders of clusters; name one")
        path = folders.pop() if folders else path
    names = storage.names(path)
    if not names and storage.files(path) is None:
        raise UsageError(f"the clusters {path} do not exist")
    finals = [name for name in names if re.fullmatch(r"clusters-\d+-final", name)]
    if len(finals) > 1:  # the folder of an earlier result may remain, for someone else's files
        held = storage.children([join(path, name) for name in finals])
        finals = sorted({e.path.split("/")[-2] for e in held if RECORDS_FILE.fullmatch(e.name)})
    if len(finals) > 1:
        raise UsageError(f"{path} holds {' and '.join(sorted(finals))}; name one")
    return join(path, finals[0]) if finals else path
