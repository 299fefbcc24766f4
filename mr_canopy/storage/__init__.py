"""Files on this machine, on HDFS and on S3, behind one interface.

Imports only the standard library, so that a task can still report that numpy is missing.
"""

import os
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from mr_canopy.storage.hadoop import HadoopStorage
from mr_canopy.storage.interface import Entry, Storage, is_remote, join
from mr_canopy.storage.local import LocalStorage
from mr_canopy.storage.s3 import S3Storage

__all__ = ["Entry", "Storage", "Storages", "is_remote", "join"]


class Storages:
    """Finds the storage of a path. `settings` are mrjob's, such as `hadoop_bin`."""

    def __init__(self, settings: Mapping[str, Any] | None = None) -> None:
        self.local = LocalStorage()
        self.hadoop = HadoopStorage((settings or {}).get("hadoop_bin"))
        self.s3 = S3Storage(settings or {})

    def __call__(self, path: str) -> Storage:
        if not is_remote(path):
            return self.local
        return self.s3 if path.startswith("s3://") else self.hadoop

    def fetch(self, paths: Sequence[str], scratch: Path) -> list[Path]:
        """These files on this machine: themselves, or copies below `scratch`."""
        return [
            copy
            for storage, run in groupby(paths, self)
            for copy in storage.fetch(list(run), scratch / os.urandom(6).hex())
        ]
