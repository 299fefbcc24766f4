"""Work on a few blocks at once, with the results in order."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class Pipeline(Generic[Item, Result]):
    """Takes items one by one, and gives each result once `threads` later items are under way."""

    def __init__(self, work: Callable[[Item], Result], threads: int) -> None:
        self._work, self._threads = work, threads
        self._pool: ThreadPoolExecutor | None = None
        self._running: deque[Future[Result]] = deque()

    def push(self, item: Item) -> list[Result]:
        if self._threads == 1:
            return [self._work(item)]
        self._pool = self._pool or ThreadPoolExecutor(self._threads)
        self._running.append(self._pool.submit(self._work, item))
        return [self._running.popleft().result()] if len(self._running) > self._threads else []

    def drain(self) -> Iterator[Result]:
        while self._running:
            yield self._running.popleft().result()
        if self._pool:
            self._pool.shutdown()
        self._pool = None


def in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """`map`, with a few items in progress at once."""
    pipeline = Pipeline(work, threads)
    for item in items:
        yield from pipeline.push(item)
    yield from pipeline.drain()
