"""What one command holds while it runs: an engine, its input, and its output in the making."""

import logging
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mrjob.job import MRJob

from mr_canopy.core.clusters import Clusters
from mr_canopy.core.measures import Measure
from mr_canopy.errors import DataError, UsageError
from mr_canopy.formats.cluster_records import MANIFEST_NAME, Manifest, cluster_records
from mr_canopy.formats.libsvm import Libsvm
from mr_canopy.formats.options import ReadArguments, ReadOptions
from mr_canopy.formats.splits import InputFile
from mr_canopy.jobs import running
from mr_canopy.jobs.base import Job, Settings, Summary
from mr_canopy.jobs.listing import list_input, visible_files
from mr_canopy.jobs.side_files import (
    Numbers,
    StoredClusters,
    load_clusters,
    load_measure,
    modules_of,
)
from mr_canopy.jobs.survey import survey
from mr_canopy.runners.engine import Engine
from mr_canopy.runners.plan import POINTS, SKIPPED, WEIGHTED, Cut, Dataset, Report, Tally
from mr_canopy.storage import is_remote, join
from mr_canopy.storage.base import normalised
from mr_canopy.storage.output import RESULT_NAMES, Output, check_inputs_survive, replacing

log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]
Inputs = PathLike | Sequence[PathLike]


class Options(ReadArguments, total=False):
    """The keyword arguments that every command takes, beside those about reading."""

    runner: str | None  # by default Hadoop for hdfs:// paths, else this machine
    conf_path: PathLike | None
    jobconf: Mapping[str, str]  # Hadoop's -D settings
    mrjob_args: Sequence[str]
    split_size: int | None
    env_archive: PathLike | None


class MeasureOptions(Options, total=False):
    exponent: float | None
    weights: Numbers | None
    inverse_covariance: Numbers | None


@dataclass(frozen=True, kw_only=True)
class Result:
    output: str | None = None
    points: int = 0
    skipped: int = 0  # bad records
    notices: list[str] = field(default_factory=list)


