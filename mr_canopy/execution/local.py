"""Runs a pass on this machine's cores. Nothing is copied: each task reads its own splits."""

import heapq
import mmap
import shutil
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from mr_canopy.execution import progress, workers
from mr_canopy.execution.executor import Executor
from mr_canopy.execution.point_reader import PointReader
from mr_canopy.execution.site import Site
from mr_canopy.execution.sorting import lines_of, sorted_lines
from mr_canopy.inputs import cache
from mr_canopy.inputs.dataset import Dataset
from mr_canopy.inputs.reading import Reader
from mr_canopy.inputs.tally import BYTES_READ
from mr_canopy.passes.task import Exchange, Pass, Report, Summary, Task, merged
from mr_canopy.results.output import Destination
from mr_canopy.storage.watch import Watch

# Only large files are read in several splits, and a folder that is replaced shows in any file.
_MOST_WATCHED = 100
_WORTH_A_PROCESS = 1 << 20


class Local(Executor):
    def __init__(self, site: Site, cores: int) -> None:
        super().__init__(site)
        self._cores = cores

    def run(
        self,
        work: Pass[Summary],
        dataset: Dataset,
        records: Destination | None = None,
        caches: bool = False,
    ) -> Report[Summary]:
        site, size, tasks = self.site, dataset.size, dataset.tasks_for_cores(work.cut, self._cores)
        shares = [sum(split.size for split in splits) / size for splits in tasks]
        threads = max(int(self._cores * max(shares) + 0.5), 1)  # a large task gets most cores
        scratch, shuffle, exchange = (site.new_folder() for _ in range(3))
        parts = records.here if records and not work.writes_files else scratch
        parts.mkdir(exist_ok=True)
        kept = site.new_folder() if caches and cache.is_worth_caching(dataset, scratch) else None
        bytes_read = np.frombuffer(mmap.mmap(-1, 8 * len(tasks)), np.int64)  # workers share it

        def mapper(number: int) -> Report[Summary]:
            def note(counter: str, amount: int) -> None:
                bytes_read[number] += amount if counter == BYTES_READ else 0

            kind = PointReader if work.reads_only_points else Reader
            reader = kind(dataset.layout, tasks[number], threads=threads, on_count=note)
            with _part(shuffle if work.reducers else parts, number).open("wb") as out:
                keep = cache.keeper(kept, number) if kept else None
                folder = str(records.here) if records else ""
                task = Task(reader, out, bool(records), shares[number], keep, folder)
                task.is_joined, task.exchange = len(tasks) > 1, Exchange(exchange)
                return Report(reader.tally, work.summarise(task))

        def reducer(number: int) -> Report[Summary]:
            lines = lines_of(sorted(shuffle.iterdir()))
            if work.reducers > 1:
                lines = (line for line in lines if _hash_of_key(line) % work.reducers == number)
            with _part(parts, number).open("wb") as out:
                task = Task(Reader(dataset.layout, []), out, bool(records))
                task.exchange = Exchange(exchange, number)
                return Report(task.input.tally, work.reduce(task, sorted_lines(lines, scratch)))

        def reduced() -> Iterator[Report[Summary]]:
            yield from self._each(reducer, work.reducers, is_large=False)

        largest = heapq.nlargest(_MOST_WATCHED, dataset.files, lambda file: file.size)
        with (
            progress.showing(work.title, lambda: bytes_read.sum() / size),
            Watch(file.path for file in largest),
        ):
            is_large = size > _WORTH_A_PROCESS
            mapped = (
                self._each(mapper, len(tasks), is_large) if is_large or tasks[1:] else [mapper(0)]
            )
            report = merged(work, chain(mapped, reduced()))
        if records and work.is_one_file:
            work.join(records.here)
        for folder in (scratch, shuffle, exchange):
            shutil.rmtree(folder)
        return report._replace(cache=cache.cached(kept, dataset.layout) if kept else None)

    def _each(self, task: Callable[[int], Any], count: int, is_large: bool) -> Iterator[Any]:
        if self._cores == 1 or not (count > 1 or is_large):
            return map(task, range(count))
        tasks = [partial(task, number) for number in range(count)]
        return workers.outcomes(tasks, self._cores, self.site.scratch)


def _part(folder: Path, number: int) -> Path:
    return folder / f"part-{number:05}"


def _hash_of_key(line: bytes) -> int:
    return zlib.crc32(line[: line.index(b"\t")])
