"""Turns a job and its plan into an mrjob runner, and a runner's failure into its cause."""

import json
import math
import pickle
from pathlib import Path
from typing import Any

from mrjob.conf import combine_dicts, combine_lists
from mrjob.job import MRJob
from mrjob.step import MRStep, SparkScriptStep, StepFailedException

from mr_canopy import errors
from mr_canopy.errors import CanopyError, UsageError
from mr_canopy.runners import emr, feeding, launcher, mrjob_hooks, spark_script
from mr_canopy.runners.clients import Client
from mr_canopy.runners.engine import Engine
from mr_canopy.runners.plan import Cut, Dataset, Plan, splits_of, tasks_for
from mr_canopy.storage import is_remote
from mr_canopy.storage.hadoop import escaped

_ONE_LINE_A_TASK = "org.apache.hadoop.mapred.lib.NLineInputFormat"
_WORTH_A_WORKER = 1 << 20
_MOST_SPLITS = 500_000
_TINY_SPLIT, _MOST_TINY_SPLITS = 64 << 10, 5_000  # such a split costs more to start than to read
_PLAN = "plan.pickle"


def plan_for(
    engine: Engine, settings: Any, dataset: Dataset, cut: Cut, numbered: bool = False
) -> Plan:
    """`numbered` is for jobs whose tasks must know their place in the input."""
    most = _MOST_SPLITS if engine.split_size >= _TINY_SPLIT else _MOST_TINY_SPLITS
    if dataset.size > most * engine.split_size:
        raise UsageError(
            f"splits of {engine.split_size:,} byte(s) would be more than {most:,}; "
            "raise --split-size, which takes a unit, as in 64M"
        )
    is_here = not is_remote(dataset.files[0].path)
    may_be_fed = not (is_here or numbered or cut is Cut.WHOLE)
    if may_be_fed and feeding.can_feed(dataset, engine.split_size):
        splits = splits_of(dataset, dataset.files, engine.split_size)
        return Plan(settings, dataset, [[split] for split in splits], is_fed=True)
    tasks = tasks_for(dataset, cut, engine.split_size, engine.cores if is_here else None)
    # A task with most of the input gets most of the workers' cores.
    share = max(sum(split.size for split in task) for task in tasks) / dataset.size
    threads = math.floor(engine.workers.count * share + 0.5) if engine.is_local else 1
    return Plan(settings, dataset, tasks, threads=max(threads, 1))


