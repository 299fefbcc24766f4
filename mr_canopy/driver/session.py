"""What one command holds while it runs: an engine, its input, and its output in the making."""

import logging
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from mr_canopy.core.clusters import Clusters
from mr_canopy.core.measures import Measure
from mr_canopy.driver.options import Inputs, MeasureOptions, Options, PathLike, engine_for
from mr_canopy.errors import DataError, UsageError
from mr_canopy.formats.options import ReadArguments, ReadOptions
from mr_canopy.formats.results.cluster_records import cluster_records
from mr_canopy.formats.results.manifest import MANIFEST_NAME, Manifest
from mr_canopy.formats.splits import InputFile
from mr_canopy.inputs.listing import Listing, list_input
from mr_canopy.jobs import running
from mr_canopy.jobs.base import Job, Settings, Summary
from mr_canopy.jobs.stored_clusters import StoredClusters, load_clusters
from mr_canopy.jobs.stored_measure import load_measure
from mr_canopy.jobs.survey import survey
from mr_canopy.results.output import Output, replacing
from mr_canopy.runners.engine import Engine
from mr_canopy.runners.plan import POINTS, SKIPPED, WEIGHTED, Cut, Dataset, Report, Tally
from mr_canopy.storage import Storage, is_remote, join
from mr_canopy.storage.base import normalised

log = logging.getLogger(__name__)
_MEASURE_PARAMETERS = ("exponent", "weights", "inverse_covariance")


