"""A progress line, drawn only on a terminal."""

import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mr_canopy.runners.plan import BYTES_READ, COUNTER_GROUP

_WIDTH = 24
_READ = re.compile(f"^reporter:counter:{COUNTER_GROUP},{BYTES_READ},(\\d+)$".encode(), re.M)


@contextmanager
def showing(title: str, share_done: Callable[[], float]) -> Iterator[None]:
    finished = threading.Event()

    def draw() -> None:
        while True:
            share = min(share_done(), 1)
            bar = "#" * round(share * _WIDTH)
            print(f"\r{title} [{bar:<{_WIDTH}}] {share:4.0%}", end="", file=sys.stderr, flush=True)
            if finished.wait(0.2):
                print("\r\x1b[K", end="", file=sys.stderr, flush=True)
                return

    painter = threading.Thread(target=draw, daemon=True)
    painter.start()
    try:
        yield
    finally:
        finished.set()
        painter.join()


def bytes_read(logs: Iterable[Path]) -> int:
    """The sum of the counter that local tasks keep in these logs."""
    return sum(int(amount) for log in logs for amount in _READ.findall(log.read_bytes()))
