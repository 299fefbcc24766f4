"""A progress line, drawn only on a terminal."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_WIDTH = 24


@contextmanager
def showing(title: str, share_done: Callable[[], float]) -> Iterator[None]:
    if not (sys.stderr and sys.stderr.isatty()):
        yield
        return
    finished, terminal = threading.Event(), sys.stderr.fileno()

    def draw() -> None:
        """It bypasses `sys.stderr`, whose lock a worker could otherwise inherit as held."""
        while True:
            share = min(share_done(), 1)
            bar = "#" * round(share * _WIDTH)
            os.write(terminal, f"\x1b[K{title} [{bar:<{_WIDTH}}] {share:4.0%}\r".encode())
            if finished.wait(0.2):
                os.write(terminal, b"\r\x1b[K")
                return

    painter = threading.Thread(target=draw, daemon=True)
    painter.start()
    try:
        yield
    finally:
        finished.set()
        painter.join()
