"""Files on this machine, on HDFS and on S3, behind one interface.

Imports only the standard library, so that a task can still report that numpy is missing.
"""

import json
import os
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from mr_canopy.storage.hadoop import HadoopStorage
from mr_canopy.storage.interface import Entry, Sized, Storage, is_remote, join
from mr_canopy.storage.local import LocalStorage
from mr_canopy.storage.s3 import S3Storage

__all__ = ["Entry", "Storage", "Storages", "is_remote", "join"]
TASK_SETTINGS = "MR_CANOPY_STORAGE_SETTINGS"  # the driver's, as JSON, in a task's environment


class Storages:
    """Finds the storage of a path. `settings` are mrjob's, such as `hadoop_bin` and `jobconf`."""

    def __init__(self, settings: Mapping[str, Any] | None = None) -> None:
        if settings is None:
            settings = json.loads(os.environ.get(TASK_SETTINGS, "{}"))
        self.local = LocalStorage()
        self.hadoop = HadoopStorage(settings.get("hadoop_bin"), settings.get("jobconf", {}))
        self.s3 = S3Storage(settings)

    def __call__(self, path: str) -> Storage:
        if not is_remote(path):
            return self.local
        return self.s3 if path.startswith("s3://") else self.hadoop

    def fetch(self, files: Sequence[Sized], scratch: Path) -> list[Path]:
        """These files on this machine: themselves, or copies below `scratch`."""
        return [
            copy
            for storage, run in groupby(files, lambda file: self(file.path))
            for copy in storage.fetch(list(run), scratch / os.urandom(6).hex())
        ]
