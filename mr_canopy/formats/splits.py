"""Input files, and how they are cut into the parts that mappers see."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, NamedTuple
from urllib.parse import unquote

from mr_canopy.errors import naming
from mr_canopy.formats.compression import CODECS, Decompressed

DEFAULT_SPLIT_SIZE = 128 << 20
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_SLACK = 1.1  # Hadoop lets a file's last split be this much larger, rather than add a tiny one


class InputFile(NamedTuple):
    path: str
    size: int
    label: str  # what the user calls it, which outlasts any copying
    name: str = ""  # its path within the folder that was given, as Mahout names a document

    @property
    def codec(self) -> str:
        """The suffix that says how it is compressed, if it is."""
        suffix = self.path[self.path.rfind(".") :].lower()
        return suffix if suffix in CODECS else ""

    @property
    def suffix(self) -> str:
        """Of the name that the user knows it by, less that of any codec."""
        return self.label.lower().removesuffix(self.codec).rpartition(".")[2]

    @property
    def partition(self) -> dict[str, str]:
        """The values that Hive and Spark keep in the names of its folders."""
        if "=" not in self.name:
            return {}
        pairs = (
            map(unquote, folder.split("=", 1))
            for folder in self.name.split("/")[:-1]
            if "=" in folder[1:]
        )
        return {key: "" if value == _NULL_PARTITION else value for key, value in pairs}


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
    while not file.codec and (file.size - start) / size > _SLACK:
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
    with naming(file.label):
        yield io.BufferedReader(Decompressed(raw, file.codec), 1 << 16) if file.codec else raw
