"""Every use of mrjob's private names, in one place. setup.cfg pins the version that has them.

The classes here are mixed into mrjob's runners, which are imported only when one is asked for.
"""

import importlib
import logging
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import IO, Any

from mrjob.conf import combine_opts, load_opts_from_mrjob_confs
from mrjob.job import MRJob
from mrjob.logs.step import _interpret_hadoop_jar_command_stderr
from mrjob.options import _RUNNER_OPTS, _combiners
from mrjob.runner import MRJobRunner

from mr_canopy.errors import UsageError
from mr_canopy.runners.clients import Client
from mr_canopy.runners.sorting import sort_lines
from mr_canopy.runners.workers import Workers

logging.getLogger("mrjob").addHandler(logging.NullHandler())  # or it nags about missing configs


def configured_options(job: MRJob, alias: str) -> dict[str, Any]:
    """The runner's options that are set, in mrjob.conf or among the job's arguments."""
    try:
        confs = load_opts_from_mrjob_confs(alias, job.options.conf_paths)
    except Exception as error:  # whatever its YAML or JSON parser raises
        raise UsageError(f"cannot read the mrjob config: {' '.join(str(error).split())}") from None
    sources = [options for _, options in confs]
    combined = combine_opts(_combiners(_RUNNER_OPTS), *sources, command_line_options(job))
    return {name: value for name, value in combined.items() if value}


def command_line_options(job: MRJob) -> dict[str, Any]:
    given: dict[str, Any] = job._kwargs_from_switches(set(_RUNNER_OPTS))
    return given


def described_steps(steps: Iterable[Any]) -> list[dict[str, Any]]:
    return [step.description(number) for number, step in enumerate(steps)]


class Runner(MRJobRunner):
    """What all our runners share. The engine sets the attributes."""

    workers: Workers
    client: Client
    job_class: type[MRJob] | None = None  # set if tasks may run inside the workers
    explain_failure: Callable[[Exception], Exception]
    after_cleanup: Callable[[], None] | None = None

    @classmethod
    def _default_opts(cls) -> dict[str, Any]:
        # We ship mrjob and check the input ourselves, and errors reach us without the logs.
        own = {"bootstrap_mrjob": False, "check_input_paths": False, "read_logs": False}
        return {**super()._default_opts(), **own, "cleanup_on_failure": ["TMP"]}

    def run(self) -> None:
        try:
            super().run()
        except Exception as error:
            explained = self.explain_failure(error)
            if explained is error:
                raise
            raise explained from None

    def cleanup(self, mode: Any = None) -> None:
        try:
            super().cleanup(mode)
        finally:
            after, self.after_cleanup = self.after_cleanup, None
            if after:
                after()

    def task_logs(self) -> Iterable[Path]:
        return ()

    def stop(self) -> None:
        """End what an interrupted `run` left going."""


class _OnThisMachine(Runner):
    """Each line of input names a task, so no points are copied, and workers are reused."""

    def task_logs(self) -> Iterable[Path]:
        return Path(self._local_tmp_dir or os.devnull).glob("step/*/mapper/*/stderr")

    def cat_output(self) -> Iterable[bytes]:
        for part in sorted(Path(self._output_dir).glob("part-*")):
            with part.open("rb") as file:
                yield from iter(partial(file.read, 1 << 20), b"")

    def _pick_mapper_split_size(self, input_paths: list[str], step_num: int) -> int:
        return 1

    def _input_paths_for_step(self, step_num: int) -> list[str]:
        return list(self._input_paths)

    def _sort_input_func(self) -> Callable[[list[str], str], None]:
        return partial(sort_lines, each_is_sorted=True)

    def _split_reducer_input(self, step_num: int) -> int:
        target = Path(self._task_input_path("reducer", step_num, 0))
        target.parent.mkdir()
        os.rename(self._sorted_reducer_input_path(step_num), target)
        return 1

    def _invoke_task_func(self, task_type: str, step_num: int, task_num: int) -> Any:
        if self.job_class is None:
            return super()._invoke_task_func(task_type, step_num, task_num)
        return partial(_run_here, self.job_class, self._args_for_task(step_num, task_type))

    def _run_multiple(
        self, funcs: Iterable[Callable[[], None]], num_processes: None = None
    ) -> None:
        self.workers.run(list(funcs))

    def _parse_task_counters(self, task_type: str, step_num: int) -> None:
        from mrjob.parse import parse_mr_job_stderr

        for log in Path(self._step_dir(step_num), task_type).glob("*/stderr"):
            parse_mr_job_stderr(log.read_bytes(), counters=self._counters[step_num])


