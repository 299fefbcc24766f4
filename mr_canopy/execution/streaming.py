"""Hadoop Streaming, and mrjob's simulation of it on this machine."""

from typing import Any

from mr_canopy.errors import UsageError
from mr_canopy.execution import jobconf
from mr_canopy.execution.mrjob_hooks import Job, Runner
from mr_canopy.execution.plan import Plan
from mr_canopy.execution.site import Site
from mr_canopy.execution.submission import Submitter
from mr_canopy.inputs.dataset import Dataset
from mr_canopy.storage import is_remote

_ONE_LINE_A_TASK = "org.apache.hadoop.mapred.lib.NLineInputFormat"


class Streaming(Submitter):
    def __init__(self, site: Site, workspace: str | None = None) -> None:
        super().__init__(site, workspace)
        self._numbers: dict[int, str] = {}

    def complete(self, options: dict[str, Any], plan: Plan, dataset: Dataset, title: str) -> None:
        if plan.is_fed:
            options["input_paths"] = dataset.roots
        else:
            options["input_paths"] = [self.task_numbers(len(plan.tasks))]
            options["hadoop_input_format"] = _ONE_LINE_A_TASK

    def task_numbers(self, count: int) -> str:
        """A file of them, where the tasks can read it."""
        if count not in self._numbers:
            numbers = self.site.new_folder() / "tasks"
            numbers.write_text("".join(f"{number:08}\n" for number in range(count)))
            self._numbers[count] = self.publish(numbers)
        return self._numbers[count]


class Simulated(Streaming):
    """For a job that runs alone, and for tasks that need a Python of their own."""

    def complete(self, options: dict[str, Any], plan: Plan, dataset: Dataset, title: str) -> None:
        options["input_paths"] = [self.task_numbers(len(plan.tasks))]
        options["num_cores"] = self.site.cores

    def launch_tasks(self, options: dict[str, Any], job: type[Job], errors: str) -> None:
        if self.site.runner == "inline":
            options |= {"mrjob_cls": job, "mr_job_script": options["mr_job_script"] or __file__}
        else:
            super().launch_tasks(options, job, errors)


class Hadoop(Streaming):
    def reaches(self, path: str) -> bool:
        return is_remote(path)

    def default_settings(self, title: str, places: list[str]) -> dict[str, str]:
        site = jobconf.of_site(self.site.storages.hadoop.command[0])
        sizes = jobconf.containers(site) | jobconf.heaps(site)
        return super().default_settings(title, places) | sizes | jobconf.name_services(places, site)

    def complete(self, options: dict[str, Any], plan: Plan, dataset: Dataset, title: str) -> None:
        super().complete(options, plan, dataset, title)
        options["hadoop_bin"] = self.site.storages.hadoop.command

    def runner(self, job: Job, plan: Plan, dataset: Dataset, output: str, title: str) -> Runner:
        runner = super().runner(job, plan, dataset, output, title)
        if not runner.get_hadoop_streaming_jar():
            raise UsageError(
                "Hadoop's streaming jar is not under HADOOP_HOME; "
                "name it with -- --hadoop-streaming-jar PATH"
            )
        return runner
