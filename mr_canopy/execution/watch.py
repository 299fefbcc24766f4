"""Notices if input on this machine is replaced while tasks read it.

Later passes are checked against the first by their rows. But the first could read some splits from
an old file and the rest from a new one, and would not know.
"""

import heapq
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from mr_canopy.formats.splits import InputFile
from mr_canopy.inputs.tally import input_changed

# Only large files are read in several splits, and a folder that is replaced shows in any file.
_MOST_FILES = 100


@contextmanager
def unchanged(files: Sequence[InputFile]) -> Iterator[None]:
    """A change is also the true cause of any error, such as a torn line or a missing file."""
    before = {file: _stamp(file) for file in heapq.nlargest(_MOST_FILES, files, lambda f: f.size)}

    def check() -> None:
        for file, stamp in before.items():
            if stamp is None or stamp != _stamp(file):
                raise input_changed(f"{file.label} was rewritten or removed") from None

    try:
        yield
    except Exception:
        check()
        raise
    check()


def _stamp(file: InputFile) -> tuple[int, int, int] | None:
    try:
        status = os.stat(file.path)
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
