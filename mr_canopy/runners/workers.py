"""This machine's cores: processes for tasks, and threads within one."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from mr_canopy.errors import CanopyError
from mr_canopy.process import keep_freed_memory

Item = TypeVar("Item")
Result = TypeVar("Result")


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """`map`, with a few items in progress at once."""
    if threads == 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


class Workers:
    """Processes that serve all the jobs of a command, once there is work enough to start them."""

    def __init__(self, count: int, have_children: bool = False) -> None:
        self.count, self._have_children = count, have_children
        self._pool: ProcessPoolExecutor | None = None

    def start(self) -> None:
        if self._pool is None and self.count > 1 and not multiprocessing.current_process().daemon:
            # Forked workers have every import at once, but only Linux forks numpy safely.
            context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
            self._pool = ProcessPoolExecutor(
                self.count, context, _prepare_worker, (self._have_children,)
            )
            self._pool.submit(int)

    def run(self, tasks: Sequence[Callable[[], Any]]) -> None:
        """Run them all. If some fail, raise the error of the first of those."""
        if self._pool is None:
            for task in tasks:
                task()
            return
        try:
            for future in [self._pool.submit(task) for task in tasks]:
                future.result()
        except BaseException as error:
            self.close()  # the other tasks must not write on while their folder is removed
            if isinstance(error, BrokenProcessPool):
                raise CanopyError(
                    "a worker process was killed; is the machine out of memory?"
                ) from None
            raise

    def close(self) -> None:
        if self._pool is not None:
            pool, self._pool = self._pool, None
            for process in list(pool._processes.values()):  # public only from Python 3.14
                if self._have_children and process.pid:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
                process.kill()
            pool.shutdown(cancel_futures=True)


def _prepare_worker(has_children: bool) -> None:
    if has_children:
        os.setpgrp()  # so that they can be ended along with it
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the driver hears Ctrl-C too, and ends us
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    keep_freed_memory()
    if sys.platform != "linux":
        threadpool_limits(1)
    threading.Thread(target=_end_with_driver, daemon=True).start()


def _end_with_driver() -> None:
    driver = multiprocessing.parent_process()
    assert driver is not None
    driver.join()
    os.kill(0 if os.getpgrp() == os.getpid() else os.getpid(), signal.SIGKILL)
