"""Sorts lines as bytes in bounded memory, which neither of mrjob's own sorts does."""

import heapq
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO

_BYTES_AT_ONCE = 32 << 20
_RUNS_AT_ONCE = 128


def lines_of(paths: Iterable[Path]) -> Iterator[bytes]:
    for path in paths:
        with path.open("rb") as file:
            yield from file


def sorted_lines(lines: Iterable[bytes], scratch: Path) -> Iterator[bytes]:
    """Each line must end in a line feed."""
    with ExitStack() as files:

        def on_disk(ordered: Iterable[bytes]) -> IO[bytes]:
            run = files.enter_context(tempfile.TemporaryFile(dir=scratch))
            run.writelines(ordered)
            run.seek(0)
            return run

        runs, held, size = list[IO[bytes]](), [], 0
        for line in lines:
            held.append(line)
            size += len(line) + 64
            if size > _BYTES_AT_ONCE:
                runs.append(on_disk(sorted(held)))
                held, size = [], 0
            if len(runs) == _RUNS_AT_ONCE:
                merged = on_disk(heapq.merge(*runs))
                for run in runs:
                    run.close()
                runs = [merged]
        yield from heapq.merge(*runs, sorted(held))