class _OnHadoop(Runner):
    """One JVM a job: Hadoop's own client uploads the side files, and the version is not asked."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._upload_mgr = _NoUploads()

    def get_hadoop_version(self) -> str:
        return "3"

    def _upload_local_files(self) -> None:
        pass

    def _dest_in_wd_mirror(self, path: str, name: str) -> str | None:
        return None if "://" in path else Path(path).absolute().as_uri()

    def _cleanup_hadoop_tmp(self) -> None:
        pass

    def _args_for_streaming_step(self, step_num: int) -> list[str]:
        if not self.get_hadoop_streaming_jar():
            raise UsageError(
                "Hadoop's streaming jar is not under HADOOP_HOME; "
                "name it with -- --hadoop-streaming-jar PATH"
            )
        arguments: list[str] = super()._args_for_streaming_step(step_num)
        return arguments

    def _run_hadoop(
        self, hadoop_args: Sequence[str], env: Mapping[str, str], record_callback: Any
    ) -> tuple[int, Any]:
        status = self.client.run(hadoop_args, env, self.get_hadoop_bin())
        return status, _interpret_hadoop_jar_command_stderr(self.client.lines)


class _NoUploads:
    def add(self, path: str) -> None:
        pass

    def uri(self, path: str) -> str:
        return path if "://" in path else Path(path).absolute().as_uri()


class _OnSpark(Runner):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._upload_mgr = None  # spark-submit takes local files as they are

    def _pick_spark_tmp_dir(self) -> str:
        folder: str = self._get_local_tmp_dir()
        return folder

    def _default_python_bin(self, local: bool = False) -> list[str]:
        command: list[str] = super()._default_python_bin(self._spark_master().startswith("local"))
        return command

    def _run_spark_submit(
        self, spark_submit_args: Sequence[str], env: Mapping[str, str], record_callback: Any
    ) -> tuple[int, Any]:
        return self.client.run(spark_submit_args, env), {}


class _OnEmr(Runner):
    """The cluster outlives its first job, until that job's runner is cleaned up."""

    def _cluster_kwargs(self, persistent: bool = False) -> dict[str, Any]:
        request: dict[str, Any] = super()._cluster_kwargs(persistent)
        request["Instances"]["KeepJobFlowAliveWhenNoSteps"] = True
        request.setdefault("AutoTerminationPolicy", {"IdleTimeout": 900})  # should the driver die
        # mrjob tags a cluster after its launch, too late for a role that goes by tags.
        tags = {tag["Key"]: tag["Value"] for tag in request.get("Tags", ())}
        tags = {"for-use-with-amazon-emr-managed-policies": "true", **self._opts["tags"], **tags}
        request["Tags"] = [{"Key": key, "Value": value} for key, value in tags.items()]
        return request

    def _add_tags(self, tags: Mapping[str, str], cluster_id: str) -> None:
        self._cluster_id = cluster_id  # mrjob notes it only later, and would leak it on an error
        super()._add_tags(tags, cluster_id)

    def get_hadoop_version(self) -> str:
        return "3"

    def stop(self) -> None:
        if self._step_ids and self._opts["cluster_id"]:
            self.make_emr_client().cancel_steps(ClusterId=self._cluster_id, StepIds=self._step_ids)


_RUNNERS: dict[str, tuple[type[Runner], str, str]] = {
    "inline": (_OnThisMachine, "mrjob.inline", "InlineMRJobRunner"),
    "local": (_OnThisMachine, "mrjob.local", "LocalMRJobRunner"),
    "hadoop": (_OnHadoop, "mrjob.hadoop", "HadoopJobRunner"),
    "emr": (_OnEmr, "mrjob.emr", "EMRJobRunner"),
    "spark": (_OnSpark, "mrjob.spark.runner", "SparkMRJobRunner"),
}
RUNNER_NAMES = tuple(_RUNNERS)


@cache
def runner_class(alias: str) -> type[Runner]:
    hooks, module, name = _RUNNERS[alias]
    # mrjob imports pyspark, if installed, only to look for spark-submit. That takes half a second.
    hide_pyspark = alias != "spark" and "pyspark" not in sys.modules
    if hide_pyspark:
        sys.modules["pyspark"] = None  # type: ignore[assignment]
    try:
        return type(name, (hooks, getattr(importlib.import_module(module), name)), {})
    finally:
        if hide_pyspark:
            del sys.modules["pyspark"]


def _run_here(
    job_class: type[MRJob],
    arguments: list[str],
    stdin: IO[bytes],
    stdout: IO[bytes],
    stderr: IO[bytes],
    *_: Any,
) -> None:
    job = job_class(arguments).sandbox(stdin, stdout, stderr)
    try:
        job.execute()
    finally:
        job.release()
