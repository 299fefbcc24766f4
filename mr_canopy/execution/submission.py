"""What the executors share that hand jobs to mrjob's runners, whose tasks run somewhere else."""

import copy
import getpass
import itertools
import logging
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import quote

from mr_canopy.errors import CanopyError, UsageError, input_changed
from mr_canopy.execution import (
    failures,
    jobconf,
    launcher,
    line_input,
    mrjob_hooks,
    progress,
    scratch,
    shipping,
)
from mr_canopy.execution.client import Client
from mr_canopy.execution.executor import Executor
from mr_canopy.execution.mrjob_hooks import Job, Runner
from mr_canopy.execution.pass_job import REPORT_FILES, PassJob, reports_in
from mr_canopy.execution.plan import Plan
from mr_canopy.execution.sorting import sorted_lines
from mr_canopy.formats.packing import pack
from mr_canopy.inputs.dataset import Cut, Dataset
from mr_canopy.inputs.tally import SPLITS
from mr_canopy.passes.task import Pass, Report, Summary, merged
from mr_canopy.results.output import Destination
from mr_canopy.storage import is_remote, join
from mr_canopy.storage.interface import normalised

log = logging.getLogger(__name__)
PLAN_FILE = "plan"
_FEW_REPORTS = 32  # the driver merges so many sooner than a reducer would start
# We ship mrjob and check the input ourselves, and errors reach us without the logs.
_DEFAULTS = {"bootstrap_mrjob": False, "check_input_paths": False, "read_logs": False}


