"""Runs each task in a fork of this process, so that nothing need be sent to it."""

import os
import selectors
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from mr_canopy.core.threads import in_threads
from mr_canopy.errors import CanopyError, DataError
from mr_canopy.execution import failures
from mr_canopy.formats.packing import pack, unpack, unpack_all
from mr_canopy.process import STOP_SIGNALS, keep_freed_memory, release_freed_memory

Item = TypeVar("Item")


def outcomes(tasks: Sequence[Callable[[], Any]], cores: int, scratch: Path) -> Iterator[Any]:
    """What each task returns, in order. If some fail, this raises the error of the first."""
    if sys.platform != "linux":  # only Linux forks numpy safely
        yield from in_threads(lambda task: task(), tasks, cores)
        return
    release_freed_memory()
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        paths = [Path(folder, str(number)) for number in range(len(tasks))]
        _run_all(tasks, paths, cores)
        for path in paths:
            with path.open("rb") as file:
                yield unpack(file)
            path.unlink()


def streamed(items: Iterator[Item]) -> Iterator[Item]:
    """The same items, made in a fork while the caller works on the earlier ones."""
    lifeline, (source, sink) = os.pipe(), os.pipe()

    def send() -> None:
        with open(sink, "wb") as file:
            for item in items:
                pack(item, file)

    with _signals_held():
        process, pipe = _fork(send, Path(os.devnull), lifeline)
    os.close(sink)
    error, damage = None, None
    try:
        try:
            with open(source, "rb") as file:
                yield from unpack_all(file)
        except DataError as cut_short:  # how the fork ended says more
            damage = cut_short
        error = _error_in(pipe)
    finally:
        status = _reaped(process, pipe, kill=error is None)
        for end in lifeline:
            os.close(end)
    if status:
        raise failures.restored(error) if error else CanopyError(_cause_of_death(status))
    if damage:
        raise damage


def _run_all(tasks: Sequence[Callable[[], Any]], paths: list[Path], cores: int) -> None:
    """A task leaves its outcome at its path. An error comes by a pipe, as the disk may be full."""
    lifeline = os.pipe()
    running: dict[int, tuple[int, int]] = {}  # each task's process, and a pipe that ends with it
    started, failed, errors = 0, len(tasks), {}
    try:
        while started < failed or min(running, default=failed) < failed:
            while started < failed and len(running) < cores:
                with _signals_held():
                    running[started] = _fork(tasks[started], paths[started], lifeline)
                started += 1
            number = _next_to_end(running)
            errors[number] = _error_in(running[number][1])
            if status := _reaped(*running.pop(number)):
                if status < 0 or not errors[number]:
                    raise CanopyError(_cause_of_death(status))
                failed = min(failed, number)
    finally:
        for process, pipe in running.values():
            _reaped(process, pipe, kill=True)
        for end in lifeline:
            os.close(end)
    if failed < len(tasks):
        raise failures.restored(errors[failed])


def _error_in(pipe: int) -> str:
    """Waits for a fork to end. Gives what it told of its error, if anything."""
    with open(pipe, "rb", closefd=False) as told:
        return told.read().decode()


def _cause_of_death(status: int) -> str:
    if status > 0:
        return "a worker process ended before its task did; does your own code call exit?"
    if status == -signal.SIGKILL:
        return "a worker process was killed; is the machine out of memory?"
    return f"a worker process was killed by signal {-status} ({signal.strsignal(-status)})"


@contextmanager
def _signals_held() -> Iterator[None]:
    """Or a new worker could take an interrupt for the driver's, and run the driver's own code."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _fork(task: Callable[[], Any], path: Path, lifeline: tuple[int, int]) -> tuple[int, int]:
    watched, held = os.pipe()
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()  # or what waits there would be written twice
    if (process := os.fork()) == 0:
        _work(task, path, held, lifeline)
    os.close(held)
    return process, watched


def _work(task: Callable[[], Any], path: Path, pipe: int, lifeline: tuple[int, int]) -> NoReturn:
    status = 1
    try:
        for number in (signal.SIGINT, signal.SIGHUP):  # the driver hears these too, and ends us
            signal.signal(number, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        os.close(lifeline[1])
        threading.Thread(target=_end_with_driver, args=lifeline[:1], daemon=True).start()
        keep_freed_memory()
        with path.open("wb") as file:
            pack(task(), file)
        status = 0
    except Exception as error:
        with open(pipe, "wb", closefd=False) as told:
            told.write(failures.described(error).encode())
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
