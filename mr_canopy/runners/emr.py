"""What a new EMR cluster gets unless mrjob.conf says otherwise."""

import shlex
from collections.abc import Mapping
from typing import Any

from mr_canopy.runners.shipping import task_requirements

RELEASE = "emr-7.13.0"
_ENVIRONMENT = "/opt/mr_canopy"


def default_options(configured: Mapping[str, Any], has_archive: bool) -> dict[str, Any]:
    defaults: dict[str, Any] = {"check_cluster_every": 10, "cloud_fs_sync_secs": 0}
    if "cluster_id" not in configured:
        defaults["applications"] = ["Hadoop"]
        if "image_version" not in configured:
            defaults["release_label"] = RELEASE
    if has_archive or "cluster_id" in configured:
        defaults["python_bin"] = "python3.11"  # EMR's python3 is 3.9
    elif "python_bin" not in configured:
        packages = shlex.join([*task_requirements(), "boto3", "pyarrow"])
        defaults["python_bin"] = f"{_ENVIRONMENT}/bin/python"
        return _unset(defaults, configured) | {
            "bootstrap": [
                f"sudo python3.11 -m venv {_ENVIRONMENT}",
                f"sudo {_ENVIRONMENT}/bin/pip install {packages}",
            ]
        }
    return _unset(defaults, configured)


def _unset(defaults: Mapping[str, Any], configured: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in defaults.items() if name not in configured}