class Session:
    """Use `started`. Then `list_input`, `open_output` and `read`, in that order, before any job."""

    dataset: Dataset
    output: Output

    def __init__(self, engine: Engine, inputs: list[str], options: MeasureOptions) -> None:
        self.engine, self.notices = engine, list[str]()
        given = {
            name: value for name, value in options.items() if name in ReadArguments.__annotations__
        }
        self.read_options = ReadOptions(**given)  # type: ignore[arg-type]
        self.inputs, self._options = inputs, options
        self._files: list[InputFile] = []
        self._roots: list[str] = []
        self._tally: Tally | None = None
        self._side_inputs = [
            os.fspath(path)
            for path in (options.get("weights"), options.get("inverse_covariance"))
            if isinstance(path, str | os.PathLike)
        ]

    def notice(self, message: str) -> None:
        self.notices.append(message)
        log.warning("%s", message)

    def measure(self, name: str | Measure | None, stored: Measure | None = None) -> Measure:
        """The measure that the user named, else the one `stored` with clusters, else the default."""
        parameters = [
            self._options.get(key) for key in ("exponent", "weights", "inverse_covariance")
        ]
        if stored and name is None and all(parameter is None for parameter in parameters):
            measure = stored
        else:
            measure = load_measure(
                self.engine.storages, name or (stored and stored.name), *parameters
            )  # type: ignore[arg-type]
        self.engine.user_modules += modules_of(measure)
        return measure

    def load_clusters(self, path: PathLike) -> StoredClusters:
        stored = load_clusters(
            self.engine.storages, os.fspath(path), self.engine.new_local_folder()
        )
        self.also_reads(stored.folder)
        return stored

    def also_reads(self, path: PathLike) -> None:
        self._side_inputs.append(normalised(path))

    def list_input(self, paths: Sequence[str] | None = None) -> list[InputFile]:
        self._files, self._roots = list_input(self.engine, self.inputs if paths is None else paths)
        return self._files

    @contextmanager
    def open_output(
        self, folder: PathLike, overwrite: bool, replaces: str = RESULT_NAMES
    ) -> Iterator[None]:
        folder = normalised(folder)
        if not folder or folder == "-":
            raise UsageError("the output must be a folder")
        storage = self.engine.storages(folder)
        paths = [*self._side_inputs, *(file.path for file in self._files)]
        check_inputs_survive(
            storage,
            folder,
            [path for path in paths if self.engine.storages(path) is storage],
            replaces,
        )
        place = folder if is_remote(folder) else str(Path(folder).absolute())
        with replacing(storage, place, self.engine.scratch, overwrite, replaces) as self.output:
            self.engine.work_in(self.output.work)
            yield

    @contextmanager
    def single_file(self, place: PathLike) -> Iterator[Path]:
        """A draft that replaces the file at `place` once it is complete."""
        path = normalised(place)
        storage = self.engine.storages(path)
        for source in (*self._side_inputs, *(file.path for file in self._files)):
            if join(storage.resolved(path), "").startswith(
                join(self.engine.storages(source).resolved(source), "")
            ):
                raise UsageError(f"writing {path} would change the input {source}")
        with storage.replacement(path, self.engine.new_local_folder()) as draft:
            yield draft

    def read(self, manifest: Manifest | None = None, **options: Any) -> Dataset:
        """Recognise the input, whose points are to meet the clusters of `manifest`, if given."""
        chosen = replace(self.read_options, **options)
        self.dataset = survey(
            self.engine,
            self._files,
            self._roots,
            manifest.read_options(chosen) if manifest else chosen,
        )
        log.info("Input: %s", self.dataset.layout.describe())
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
        return report

    def write(self, job: type[Job[Settings, Any]], settings: Settings, records: str) -> None:
        """As `run`, when the report is of no use. On a cluster that saves a job."""
        with self.folder_for_tasks(records) as target:
            assert target is not None
            running.write(self.engine, job, settings, self.dataset, target)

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
        (folder / MANIFEST_NAME).write_bytes(manifest.encode())

    def manifest(self, measure: Measure, thresholds: dict[str, float], **settings: Any) -> Manifest:
        layout = self.dataset.layout
        return Manifest(
            measure,
            layout.dimensions,
            layout.columns,
            thresholds,
            settings | self.layout_settings(),
        )

    def layout_settings(self) -> dict[str, Any]:
        layout = self.dataset.layout
        return {"zeroBased": layout.first_index == 0} if isinstance(layout, Libsvm) else {}

    def outcome(self, output: PathLike | None = None) -> dict[str, Any]:
        """The fields of `Result`."""
        counts = (self._tally or Tally()).counts
        place = None if output is None else os.fspath(output)
        return {
            "output": place,
            "points": counts[POINTS],
            "skipped": counts[SKIPPED],
            "notices": self.notices,
        }

    def _check(self, tally: Tally) -> None:
        counts, examples = (
            tally.counts,
            "".join(f"\n  {error.describe()}" for error in tally.examples),
        )
        if not counts[POINTS]:
            cause = (
                f"all {counts[SKIPPED]:,} records are bad:{examples}"
                if counts[SKIPPED]
                else "it is empty"
            )
            raise DataError(f"there are no points in the input: {cause}")
        if counts[SKIPPED]:
            self.notice(f"Skipped {counts[SKIPPED]:,} bad record(s), such as:{examples}")
        if counts[WEIGHTED] and not self.dataset.layout.options.for_density:
            self.notice(
                f"{counts[WEIGHTED]:,} rows have weights, which only `density` uses; here each counts once."
            )

    def _collect(self, source: str, folder: Path) -> None:
        parts = [entry.path for entry in visible_files(self.engine.storages(source), source) or ()]
        folder.mkdir(exist_ok=True)
        for path, copy in zip(parts, self.engine.fetch(parts), strict=True):
            shutil.move(copy, folder / path.rpartition("/")[2])


@contextmanager
def started(
    inputs: Inputs, output: PathLike | None, options: MeasureOptions | Options
) -> Iterator[Session]:
    if unknown := options.keys() - MeasureOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    paths = [
        os.fspath(path) for path in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)
    ]
    jobconf = dict(options.get("jobconf") or {})
    launch = _parsed_by_mrjob(options.get("mrjob_args", ()), options.get("conf_path"), jobconf)
    on_hadoop = any(
        is_remote(path) and not path.startswith("s3://")
        for path in map(normalised, [*paths, output or ""])
    )
    alias = options.get("runner") or launch.options.runner or ("hadoop" if on_hadoop else "local")
    archive = options.get("env_archive")
    with Engine(
        alias,
        launch,
        options.get("split_size") or _split_size(jobconf, options),
        archive and os.fspath(archive),
    ) as engine:
        yield Session(engine, paths, options)  # type: ignore[arg-type]


def _parsed_by_mrjob(
    arguments: Iterable[str], conf_path: PathLike | None, jobconf: Mapping[str, str]
) -> MRJob:
    own = [f"--jobconf={key}={value}" for key, value in jobconf.items()]
    try:
        launch = MRJob(
            [*([f"--conf-path={os.fspath(conf_path)}"] if conf_path else []), *own, *arguments]
        )
    except ValueError as error:
        raise UsageError(f"among mrjob's options, after --: {error}") from None
    if launch.options.args or launch.options.output_dir:
        raise UsageError("paths go with -i and -o, not among mrjob's options after --")
    return launch


def _split_size(jobconf: Mapping[str, str], options: Options) -> int | None:
    """Mahout's users set the split size through Hadoop."""
    for key in ("mapreduce.input.fileinputformat.split.maxsize", "mapred.max.split.size"):
        if str(jobconf.get(key, "")).isdecimal():
            return int(jobconf[key])
    return options.get("split_size")
