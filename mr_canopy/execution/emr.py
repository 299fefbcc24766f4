"""Hadoop Streaming on EMR. One cluster serves all the jobs of a command."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from mr_canopy.errors import UsageError
from mr_canopy.execution.mrjob_hooks import Runner
from mr_canopy.execution.plan import Plan
from mr_canopy.execution.shipping import task_requirements
from mr_canopy.execution.streaming import Streaming
from mr_canopy.inputs.dataset import Dataset

_ENVIRONMENT = "/opt/mr_canopy"
_DEFAULTS = {
    "applications": ["Hadoop"],
    "check_cluster_every": 10,
    "cloud_fs_sync_secs": 0,  # S3 has long been consistent
    # mrjob would create roles of its own, on policies that AWS has deprecated.
    "iam_instance_profile": "EMR_EC2_DefaultRole",
    "iam_service_role": "EMR_DefaultRole_V2",
    "python_bin": "python3.11",  # EMR's python3 is 3.9
    "release_label": "emr-7.13.0",
}


class Emr(Streaming):
    CLEANUP: ClassVar = ["TMP"]
    _cluster_id: str | None = None

    def reaches(self, path: str) -> bool:
        return path.startswith("s3://")

    def complete(self, options: dict[str, Any], plan: Plan, dataset: Dataset, title: str) -> None:
        super().complete(options, plan, dataset, title)
        configured = self.site.options
        options |= {name: value for name, value in _DEFAULTS.items() if name not in configured}
        if "image_version" in configured and "release_label" not in configured:
            options["release_label"] = None
        if not self.site.env_archive and not {"cluster_id", "python_bin"} & configured.keys():
            options["python_bin"] = f"{_ENVIRONMENT}/bin/python"
            options["bootstrap"] = [*bootstrap(), *(options["bootstrap"] or ())]
        if self._cluster_id:
            options["cluster_id"] = self._cluster_id

    @contextmanager
    def held(self, runner: Runner) -> Iterator[Runner]:
        """The first runner owns the cluster, and ends it when it is cleaned up."""
        if self._cluster_id:
            with runner:
                yield runner
        else:
            yield self.site.resources.enter_context(runner)
            self._cluster_id = runner.get_cluster_id()

    def complaint(self, runner: Runner, error: Exception) -> str:
        return f"{error}; the cluster's state and logs are in the EMR console, and -v shows more"

    def temporary_parent(self) -> str:
        if parent := self.site.options.get("cloud_tmp_dir"):
            return str(parent)
        raise UsageError("-r emr needs an s3:// output, or cloud_tmp_dir in mrjob.conf")


def bootstrap() -> list[str]:
    # The markers concern newer Pythons than the 3.11 used here.
    needed = [requirement.partition(";")[0] for requirement in task_requirements()]
    return [
        f"sudo python3.11 -m venv {_ENVIRONMENT}",
        f"sudo {_ENVIRONMENT}/bin/pip install {shlex.join([*needed, 'boto3', 'pyarrow'])}",
    ]