class Submission:
    def __init__(
        self, engine: Engine, job_class: type[MRJob], plan: Plan, reduces: bool, output: str
    ) -> None:
        self._engine, self._job_class, self._plan = engine, job_class, plan
        self._reduces, self._output = reduces, output
        self._folder = engine.new_local_folder()
        self._errors = "" if engine.runs_in_workers else engine.new_path()
        self._client = Client()

    def runner(self) -> mrjob_hooks.Runner:
        engine = self._engine
        with (self._folder / _PLAN).open("wb") as file:
            pickle.dump(self._plan, file, protocol=5)
        options = mrjob_hooks.command_line_options(engine.launch)
        own = self._for_spark() if engine.alias == "spark" else self._for_streaming()
        if engine.alias == "emr":
            own |= emr.default_options(engine.options, bool(engine.env_archive))
            own |= {"cluster_id": engine.cluster_id} if engine.cluster_id else {}
        if engine.alias == "hadoop":
            own["hadoop_bin"] = engine.storages.hadoop.command
        for name in ("upload_files", "upload_archives", "bootstrap"):
            own[name] = combine_lists(own.get(name), options.get(name))
        options |= {"label": self._job_class.__name__, "local_tmp_dir": str(self._folder), **own}
        runner = mrjob_hooks.runner_class(engine.alias)(
            conf_paths=engine.launch.options.conf_paths, output_dir=self._output, **options
        )
        runner.workers, runner.client = engine.workers, self._client
        runner.explain_failure = self._explain
        runner.job_class = self._job_class if engine.runs_in_workers else None
        is_large = len(self._plan.tasks) > 1 or self._plan.dataset.size > _WORTH_A_WORKER
        if engine.is_local and is_large:
            engine.workers.start()
        return runner

    def _for_streaming(self) -> dict[str, Any]:
        engine, plan = self._engine, self._plan
        reducers = {"mapreduce.job.reduces": str(int(self._reduces))}
        jobconf = self._job_class.JOBCONF | reducers | self._settings()
        step = MRStep(
            mapper=MRJob.mapper, reducer=MRJob.reducer if self._reduces else None, jobconf=jobconf
        )
        options: dict[str, Any] = {
            "steps": mrjob_hooks.described_steps([step]),
            "mr_job_script": launcher.__file__,
            "sort_values": self._reduces and self._job_class.SORT_VALUES,
            "input_paths": plan.dataset.roots,
        }
        if not plan.is_fed:
            numbers = self._folder / "tasks.txt"
            numbers.write_text("".join(f"{task}\n" for task in range(len(plan.tasks))))
            options["input_paths"] = [str(numbers)]
            options["hadoop_input_format"] = None if engine.is_local else _ONE_LINE_A_TASK
        if engine.runs_in_workers:
            return options | {"extra_args": ["--plan", str(self._folder / _PLAN)]}
        return options | {
            "extra_args": self._launcher_arguments(),
            "upload_files": [str(self._folder / _PLAN), str(engine.package_zip)],
            "upload_archives": self._archives(),
        }

    def _for_spark(self) -> dict[str, Any]:
        engine, plan = self._engine, self._plan
        if engine.options.get("spark_deploy_mode", "client") != "client":
            raise UsageError("-r spark needs Spark's client deploy mode")
        files = [launcher.__file__, str(self._folder / _PLAN), str(engine.package_zip)]
        description = self._folder / "spark.json"
        job = {
            "name": self._job_class.__name__,
            "files": files,
            "archives": self._archives(),
            "input": ",".join(escaped(file.path) for file in plan.dataset.files) * plan.is_fed,
            "maps": plan.dataset.size // engine.split_size + 1,
            "splits": [
                feeding.environment_of(task[0]) if plan.is_fed else {} for task in plan.tasks
            ],
            "arguments": [Path(launcher.__file__).name, *self._launcher_arguments()],
            "reduces": self._reduces,
            "output": _as_uri(self._output),
        }
        description.write_text(json.dumps(job))
        settings = combine_dicts(engine.options.get("jobconf"), self._settings())
        jobconf = {
            f"spark.hadoop.{key}": value
            for key, value in settings.items()
            if not key.startswith("spark.")
        }
        if queue := settings.get("mapreduce.job.queuename"):
            jobconf["spark.yarn.queue"] = queue
        step = SparkScriptStep(spark_script.__file__, args=[str(description)], jobconf=jobconf)
        return {"steps": mrjob_hooks.described_steps([step]), "input_paths": [str(description)]}

    def _settings(self) -> dict[str, str]:
        """Hadoop settings that a user's own must not override."""
        if self._plan.is_fed:
            settings = feeding.split_settings(self._plan.dataset, self._engine.split_size)
        else:
            # Such tasks may write files of their own, which twins would fight over.
            settings = {
                "mapreduce.input.lineinputformat.linespermap": "1",
                "mapreduce.map.speculative": "false",
            }
        if self._plan.reports:
            settings["mapreduce.output.fileoutputformat.compress"] = "false"
        return settings

    def _launcher_arguments(self) -> list[str]:
        job = f"{self._job_class.__module__}:{self._job_class.__name__}"
        return ["--job", job, "--errors", self._errors.encode().hex(), "--plan", _PLAN]

    def _archives(self) -> list[str]:
        archive = self._engine.env_archive
        return [f"{archive}#{launcher.ENVIRONMENT_FOLDER}"] if archive else []

    def _explain(self, error: Exception) -> Exception:
        if isinstance(error, StepFailedException):
            return self._error_of_task() or CanopyError(f"the job failed: {self._complaint(error)}")
        if type(error).__module__.startswith(("botocore", "boto3")):
            return CanopyError(f"AWS refused: {error}")
        return error

    def _complaint(self, error: Exception) -> str:
        if self._engine.alias == "emr":
            return (
                f"{error}; the cluster's state and logs are in the EMR console, and -v shows more"
            )
        return self._client.complaint() if self._client.lines else str(error)

    def _error_of_task(self) -> CanopyError | None:
        storage = self._engine.storages(self._errors)
        reports = [line.partition(launcher.ERROR_MARK)[2] for line in self._client.lines]
        told = next(filter(None, reports), None)
        if told is None:
            files = storage.files(self._errors) or ()
            left = [file for file in files if "." not in Path(file.path).name]  # not the drafts
            if not left:
                return None
            told = storage.read(left[0].path).decode()
        report = json.loads(told)
        kinds = (getattr(errors, name) for name in report["kinds"] if hasattr(errors, name))
        kind: type[CanopyError] = next(kinds, CanopyError)
        return kind(report["message"])


def _as_uri(path: str) -> str:
    return path if is_remote(path) else f"file://{Path(path).absolute()}"
