"""The runner that a command uses, with all that its jobs share: workers, cluster, scratch space."""

import getpass
import itertools
import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Self

from mrjob.job import MRJob
from threadpoolctl import threadpool_limits

from mr_canopy.errors import UsageError
from mr_canopy.formats.splits import DEFAULT_SPLIT_SIZE, InputFile
from mr_canopy.runners import launcher, mrjob_hooks, scratch, shipping
from mr_canopy.runners.workers import Workers, core_count
from mr_canopy.storage import Storages, is_remote, join
from mr_canopy.storage.base import normalised
from mr_canopy.storage.hadoop import escaped

_NEED_SUBPROCESSES = ("python_bin", "task_python_bin", "setup", "py_files", "cmdenv")


class Engine:
    """`launch` is any job that has parsed the user's mrjob options."""

    def __init__(
        self,
        alias: str,
        launch: MRJob,
        split_size: int | None = None,
        env_archive: str | None = None,
    ) -> None:
        if alias not in mrjob_hooks.RUNNER_NAMES:
            raise UsageError(
                f"unknown runner {alias!r}; choose from {', '.join(mrjob_hooks.RUNNER_NAMES)}"
            )
        if split_size is not None and split_size < 1:
            raise UsageError(f"--split-size must be at least 1 byte, not {split_size}")
        if env_archive and not is_remote(env_archive) and not os.path.isfile(env_archive):
            raise UsageError(f"there is no archive {env_archive}; scripts/pack-env builds one")
        for path in launch.options.conf_paths or ():
            if not os.path.isfile(os.path.expanduser(path)):
                raise UsageError(f"there is no mrjob config {path}")
        self.alias, self.launch, self.env_archive = alias, launch, env_archive
        self.split_size = split_size or DEFAULT_SPLIT_SIZE
        self.options = mrjob_hooks.configured_options(launch, alias)
        self.storages = Storages(self.options)
        self.cores: int = self.options.get("num_cores") or core_count()
        if self.cores < 1:
            raise UsageError(f"--num-cores must be at least 1, not {self.cores}")
        self.workers = Workers(1 if alias == "inline" else self.cores, not self.runs_in_workers)
        self.user_modules: list[str] = []  # shipped to the nodes along with the package
        self.cluster_id: str | None = None
        self.shows_progress = sys.stderr.isatty()
        self.resources = ExitStack()
        self._workspace: str | None = None
        self._numbers = itertools.count()

    def __enter__(self) -> Self:
        parent = self.options.get("local_tmp_dir")
        self.scratch = self.resources.enter_context(scratch.local_folder(parent))
        # Tasks and their threads already keep every core busy.
        self.resources.enter_context(threadpool_limits(1))
        self.resources.callback(self.workers.close)
        return self

    def __exit__(self, *error: object) -> None:
        self.resources.close()

    @property
    def is_local(self) -> bool:
        return self.alias in ("inline", "local")

    @property
    def shares_disk(self) -> bool:
        """Whether tasks see this machine's files."""
        master = self.options.get("spark_master", "local")
        return self.is_local or (self.alias == "spark" and master.startswith("local"))

    @property
    def runs_in_workers(self) -> bool:
        """False if tasks need a Python of their own, as on a cluster."""
        is_plain = not self.env_archive and not any(
            name in self.options for name in _NEED_SUBPROCESSES
        )
        return self.alias == "inline" or (self.alias == "local" and is_plain)

    def reaches(self, path: str) -> bool:
        """Whether tasks can read and write this path where it is."""
        if not is_remote(path):
            return self.shares_disk
        if path.startswith("s3://"):
            return not self.shares_disk
        return not self.is_local and self.alias != "emr"

    def work_in(self, folder: str) -> None:
        """Keep intermediate files in this folder, which someone else removes, if tasks reach it."""
        if self._workspace is None and not self.shares_disk and self.reaches(folder):
            self._workspace = folder

    def new_local_folder(self) -> Path:
        folder = self.scratch / str(next(self._numbers))
        folder.mkdir()
        return folder

    def new_path(self) -> str:
        """An unused path that both the driver and the tasks reach."""
        if self._workspace is None:
            self._workspace = str(self.scratch) if self.shares_disk else self._own_workspace()
        return join(self._workspace, str(next(self._numbers)))

    def publish(self, source: Path) -> str:
        """Where tasks will find this local file or folder."""
        if self.shares_disk:
            return str(source)
        folder = self.new_path()
        self.storages(folder).make_folder(folder)
        self.storages(folder).upload(source, folder)
        return join(folder, source.name)

    def staged(self, files: list[InputFile], roots: list[str]) -> tuple[list[InputFile], list[str]]:
        """The input where tasks can read it, which for remote input on a cluster is where it is."""
        paths = [file.path for file in files]
        remoteness = set(map(is_remote, paths))
        if all(map(self.reaches, paths)) and len(remoteness) == 1:
            return files, roots
        if not self.shares_disk and True in remoteness:
            kind = "s3://" if self.alias == "emr" else "remote"
            raise UsageError(f"with -r {self.alias}, inputs must be all {kind} or all local")
        # Numbers keep the order, and spare Hadoop any awkward names.
        folder = self.new_local_folder()
        names: list[str] = []
        for file, copy in zip(files, self.fetch(paths), strict=True):
            names.append(f"{len(names):08}" + Path(file.path).suffix.lower() * file.is_compressed)
            (folder / names[-1]).symlink_to(copy.absolute())
        place = self.publish(folder)
        moved = zip(files, names, strict=True)
        return [file._replace(path=join(place, name)) for file, name in moved], [escaped(place)]

    def fetch(self, paths: Sequence[str]) -> list[Path]:
        """These files on this machine: themselves, or copies."""
        runs = itertools.groupby(paths, self.storages)
        return [
            copy
            for storage, run in runs
            for copy in storage.fetch(list(run), self.new_local_folder())
        ]

    @cached_property
    def package_zip(self) -> Path:
        path = self.scratch / launcher.PACKAGE_ZIP
        shipping.write_package_zip(path, self.user_modules)
        return path

    def _own_workspace(self) -> str:
        if self.alias == "emr":
            parent = self.options.get("cloud_tmp_dir")
            if not parent:
                raise UsageError("-r emr needs an s3:// output, or cloud_tmp_dir in mrjob.conf")
        else:
            parent = self.options.get("spark_tmp_dir") or self.options.get(
                "hadoop_tmp_dir", "tmp/mrjob"
            )
            if not is_remote(parent):
                parent = "hdfs://" + os.path.join("/user", getpass.getuser(), parent)
        parent = normalised(parent)
        return self.resources.enter_context(scratch.remote_folder(self.storages(parent), parent))
