"""Every use of mrjob's private names, in one place. setup.cfg pins the version that has them.

The classes here are mixed into mrjob's runners, which are imported only when one is asked for.
"""

import importlib
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeAlias

from mrjob.conf import combine_opts, load_opts_from_mrjob_confs
from mrjob.job import MRJob
from mrjob.logs.step import _interpret_hadoop_jar_command_stderr
from mrjob.options import _RUNNER_OPTS, _combiners
from mrjob.runner import MRJobRunner
from mrjob.step import StepFailedException

from mr_canopy.errors import UsageError
from mr_canopy.execution import workers
from mr_canopy.execution.client import Client

log = logging.getLogger(__name__)
Job: TypeAlias = MRJob
StepFailed = StepFailedException
logging.getLogger("mrjob").addHandler(logging.NullHandler())  # or it nags about missing configs


def parsed(arguments: Sequence[str]) -> Job:
    """A job whose `options` are these arguments."""
    try:
        job = MRJob(list(arguments))
    except ValueError as error:
        raise UsageError(f"among mrjob's options, after --: {error}") from None
    if job.options.args or job.options.output_dir:
        raise UsageError("paths go with -i and -o, not among mrjob's options after --")
    return job


def configured_options(job: Job, runner: str) -> dict[str, Any]:
    """The runner's options that are set, in mrjob.conf or among the job's arguments."""
    if runner not in RUNNER_NAMES:
        raise UsageError(f"unknown runner {runner!r}; choose from {', '.join(RUNNER_NAMES)}")
    for path in job.options.conf_paths or ():
        if not os.path.isfile(os.path.expanduser(path)):
            raise UsageError(f"there is no mrjob config {path}")
    chatter = logging.getLogger("mrjob.conf")
    try:
        chatter.disabled = True  # a runner will say the same again
        confs = load_opts_from_mrjob_confs(runner, job.options.conf_paths)
    except Exception as error:  # whatever its YAML or JSON parser raises
        raise UsageError(f"cannot read the mrjob config: {' '.join(str(error).split())}") from None
    finally:
        chatter.disabled = False
    given = {name: getattr(job.options, name, None) for name in _RUNNER_OPTS}
    combined = combine_opts(_combiners(_RUNNER_OPTS), *(options for _, options in confs), given)
    return {name: value for name, value in combined.items() if value}


def runner_arguments(job: Job) -> dict[str, Any]:
    """All that mrjob itself would make a runner of: the job's steps, files and options."""
    named, job.options.runner = job.options.runner, "inline"  # or it would import the named one
    arguments: dict[str, Any] = job._runner_kwargs()
    job.options.runner = named
    del arguments["mrjob_cls"]
    return arguments


class Runner(MRJobRunner):
    """What all our runners share. The submitter sets the attributes."""

    client: Client
    watched: Callable[["Runner"], AbstractContextManager[None]]  # stands around `run`
    resources: ExitStack  # released with the runner

    def run(self) -> None:
        with self.watched(self):
            super().run()

    def cleanup(self, mode: Any = None) -> None:
        with self.resources:
            super().cleanup(mode)


class _Inline(Runner):
    def cat_output(self) -> Iterator[bytes]:
        """In order, which mrjob's own is not."""
        for part in sorted(Path(self.get_output_dir()).glob("part-*")):
            with part.open("rb") as file:
                yield from iter(partial(file.read, 1 << 20), b"")


class _Local(_Inline):
    def _run_multiple(
        self, funcs: Iterable[Callable[[], None]], num_processes: None = None
    ) -> None:
        """mrjob's pool would leave the tasks running when it is interrupted."""
        options, tasks = self.get_opts(), [partial(_in_own_group, func) for func in funcs]
        list(workers.outcomes(tasks, options["num_cores"], Path(options["local_tmp_dir"])))


def _in_own_group(task: Callable[[], None]) -> None:
    if sys.platform == "linux":
        os.setpgrp()
    task()


class _Hadoop(Runner):
    """One JVM a job: Hadoop's own client uploads the side files, and the version is not asked."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._upload_mgr.uri = _as_uri

    def get_hadoop_version(self) -> str:
        return "3"

    def _upload_local_files(self) -> None:
        pass

    def _dest_in_wd_mirror(self, path: str, name: str) -> str:
        return _as_uri(path)

    def _run_hadoop(
        self, hadoop_args: Sequence[str], env: Mapping[str, str], record_callback: Any
    ) -> tuple[int, Any]:
        status = self.client.run(hadoop_args, env, self.get_hadoop_bin())
        return status, _interpret_hadoop_jar_command_stderr(self.client.lines)


def _as_uri(path: str) -> str:
    return path if "://" in path else Path(path).absolute().as_uri()


class _Spark(Runner):
    def _run_spark_submit(
        self, spark_submit_args: Sequence[str], env: Mapping[str, str], record_callback: Any
    ) -> tuple[int, Any]:
        return self.client.run(spark_submit_args, env), {}


class _Emr(Runner):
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

    def _wait_for_step_to_complete(self, step_id: str, step_num: int = -1) -> None:
        log.info("  Step %s on the cluster %s", step_id, self._cluster_id)
        super()._wait_for_step_to_complete(step_id, step_num)

    @property
    def step_ids(self) -> list[str]:
        return list(self._step_ids)


_RUNNERS: dict[str, tuple[type[Runner], str, str]] = {
    "inline": (_Inline, "mrjob.inline", "InlineMRJobRunner"),
    "local": (_Local, "mrjob.local", "LocalMRJobRunner"),
    "hadoop": (_Hadoop, "mrjob.hadoop", "HadoopJobRunner"),
    "emr": (_Emr, "mrjob.emr", "EMRJobRunner"),
    "spark": (_Spark, "mrjob.spark.runner", "SparkMRJobRunner"),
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
