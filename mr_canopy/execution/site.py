"""What the user said about where to run, and the scratch space that one command holds."""

import os
import tempfile
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

from threadpoolctl import threadpool_limits

from mr_canopy.core.threads import core_count
from mr_canopy.errors import UsageError
from mr_canopy.execution import mrjob_hooks, scratch
from mr_canopy.formats.splits import DEFAULT_SPLIT_SIZE, InputFile
from mr_canopy.results.store import Store
from mr_canopy.storage import Storages, is_remote


class Site:
    """`launch` is any job that has parsed the user's mrjob options. They may name the `runner`."""

    def __init__(
        self,
        runner: str,
        launch: mrjob_hooks.Job,
        split_size: int | None = None,
        env_archive: str | None = None,
    ) -> None:
        if split_size is not None and split_size < 1:
            raise UsageError(f"--split-size must be at least 1 byte, not {split_size}")
        if env_archive and not is_remote(env_archive) and not os.path.isfile(env_archive):
            raise UsageError(
                f"there is no archive {env_archive}; `python -m mr_canopy.pack_env` builds one"
            )
        self.launch = launch
        self.is_named = launch.options.runner is not None
        self.runner: str = self.launch.options.runner or runner
        self.options = mrjob_hooks.configured_options(self.launch, self.runner)
        self.split_size, self.env_archive = split_size or DEFAULT_SPLIT_SIZE, env_archive
        self.storages = Storages(self.options)
        self.cores: int = self.options.get("num_cores") or core_count()
        if self.cores < 1:
            raise UsageError(f"--num-cores must be at least 1, not {self.cores}")
        self.user_code: list[str] = []  # as `module:name`, which tasks may load
        self.resources = ExitStack()
        self._ahead: tuple[list[InputFile], Future[list[Path]]] | None = None

    def __enter__(self) -> Self:
        folder = scratch.LocalFolder(self.options.get("local_tmp_dir"))
        self.scratch = self.resources.enter_context(closing(folder)).path
        self.store = Store(self.storages, self.scratch)
        # Tasks and their threads already keep every core busy.
        self.resources.enter_context(threadpool_limits(1))
        return self

    def __exit__(self, *error: object) -> None:
        self.resources.close()

    def read_ahead(self, files: Sequence[InputFile]) -> None:
        """Begin to copy remote files that will be wanted here, while other calls go on."""
        pool = ThreadPoolExecutor(1)
        self._ahead = list(files), pool.submit(self.storages.fetch, files, self.scratch)
        self.resources.callback(pool.shutdown)

    def fetch(self, files: Sequence[InputFile]) -> list[Path]:
        known: dict[InputFile, Path] = {}
        if self._ahead:
            known = dict(zip(self._ahead[0], self._ahead[1].result(), strict=True))
        wanted = [file for file in files if file not in known]
        known |= zip(wanted, self.storages.fetch(wanted, self.scratch), strict=True)
        return [known[file] for file in files]

    def has_here(self, file: InputFile) -> bool:
        return self._ahead is not None and file in self._ahead[0]

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))