class Submitter(Executor):
    CLEANUP: ClassVar = ["LOCAL_TMP"]  # all else is in our own workspace
    _shipped: list[str] | None = None

    def run(
        self,
        work: Pass[Summary],
        dataset: Dataset,
        records: Destination | None = None,
        caches: bool = False,
    ) -> Report[Summary]:
        site, plan = self.site, self.plan(work, dataset, work.cut)
        is_direct = records and self.reaches(records.in_place)
        folder = records.in_place if records and is_direct else self.new_path()
        writes_lines = bool(records) and not work.writes_files
        output = folder if writes_lines else self.new_path()
        plan = replace(
            plan,
            writes=bool(records),
            folder=folder,
            reports=self.new_path() if writes_lines else "",
            merges=not (writes_lines or work.reducers) and len(plan.tasks) > _FEW_REPORTS,
        )
        job = PassJob([])
        job.options, job.plan = copy.copy(site.launch.options), plan
        log.info("%s on %s", work.title, site.runner)
        with self.held(self.runner(job, plan, dataset, output, work.title)) as runner:
            runner.run()
        source, names = (plan.reports, REPORT_FILES) if plan.reports else (output, "part-*")
        lines = site.storages(source).lines_of(source, names)
        reports = reports_in(sorted_lines(lines, site.scratch))
        [report] = reports if plan.merges else [merged(work, reports)]
        if report.tally.counts[SPLITS] != sum(map(len, plan.tasks)):
            raise input_changed("some of its files have gone")
        if records and not is_direct:
            self._collect(folder, records.here)
        return report

    def plan(self, work: Any, dataset: Dataset, cut: Cut) -> Plan:
        if not any(is_remote(file.path) for file in dataset.files):
            return Plan(work, dataset.layout, dataset.tasks_for_cores(cut, self.site.cores), False)
        if cut is not Cut.WHOLE and line_input.can_feed(dataset):
            return Plan(work, dataset.layout, [[split] for split in dataset.splits()], True)
        return Plan(work, dataset.layout, dataset.tasks_of_whole_files(cut), False)

    def runner(self, job: Job, plan: Plan, dataset: Dataset, output: str, title: str) -> Runner:
        """One of mrjob's, ready to run the job's own steps on the planned splits."""
        site, errors, folder = self.site, self.new_path(), self.site.new_folder()
        if "#" in str(folder):
            raise UsageError(
                f"mrjob cannot send files from {site.scratch.parent}, whose name has a # in it; "
                "set TMPDIR to another folder"
            )
        with (folder / PLAN_FILE).open("wb") as file:
            pack(plan, file)
        options = mrjob_hooks.runner_arguments(job)
        options |= {name: value for name, value in _DEFAULTS.items() if name not in site.options}
        options |= {
            "label": re.sub(r"\W+", "_", title),
            "local_tmp_dir": str(folder),
            "output_dir": output,
        }
        options |= {"step_output_dir": self.new_path(), "cleanup_on_failure": self.CLEANUP}
        options["cleanup"] = options["cleanup"] or self.site.options.get("cleanup", self.CLEANUP)
        options["upload_files"] = [*options["upload_files"], str(folder / PLAN_FILE)]
        options["extra_args"] += ["--plan", PLAN_FILE, *(f"--trust={n}" for n in site.user_code)]
        places = [output, errors, plan.folder, *(file.path for file in dataset.files)]
        defaults = self.default_settings(title, places)
        if not isinstance(plan.work, Pass):  # mrjob can read back only some codecs
            defaults["mapreduce.output.fileoutputformat.compress"] = "false"
        options["jobconf"] = jobconf.unless_set(defaults, site.options, options["jobconf"])
        first = options["steps"][0]
        first["jobconf"] = first.get("jobconf", {}) | jobconf.required(plan, dataset)
        self.launch_tasks(options, type(job), errors)
        self.complete(options, plan, dataset, title)
        runner = mrjob_hooks.runner_class(site.runner)(**options)
        runner.client, runner.resources = Client(), ExitStack()
        runner.watched = partial(self._watched, title, errors)
        return runner

    def default_settings(self, title: str, places: list[str]) -> dict[str, str]:
        """Hadoop settings for a job that touches these places, unless the user has their own."""
        return {"mapreduce.job.name": f"mr-canopy: {title}"}

    def launch_tasks(self, options: dict[str, Any], job: type[Job], errors: str) -> None:
        """Have each task start in the launcher, with the code that it needs."""
        package, *archive = self._shipped = self._shipped or self._ship(job.__module__)
        options["mr_job_script"] = launcher.__file__
        name = shipping.importable_name(job)
        options["extra_args"] += ["--job", name, "--errors", os.fsencode(errors).hex()]
        options["upload_files"].append(package)
        options["upload_archives"] += [f"{path}#{launcher.ENVIRONMENT_FOLDER}" for path in archive]

    def _ship(self, module: str) -> list[str]:
        """The package and any archive. They are sent once, so that nodes can keep them."""
        site, folder, archive = self.site, self.site.new_folder(), self.site.env_archive
        names = [launcher.PACKAGE_ZIP]
        shipping.write_package_zip(folder / names[0], [module, *site.user_code], site.options)
        if archive and not is_remote(archive):
            names.append("environment" + "".join(Path(archive).suffixes[-2:]))
            (folder / names[1]).symlink_to(os.path.abspath(archive))
        sent = [self.as_side_file(self.publish(folder / name)) for name in names]
        return [*sent, archive] if archive and is_remote(archive) else sent

    def as_side_file(self, path: str) -> str:
        """The path as this runner needs it, for a file that is to be sent to every task."""
        return path

    def complete(self, options: dict[str, Any], plan: Plan, dataset: Dataset, title: str) -> None:
        """Add the input, and whatever else this runner needs."""
        raise NotImplementedError

    def held(self, runner: Runner) -> AbstractContextManager[Runner]:
        """Keeps the runner for as long as it is needed, and then cleans it up."""
        return runner

    def stop(self, runner: Runner) -> None:
        """End what an interrupted runner left going."""

    def complaint(self, runner: Runner, error: Exception) -> str:
        return runner.client.complaint() if runner.client.lines else str(error)

    def new_path(self) -> str:
        """An unused path that both the driver and the tasks reach."""
        return next(self._paths)

    def publish(self, source: Path) -> str:
        if self.reaches(str(source)):
            return str(source)
        place = join(self.new_path(), source.name) if source.is_file() else self.new_path()
        self.site.storages(place).put(source, place)
        return place

    def temporary_parent(self) -> str:
        parent = self.site.options.get("hadoop_tmp_dir", "tmp/mrjob")
        home = os.path.join("/user", os.environ.get("HADOOP_USER_NAME") or getpass.getuser())
        return parent if is_remote(parent) else "hdfs://" + os.path.join(home, parent)

    @cached_property
    def _paths(self) -> Iterator[str]:
        site, folder = self.site, self.offered_workspace
        if self.reaches(str(site.scratch)):
            folder = str(site.new_folder())
        elif not (folder and self.reaches(folder) and _is_plain_uri(folder)):
            parent = normalised(self.temporary_parent())
            folder = site.resources.enter_context(
                scratch.remote_folder(site.storages(parent), parent)
            )
        return map(partial(join, str(folder)), map(str, itertools.count()))

    @contextmanager
    def _watched(self, title: str, errors: str, runner: Runner) -> Iterator[None]:
        """Shows progress, and turns a failure into its cause."""
        try:
            with progress.showing(title, lambda: runner.client.share_done):
                yield
        except KeyboardInterrupt:
            self.stop(runner)
            raise
        except Exception as error:
            if type(error).__module__.startswith(("botocore", "boto3")):
                raise CanopyError(f"AWS refused: {error}") from None
            if not isinstance(error, mrjob_hooks.StepFailed | CanopyError):
                raise
            if told := self._task_errors(runner, errors):
                raise failures.restored(told[0]) from None
            if isinstance(error, CanopyError):
                raise
            raise CanopyError(f"the job failed: {self.complaint(runner, error)}") from None

    def _task_errors(self, runner: Runner, folder: str) -> list[str]:
        """Those that the client passed on, or else those that tasks left in the folder."""
        heard = (line.partition(launcher.ERROR_MARK)[2] for line in runner.client.lines)
        left = self.site.storages(folder).lines_of(folder, launcher.ERROR_FILES)
        return list(filter(None, heard)) or [line.decode() for line in left]

    def _collect(self, source: str, folder: Path) -> None:
        storages = self.site.storages
        parts = storages(source).visible_files(source) or []
        copies = storages.fetch(parts, self.site.scratch)
        for part, fetched in zip(parts, copies, strict=True):
            target = folder / part.path.removeprefix(source).lstrip("/")
            target.parent.mkdir(exist_ok=True)
            shutil.move(fetched, target)


def _is_plain_uri(path: str) -> bool:
    """Hadoop decodes the name of a side file and then parses it again, so no quoting survives."""
    return quote(path, safe="/:@=") == path
