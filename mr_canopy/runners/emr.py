"""What a new EMR cluster gets unless mrjob.conf says otherwise."""

import shlex
from collections.abc import Mapping
from typing import Any

from mr_canopy.runners.shipping import task_requirements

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


def default_options(configured: Mapping[str, Any], has_archive: bool) -> dict[str, Any]:
    defaults = {name: value for name, value in _DEFAULTS.items() if name not in configured}
    if "image_version" in configured:
        defaults.pop("release_label", None)
    if not has_archive and not {"cluster_id", "python_bin"} & configured.keys():
        defaults |= {"python_bin": f"{_ENVIRONMENT}/bin/python", "bootstrap": bootstrap()}
    return defaults


def bootstrap() -> list[str]:
    # The markers concern newer Pythons than the 3.11 used here.
    needed = [requirement.partition(";")[0] for requirement in task_requirements()]
    return [
        f"sudo python3.11 -m venv {_ENVIRONMENT}",
        f"sudo {_ENVIRONMENT}/bin/pip install {shlex.join([*needed, 'boto3', 'pyarrow'])}",
    ]
