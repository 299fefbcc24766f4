"""Hadoop Streaming on EMR. One cluster serves all the jobs of a command."""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any, ClassVar

from mr_canopy.errors import UsageError
from mr_canopy.execution import jobconf
from mr_canopy.execution.mrjob_hooks import Runner
from mr_canopy.execution.plan import Plan
from mr_canopy.execution.shipping import task_requirements
from mr_canopy.execution.streaming import Streaming
from mr_canopy.inputs.dataset import Dataset

_ENVIRONMENT = "/opt/mr_canopy"
_OWN_PYTHON, _EMRS_PYTHON = f"{_ENVIRONMENT}/bin/python", "python3.11"  # its python3 is 3.9
# `aws emr create-default-roles` makes the first. The second needs a tagged VPC and subnet.
_SERVICE_ROLES = ("EMR_DefaultRole", "EMR_DefaultRole_V2")
_DEFAULTS = {
    "applications": ["Hadoop"],
    "check_cluster_every": 10,
    "cloud_fs_sync_secs": 0,  # S3 has long been consistent
    "iam_instance_profile": "EMR_EC2_DefaultRole",  # or mrjob would create one of its own
    "python_bin": _EMRS_PYTHON,
    "release_label": "emr-7.13.0",
}


class Emr(Streaming):
    CLEANUP: ClassVar = ["TMP"]
    _cluster_id: str | None = None

    def reaches(self, path: str) -> bool:
        return path.startswith("s3://")

    def default_settings(self, title: str, places: list[str]) -> dict[str, str]:
        """EMR's containers are large, and sized to their instances."""
        return super().default_settings(title, places) | jobconf.heaps({})

    def complete(self, options: dict[str, Any], plan: Plan, dataset: Dataset, title: str) -> None:
        super().complete(options, plan, dataset, title)
        configured = self.site.options
        options |= {name: value for name, value in _DEFAULTS.items() if name not in configured}
        options["region"] = configured.get("region") or self._region()
        tags = filter(None, [configured.get("jobconf", {}).get("mapreduce.job.tags"), self._tag])
        options["jobconf"]["mapreduce.job.tags"] = ",".join(tags)
        if "image_version" in configured and "release_label" not in configured:
            options["release_label"] = None
        if "cluster_id" in configured:
            if self.site.env_archive and configured.get("python_bin") == [_OWN_PYTHON]:
                options["python_bin"] = _EMRS_PYTHON  # only our bootstrap makes the other
        elif not self.site.env_archive and "python_bin" not in configured:
            options["python_bin"] = _OWN_PYTHON
            options["bootstrap"] = [*bootstrap(), *(options["bootstrap"] or ())]
        if self._cluster_id:
            options["cluster_id"] = self._cluster_id
        elif not {"cluster_id", "iam_service_role"} & configured.keys():
            options["iam_service_role"] = self._service_role()

    @contextmanager
    def held(self, runner: Runner) -> Iterator[Runner]:
        """The first runner owns the cluster, and ends it when it is cleaned up."""
        if self._cluster_id:
            with runner:
                yield runner
        else:
            yield self.site.resources.enter_context(runner)
            self._cluster_id = runner.get_cluster_id()

    def stop(self, runner: Runner) -> None:
        """Needed only on the user's own cluster, where a cancelled step leaves its job running."""
        cluster, client = self.site.options.get("cluster_id"), runner.make_emr_client()
        if cluster and runner.step_ids:
            client.cancel_steps(ClusterId=cluster, StepIds=runner.step_ids)
            listing = (
                f"yarn application -list -appTags {self._tag} | grep -o '^ *application_[0-9_]*'"
            )
            command = ["bash", "-c", f"{listing} | xargs -r -n 1 yarn application -kill"]
            jar = {"Jar": "command-runner.jar", "Args": command}
            step = {"Name": "mr-canopy: stop", "ActionOnFailure": "CONTINUE", "HadoopJarStep": jar}
            client.add_job_flow_steps(JobFlowId=cluster, Steps=[step])

    def complaint(self, runner: Runner, error: Exception) -> str:
        client, cluster = runner.make_emr_client(), runner.get_cluster_id()
        status = client.describe_cluster(ClusterId=cluster)["Cluster"]["Status"]
        reason = status.get("StateChangeReason", {}).get("Message")
        if status["State"].startswith("TERMINAT"):
            return f"the cluster {cluster} has ended: {reason or 'EMR gives no reason'}"
        steps = (client.describe_step(ClusterId=cluster, StepId=step) for step in runner.step_ids)
        details = (step["Step"]["Status"].get("FailureDetails", {}) for step in steps)
        said = [
            told[key]
            for told in details
            for key in ("Reason", "Message", "LogFile")
            if told.get(key)
        ]
        return "; ".join(said) or f"{error}; the logs of {cluster} are in the EMR console"

    def temporary_parent(self) -> str:
        if parent := self.site.options.get("cloud_tmp_dir"):
            return str(parent)
        raise UsageError("-r emr needs an s3:// output, or cloud_tmp_dir in mrjob.conf")

    @cached_property
    def _tag(self) -> str:
        return f"mr-canopy-{os.urandom(6).hex()}"

    def _region(self) -> str:
        """mrjob would take us-west-2, wherever the user's data and other clusters are."""
        import boto3

        if region := os.environ.get("AWS_REGION") or boto3.Session().region_name:
            return str(region)
        raise UsageError("-r emr needs a region: set AWS_REGION, or pass -- --region NAME")

    def _service_role(self) -> str:
        import boto3
        from botocore.exceptions import BotoCoreError, ClientError

        options = self.site.options
        keys = {name: value for name, value in options.items() if name.startswith("aws_")}
        iam = boto3.client("iam", endpoint_url=options.get("iam_endpoint"), **keys)
        for role in _SERVICE_ROLES:
            with suppress(BotoCoreError, ClientError):  # it is absent, or we may not look
                return str(iam.get_role(RoleName=role)["Role"]["RoleName"])
        return _SERVICE_ROLES[0]


def bootstrap() -> list[str]:
    needed = [*task_requirements("3.11"), "boto3", "pyarrow"]
    return [
        f"sudo {_EMRS_PYTHON} -m venv {_ENVIRONMENT}",
        f"sudo {_ENVIRONMENT}/bin/pip install {shlex.join(needed)}",
    ]
