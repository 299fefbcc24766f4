"""Input files, and how they are cut into the parts that mappers see."""

import gzip
import io
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, NamedTuple, cast

from mr_canopy.errors import DataError
from mr_canopy.formats.bzip2 import Bzip2Streams

DEFAULT_SPLIT_SIZE = 128 << 20
_SLACK = 1.1  # Hadoop lets a file's last split be this much larger, rather than add a tiny one


class InputFile(NamedTuple):
    path: str
    size: int
    label: str  # what the user calls it, which outlasts any copying
    name: str = ""  # its path within the folder that was given, as Mahout names a document

    @property
    def is_compressed(self) -> bool:
        return self.path.lower().endswith((".gz", ".bz2"))


class Split(NamedTuple):
    """The records that start in a range of a file's bytes."""

    file: InputFile
    start: int = 0
    stop: int | None = None  # None for the end of the file
    place: str = ""  # text that sorts as the splits stand in the input

    @property
    def size(self) -> int:
        return (self.file.size if self.stop is None else self.stop) - self.start


def cut(file: InputFile, size: float) -> Iterator[Split]:
    """The splits that Hadoop's FileInputFormat makes."""
    start = 0
    while not file.is_compressed and (file.size - start) / size > _SLACK:
        yield Split(file, start, start + int(size))
        start += int(size)
    yield Split(file, start)


def grouped(splits: Sequence[Split], size: float) -> list[list[Split]]:
    """Runs of consecutive splits of about `size` bytes, so that small files share a task."""
    groups: list[list[Split]] = []
    held = size
    for split in splits:
        if held + split.size / 2 >= size:
            groups.append([])
            held = 0
        groups[-1].append(split)
        held += split.size
    return groups


@contextmanager
def decompressed(raw: IO[bytes], file: InputFile) -> Iterator[IO[bytes]]:
    """The file's content. As in Hadoop, its name says whether it is compressed."""
    if not file.is_compressed:
        yield raw
        return
    kind = "gzip" if file.path.lower().endswith(".gz") else "bzip2"
    try:
        with gzip.open(raw) if kind == "gzip" else io.BufferedReader(Bzip2Streams(raw)) as content:
            yield cast(IO[bytes], content)
    except EOFError:
        raise DataError(f"{file.label}: the {kind} data is truncated") from None
    except (zlib.error, OSError) as error:
        if getattr(error, "errno", None):  # a fault of the disk, not of the data
            raise
        raise DataError(f"{file.label}: the {kind} data is corrupt ({error})") from None
