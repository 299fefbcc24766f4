"""Settings for a process that is wholly ours: the command line's, or a task's on a cluster.

Imports only the standard library, since it must run before numpy loads.
"""

import ctypes
import gc
import os
import platform
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def tune() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # tasks and their threads fill the cores
    if hack := sys.modules.get("_distutils_hack"):
        hack.remove_shim()  # or mrjob's import of distutils loads all of setuptools
    gc.set_threshold(100_000)  # blocks make many short-lived objects, and no cycles
    keep_freed_memory()


def keep_freed_memory() -> None:
    """Each block needs the same few megabytes again. glibc would hand them back to the system
    every time, and faulting them in anew would take a quarter of the run."""
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 256 << 20)
        libc.mallopt(_M_ARENA_MAX, 1)