class Session:
    """Use `started`. Then `list_input`, `open_output` and `read`, in that order, before any job."""

    dataset: Dataset
    output: Output

    def __init__(self, engine: Engine, inputs: list[str], options: Mapping[str, Any]) -> None:
        self.engine, self.inputs = engine, inputs
        self.notices: list[str] = []
        reading = options.keys() & ReadArguments.__annotations__
        self._read_options = ReadOptions(**{name: options[name] for name in reading})
        self._parameters = {name: options.get(name) for name in _MEASURE_PARAMETERS}
        self._listing = Listing()
        self._input: Dataset | None = None
        self._tally: Tally | None = None
        values = self._parameters.values()
        self._side_inputs = [normalised(v) for v in values if isinstance(v, str | os.PathLike)]

    def notice(self, message: str) -> None:
        self.notices.append(message)
        log.warning("%s", message)

    def measure(self, name: str | Measure | None, stored: Measure | None = None) -> Measure:
        """The measure that the user named, else the one stored with clusters, else the default."""
        is_unchanged = all(value is None for value in self._parameters.values())
        if stored and name is None and is_unchanged:
            measure = stored
        else:
            name = name or (stored.name if stored else None)
            measure = load_measure(self.engine.storages, name, **self._parameters)
        self.engine.user_modules += measure.modules()
        return measure

    def load_clusters(self, path: PathLike) -> StoredClusters:
        stored = load_clusters(
            self.engine.storages, os.fspath(path), self.engine.new_local_folder()
        )
        self.also_reads(stored.folder)
        return stored

    def also_reads(self, path: PathLike) -> None:
        self._side_inputs.append(normalised(path))

    def list_input(
        self, paths: Sequence[str] | None = None, documents: bool = False
    ) -> list[InputFile]:
        paths, engine = self.inputs if paths is None else paths, self.engine
        self._listing = list_input(engine.storages, paths, engine.scratch, documents)
        self._side_inputs += self._listing.beside
        for notice in self._listing.notices:
            self.notice(notice)
        return self._listing.files

    @contextmanager
    def open_output(
        self, folder: PathLike, overwrite: bool, names: Sequence[str]
    ) -> Iterator[None]:
        folder = normalised(folder)
        if not folder or folder == "-":
            raise UsageError("the output must be a folder")
        storage = self.engine.storages(folder)
        place = folder if is_remote(folder) else str(Path(folder).absolute())
        inputs, scratch = self._inputs_on(storage), self.engine.scratch
        with replacing(storage, place, names, inputs, scratch, overwrite) as self.output:
            self.engine.work_in(self.output.work)
            yield

    @contextmanager
    def single_file(self, place: PathLike) -> Iterator[Path]:
        """A draft that replaces the file at `place` once it is complete."""
        path = normalised(place)
        storage = self.engine.storages(path)
        target = join(storage.resolved(path), "")
        for source in self._inputs_on(storage):
            if target.startswith(join(storage.resolved(source), "")):
                raise UsageError(f"writing {path} would change the input {source}")
        with storage.replacement(path, self.engine.new_local_folder()) as draft:
            yield draft

    def read(self, manifest: Manifest | None = None, **options: Any) -> Dataset:
        """Recognise the input, whose points are to meet the clusters of `manifest`, if given."""
        chosen = replace(self._read_options, **options)
        chosen = manifest.read_options(chosen) if manifest else chosen
        self.dataset = survey(self.engine, self._listing.files, self._listing.roots, chosen)
        self._input, self._tally = self.dataset, None
        log.info("Input: %s", self.dataset.layout.describe())
        for notice in self.dataset.layout.notices:
            self.notice(notice)
        return self.dataset

    def run(
        self,
        job: type[Job[Settings, Summary]],
        settings: Settings,
        records: str | None = None,
        cut: Cut | None = None,
    ) -> Report[Summary]:
        """The job's report. `records` names the part of the result that its mappers write."""
        with self.folder_for_tasks(records) as target:
            report = running.summarise(self.engine, job, settings, self.dataset, target, cut)
        if self._tally is None:
            self._tally = report.tally
            self._check(report.tally)
        elif self.dataset is self._input:
            self._tally.check_agrees_with(report.tally)
        return report

    @contextmanager
    def folder_for_tasks(self, name: str | None) -> Iterator[str | None]:
        """Where tasks can write a part of the result: in place if they reach it."""
        if name is None:
            yield None
        elif name and self.engine.reaches(self.output.new):
            self.output.written.add(name)
            yield join(self.output.new, name)
        else:
            target = self.engine.new_path()
            yield target
            self._collect(target, self.output.local / name)

    def write_clusters(self, name: str, clusters: Clusters, manifest: Manifest) -> None:
        folder = self.output.local / name
        folder.mkdir()
        with (folder / "part-00000").open("wb") as file:
            file.writelines(cluster_records(clusters))
        (folder / MANIFEST_NAME).write_bytes(manifest.encode(self.output.sources))

    def manifest(self, measure: Measure, thresholds: dict[str, float], **settings: Any) -> Manifest:
        return Manifest.of(measure, self.dataset.layout, thresholds, **settings)

    def outcome(self, output: PathLike | None = None) -> dict[str, Any]:
        """The fields of `Result`."""
        counts = (self._tally or Tally()).counts
        place = None if output is None else os.fspath(output)
        return {
            "output": place,
            "files": len(self._input.files) if self._input else 0,
            "points": counts[POINTS],
            "skipped": counts[SKIPPED],
            "notices": self.notices,
        }

    def _inputs_on(self, storage: Storage) -> list[str]:
        paths = (*self._side_inputs, *(file.path for file in self._listing.files))
        return [path for path in paths if self.engine.storages(path) is storage]

    def _check(self, tally: Tally) -> None:
        skipped, weighted = tally.counts[SKIPPED], tally.counts[WEIGHTED]
        examples = "".join(f"\n  {error.describe()}" for error in tally.examples)
        if not tally.counts[POINTS]:
            cause = f"all {skipped:,} records are bad:{examples}" if skipped else "it is empty"
            raise DataError(f"there are no points in the input: {cause}")
        if skipped:
            self.notice(f"Skipped {skipped:,} bad record(s), such as:{examples}")
        if weighted and not self.dataset.layout.options.for_density:
            self.notice(f"{weighted:,} row(s) have weights, which only `density` uses.")

    def _collect(self, source: str, folder: Path) -> None:
        parts = [entry.path for entry in self.engine.storages(source).visible_files(source) or ()]
        folder.mkdir(exist_ok=True)
        for path, copy in zip(parts, self.engine.fetch(parts), strict=True):
            shutil.move(copy, folder / path.rpartition("/")[2])


@contextmanager
def started(inputs: Inputs, output: PathLike | None, options: Options) -> Iterator[Session]:
    if unknown := options.keys() - MeasureOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    with engine_for([*paths, output or ""], options) as engine:
        yield Session(engine, [os.fspath(path) for path in paths], options)
