"""Which executor a runner's name stands for. Each is imported only if it is chosen."""

import logging
import pkgutil
from typing import TYPE_CHECKING

from mr_canopy.execution.executor import Executor
from mr_canopy.execution.local import Local
from mr_canopy.execution.site import Site
from mr_canopy.formats.splits import DEFAULT_SPLIT_SIZE
from mr_canopy.inputs.listing import Listing
from mr_canopy.storage import is_remote

if TYPE_CHECKING:
    from mr_canopy.execution.submission import Submitter

log = logging.getLogger(__name__)
_SUBMITTERS = {
    "inline": "streaming:Simulated",
    "local": "streaming:Simulated",
    "hadoop": "streaming:Hadoop",
    "emr": "emr:Emr",
    "spark": "spark:Spark",
}
_FEW_SPLITS, _SMALL_FILE_BYTES = 2, 16 << 20
_NEED_OWN_PYTHON = {"python_bin", "task_python_bin", "setup", "py_files", "cmdenv"}


def read_ahead(site: Site, listing: Listing) -> None:
    """Begin to copy what the driver will read: all of a small input, or a small first file."""
    files = [file for file in listing.files if file.size and is_remote(file.path)]
    if _is_read_here(site, listing):
        site.read_ahead(files)
    elif files and files[0].size <= _SMALL_FILE_BYTES:
        site.read_ahead(files[:1])


def executor_for(site: Site, listing: Listing, workspace: str | None) -> Executor:
    if _is_read_here(site, listing):
        log.info("The input is small, so it is read here, with no job; -r hadoop would run one.")
        return Local(site, site.cores)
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


def _is_read_here(site: Site, listing: Listing) -> bool:
    """As in Hive's local mode, since copying so little is quicker than starting one job."""
    is_small = listing.size <= _FEW_SPLITS * min(site.split_size, DEFAULT_SPLIT_SIZE)
    return is_small and site.runner == "hadoop" and not site.is_named
