"""The one way in and out of stored results. Whatever it opens, it first recovers."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mr_canopy.core.clusters import Clusters
from mr_canopy.core.measures import Measure
from mr_canopy.errors import DataError, UsageError, naming
from mr_canopy.formats.mahout import mahout_clusters, seqfile
from mr_canopy.formats.results import cluster_records
from mr_canopy.formats.results.density_model import MODEL_NAME, StoredModel
from mr_canopy.formats.results.dictionary import read_dictionary
from mr_canopy.formats.results.manifest import MANIFEST_NAME, Manifest
from mr_canopy.formats.splits import InputFile, decompressed
from mr_canopy.results.output import Output, finish_interrupted_swap, replacing
from mr_canopy.results.parts import DICTIONARY, PART_NAME, RECORDS_FILE
from mr_canopy.results.swap import JOURNAL, WORK
from mr_canopy.storage import Entry, Storage, Storages, is_remote, join
from mr_canopy.storage.interface import normalised, visible
from mr_canopy.storage.watch import Watch

PathLike = str | os.PathLike[str]


class StoredClusters(NamedTuple):
    clusters: Clusters
    manifest: Manifest


class Store:
    """It notes all that a command reads, so that the command's output cannot replace any of it."""

    def __init__(self, storages: Storages, scratch: Path) -> None:
        self.storages, self.scratch = storages, scratch
        self._spared: list[str] = []

    def locate(self, place: PathLike) -> tuple[Storage, str]:
        path = normalised(place)
        finish_interrupted_swap(self.storages(path), path)
        return self.storages(path), path

    def files(self, path: str) -> list[Entry] | None:
        """The file at `path`, or the visible ones below it, or None if nothing is there."""
        return visible(self.entries(path), path)

    def entries(self, path: str) -> list[Entry] | None:
        """As `files`, with the hidden ones."""
        storage = self.storages(path)
        if is_remote(path) and not PART_NAME.search(path):  # the listing will show any journal
            entries = storage.files(path)
            if join(path, WORK, JOURNAL) not in (entry.path for entry in entries or ()):
                return entries
        self.locate(path)
        return storage.files(path)

    def watch(self, place: PathLike) -> Watch:
        """For a command that reads several parts of a result, which must be of one run."""
        path = normalised(place)
        return Watch.of_parts(None if is_remote(path) else self.locate(path)[1])

    def spare(self, paths: Iterable[str]) -> None:
        self._spared += paths

    def read(self, place: PathLike) -> bytes:
        path = normalised(place)
        self.spare([path])
        return self.storages(path).read(path)

    def clusters(self, place: PathLike) -> StoredClusters:
        """Ours or Mahout's: a clusters folder, one of its parts, or a result that holds one."""
        path = normalised(place)
        files = self.files(path)
        if files is None and re.search(r"[*?\[]", path):  # such as out/clusters-*-final
            files = self.storages(path).glob(path) or None
        if files is None:
            raise UsageError(f"the clusters {path} do not exist")
        folder, parts = _cluster_files(path, files)
        self.spare([folder])
        with Watch(part.path for part in parts), naming(folder), ThreadPoolExecutor(1) as pool:
            beside = pool.submit(self._manifest_beside, parts[:1])
            clusters, measure, stored = _read(self.storages.fetch(parts, self.scratch))
            stored, width = stored or beside.result(), clusters.centers.shape[1]
            manifest = Manifest(measure, width) if stored is None else Manifest.decode(stored)
        return StoredClusters(clusters, manifest)

    def dictionary(self, place: PathLike) -> dict[int, str]:
        """`dictionary.file-0`, or a glob like it, stands for our `dictionary` if need be."""
        storage, ours = self.locate(re.sub(r"\.file-[^/]*$", "", os.fspath(place)))
        path = normalised(place)
        if any(name.startswith(DICTIONARY) for name in storage.names(path)):
            path = ours = join(path, DICTIONARY)
        files = (
            storage.files(path)
            or storage.glob(path)
            or storage.files(ours)
            or storage.glob(ours + ".file-*")
        )
        if not files:
            raise UsageError(f"the dictionary {os.fspath(place)} does not exist")
        terms = {}
        for file in files:
            with naming(file.path):
                terms.update(read_dictionary(self.read(file.path)))
        return terms

    def density_model(self, place: PathLike) -> StoredModel:
        path = self.locate(place)[1]
        path = path if path.endswith(".json") else join(path, MODEL_NAME)
        try:
            with naming(path):
                return StoredModel.decode(self.read(path))
        except (FileNotFoundError, NotADirectoryError):
            raise UsageError(f"there is no model {path}") from None

    def replacing(
        self, place: PathLike, names: Sequence[str], overwrite: bool
    ) -> AbstractContextManager[Output]:
        folder = normalised(place)
        if not folder or folder == "-":
            raise UsageError("the output must be a folder")
        storage = self.storages(folder)
        folder = folder if is_remote(folder) else str(Path(folder).absolute())
        return replacing(storage, folder, names, self._spared_on(storage), self.scratch, overwrite)

    @contextmanager
    def single_file(self, place: PathLike) -> Iterator[Path]:
        """A draft that replaces the file at `place` once it is complete."""
        path = normalised(place)
        storage = self.storages(path)
        target = join(storage.resolved(path), "")
        for source in self._spared_on(storage):
            if target.startswith(join(storage.resolved(source), "")):
                raise UsageError(f"writing {path} would change the input {source}")
        with storage.replacement(path, self.scratch) as draft:
            yield draft

    def _manifest_beside(self, parts: Sequence[Entry]) -> bytes | None:
        for part in parts:
            with suppress(FileNotFoundError):
                return self.storages(part.path).read(join(part.folder or ".", MANIFEST_NAME))
        return None

    def _spared_on(self, storage: Storage) -> list[str]:
        return [path for path in self._spared if self.storages(path) is storage]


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


def _cluster_files(path: str, files: list[Entry]) -> tuple[str, list[Entry]]:
    """The folder or file that `path` stands for, and the files in it that hold clusters."""
    parts = [file for file in files if RECORDS_FILE.fullmatch(file.name)]
    folders = {part.folder for part in parts}
    finals = {
        folder
        for folder in folders
        if re.fullmatch(rf"{re.escape(path.rstrip('/'))}/+clusters-\d+-final", folder)
    }
    if len(chosen := finals or folders) > 1:
        raise UsageError(f"{path} holds {' and '.join(sorted(chosen)[:3])}; name one")
    files = [part for part in parts if part.folder in chosen] or files
    inner = {os.path.relpath(file.folder or ".", path) for file in files}
    if inner and all(PART_NAME.fullmatch(name) and "clusters-" not in name for name in inner):
        raise UsageError(f"{path} holds no clusters; give the output of canopy or kmeans")
    is_one_file = len(files) == 1 and files[0].path == path
    place = min(chosen) if chosen and not is_one_file else path
    return place, [file for file in files if file.size]
