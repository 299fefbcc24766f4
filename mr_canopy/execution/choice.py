"""Which executor a runner's name stands for. Each is imported only if it is chosen."""

import pkgutil
from typing import TYPE_CHECKING

from mr_canopy.execution.executor import Executor
from mr_canopy.execution.local import Local
from mr_canopy.execution.site import Site

if TYPE_CHECKING:
    from mr_canopy.execution.submission import Submitter

_SUBMITTERS = {
    "inline": "streaming:Simulated",
    "local": "streaming:Simulated",
    "hadoop": "streaming:Hadoop",
    "emr": "emr:Emr",
    "spark": "spark:Spark",
}
_NEED_OWN_PYTHON = {"python_bin", "task_python_bin", "setup", "py_files", "cmdenv"}


def executor_for(site: Site, workspace: str | None = None) -> Executor:
    is_plain = not site.env_archive and _NEED_OWN_PYTHON.isdisjoint(site.options)
    if site.runner == "inline":
        return Local(site, cores=1)
    if site.runner == "local" and is_plain:
        return Local(site, site.cores)
    return submitter_for(site, workspace)


def submitter_for(site: Site, workspace: str | None = None) -> "Submitter":
    """One that hands jobs to mrjob's own runner of that name."""
    kind = pkgutil.resolve_name(f"mr_canopy.execution.{_SUBMITTERS[site.runner]}")
    submitter: Submitter = kind(site, workspace)
    return submitter
