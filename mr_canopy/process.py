"""A process that is wholly ours, the command line's or a task's: its settings and its ending.

Imports only the standard library, since it must run before numpy loads.
"""

import errno
import gc
import io
import os
import re
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from mr_canopy.errors import CanopyError, UsageError

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
# The algorithms name a setting as Python callers know it.
_FLAGS = {
    "cluster_filter": "--clusterFilter",
    "columns": "--columns",
    "exponent": "--exponent",
    "inverse_covariance": "--inverse-covariance",
    "log_normalize": "--logNormalize",
    "max_canopies": "--max-canopies",
    "max_df_percent": "--maxDFPercent",
    "max_df_sigma": "--maxDFSigma",
    "norm": "--norm",
    "outlier_threshold": "--outlierThreshold",
    "pairs": "--pairs",
    "within": "--within",
    "weights": "--weights",
}
_OUT_OF_MEMORY = (
    "out of memory; use fewer cores (-- --num-cores 1), or ask for less: "
    "a larger T2 makes fewer canopies, and a smaller --within finds fewer pairs"
)
_signals_heard: list[int] = []


def status_of_program(name: str, work: Callable[[], object]) -> int:
    """As `status_of`, for work that has the process to itself."""

    def prepared() -> None:
        for number in STOP_SIGNALS:
            if signal.getsignal(number) is not signal.SIG_IGN:
                signal.signal(number, _interrupt)
        sys.unraisablehook = _resend_interrupt
        _open_closed_streams()
        if isinstance(sys.stdout, io.TextIOWrapper):  # a file's name need not be valid text
            sys.stdout.reconfigure(errors="backslashreplace")
        tune()
        work()

    return status_of(name, prepared)


def status_of(name: str, work: Callable[[], object]) -> int:
    """Do the work, and give an exit status. What a user can mend gets a line, not a traceback."""
    try:
        work()
        sys.stdout.flush()
    except BaseException as error:
        # An import of compiled code turns an interrupt into some other error.
        cause = KeyboardInterrupt() if _signals_heard else error
        if isinstance(cause, BrokenPipeError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        if (ending := _ending(cause)) is None:
            raise
        with suppress(OSError):
            sys.stdout.flush()
        with suppress(OSError):
            print(f"{name}: error: {ending[0]}", file=sys.stderr, flush=True)
        return ending[1]
    return 0


def system_fault(error: OSError) -> str:
    cause = error.strerror or str(error)
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        cause += "; make room for the output, or set TMPDIR to a larger disk for temporary files"
    return f"{error.filename}: {cause}" if error.filename else cause


def tune() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # tasks and their threads fill the cores
    if hack := sys.modules.get("_distutils_hack"):
        hack.remove_shim()  # or mrjob's import of distutils loads all of setuptools
    gc.set_threshold(100_000)  # blocks make many short-lived objects, and no cycles
    keep_freed_memory()


def keep_freed_memory() -> None:
    """Each block needs the same few megabytes again. glibc would hand them back to the system
    every time, and faulting them in anew would take a quarter of the run."""
    if libc := _glibc():
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 256 << 20)
        libc.mallopt(_M_ARENA_MAX, 1)


def release_freed_memory() -> None:
    """Or a fork would count all that its parent once used as its own."""
    if libc := _glibc():
        libc.malloc_trim(0)


def _glibc() -> Any:
    import ctypes
    import platform

    is_glibc = sys.platform == "linux" and platform.libc_ver()[0] == "glibc"
    return ctypes.CDLL(None) if is_glibc else None


def _ending(error: BaseException) -> tuple[str, int] | None:
    if isinstance(error, CanopyError):
        return _with_flags(str(error)), 2 if isinstance(error, UsageError) else 1
    if isinstance(error, OSError):
        return system_fault(error), 1
    if isinstance(error, MemoryError):
        return _OUT_OF_MEMORY, 1
    return ("interrupted", 130) if isinstance(error, KeyboardInterrupt) else None


def _with_flags(message: str) -> str:
    return re.sub(r"`(\w+)`", lambda setting: _FLAGS.get(setting[1], setting[0]), message)


def _interrupt(number: int, _: object) -> NoReturn:
    _signals_heard.append(number)
    raise KeyboardInterrupt


def _resend_interrupt(unraisable: "sys.UnraisableHookArgs") -> None:
    """Python drops an exception that strikes in a finaliser, of which imports run many."""
    if unraisable.exc_type is not KeyboardInterrupt:
        return sys.__unraisablehook__(unraisable)
    signal.signal(signal.SIGALRM, _interrupt)
    signal.setitimer(signal.ITIMER_REAL, 0.001)


def _open_closed_streams() -> None:
    """Or the next file to be opened would take a closed stream's place."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
