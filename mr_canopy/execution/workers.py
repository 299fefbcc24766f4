"""Runs each task in a fork of this process, so that nothing need be sent to it."""

import os
import selectors
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from mr_canopy.core.threads import in_threads
from mr_canopy.errors import CanopyError
from mr_canopy.execution import failures
from mr_canopy.formats.packing import pack, unpack
from mr_canopy.process import keep_freed_memory, release_freed_memory

_FAILED = 70


def outcomes(tasks: Sequence[Callable[[], Any]], cores: int, scratch: Path) -> Iterator[Any]:
    """What each task returns, in order. If some fail, this raises the error of the first."""
    if sys.platform != "linux":  # only Linux forks numpy safely
        yield from in_threads(lambda task: task(), tasks, cores)
        return
    release_freed_memory()
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        paths = [Path(folder, str(number)) for number in range(len(tasks))]
        failed = _run_all(tasks, paths, cores)
        if failed is not None:
            raise failures.restored(paths[failed].read_text())
        for path in paths:
            with path.open("rb") as file:
                yield unpack(file)
            path.unlink()


def _run_all(tasks: Sequence[Callable[[], Any]], paths: list[Path], cores: int) -> int | None:
    """Gives the number of the first task that failed."""
    lifeline = os.pipe()
    running: dict[int, tuple[int, int]] = {}  # each task's process, and a pipe that ends with it
    started, failed = 0, len(tasks)
    try:
        while started < failed or min(running, default=failed) < failed:
            while started < failed and len(running) < cores:
                running[started] = _fork(tasks[started], paths[started], lifeline)
                started += 1
            number = _next_to_end(running)
            status = _reaped(*running.pop(number))
            if status == _FAILED:
                failed = min(failed, number)
            elif status:
                raise CanopyError("a worker process was killed; is the machine out of memory?")
    finally:
        for process, pipe in running.values():
            _reaped(process, pipe, kill=True)
        for end in lifeline:
            os.close(end)
    return failed if failed < len(tasks) else None


def _fork(task: Callable[[], Any], path: Path, lifeline: tuple[int, int]) -> tuple[int, int]:
    watched, held = os.pipe()
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()  # or what waits there would be written twice
    if (process := os.fork()) == 0:
        _work(task, path, lifeline)
    os.close(held)
    return process, watched


def _work(task: Callable[[], Any], path: Path, lifeline: tuple[int, int]) -> NoReturn:
    status = 1
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the driver hears Ctrl-C too, and ends us
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.close(lifeline[1])
        threading.Thread(target=_end_with_driver, args=lifeline[:1], daemon=True).start()
        keep_freed_memory()
        with path.open("wb") as file:
            pack(task(), file)
        status = 0
    except Exception as error:
        path.write_text(failures.described(error))
        status = _FAILED
    finally:
        with suppress(Exception):
            sys.stdout.flush()
        os._exit(status)


def _end_with_driver(lifeline: int) -> None:
    os.read(lifeline, 1)
    os.kill(0 if os.getpgrp() == os.getpid() else os.getpid(), signal.SIGKILL)


def _next_to_end(running: dict[int, tuple[int, int]]) -> int:
    with selectors.DefaultSelector() as selector:
        for number, (_, pipe) in running.items():
            selector.register(pipe, selectors.EVENT_READ, number)
        return int(selector.select()[0][0].data)


def _reaped(process: int, pipe: int, kill: bool = False) -> int:
    """A task that starts processes of its own leads a group, so that they end along with it."""
    with suppress(ProcessLookupError):
        os.killpg(process, signal.SIGKILL)
    if kill:
        os.kill(process, signal.SIGKILL)
    os.close(pipe)
    return os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])
