"""ExportJob: points, or clustered points, as Mahout's SequenceFiles.

Streaming carries only text, so each task puts its own file in place.
"""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from mr_canopy.errors import DataError
from mr_canopy.formats.block import Block, RecordError
from mr_canopy.formats.mahout import seqfile, writables
from mr_canopy.formats.results.clustered_points import CLUSTER, DISTANCE
from mr_canopy.jobs.base import Job
from mr_canopy.jobs.reading import SplitReader
from mr_canopy.runners.plan import Cut
from mr_canopy.storage import Storages, is_remote


class ExportJob(Job[str, None]):
    """Its setting is the folder to write to, which must exist."""

    title = "Writing SequenceFiles"
    cut = Cut.HADOOP  # a file for each split, so that the vectors cluster as the input does
    needs_task_numbers = True

    def map_splits(self, splits: Iterator[SplitReader]) -> None:
        assert self.plan is not None
        first = sum(map(len, self.plan.tasks[: self.task_number]))
        near = os.getcwd() if is_remote(self.settings) else self.settings
        with tempfile.TemporaryDirectory(prefix="_", dir=near) as scratch:
            for number, reader in enumerate(splits, start=first):
                part = Path(scratch, f"part-m-{number:05}")
                with part.open("wb") as file:
                    self._write(file, reader)
                Storages()(self.settings).upload(part, self.settings)

    def _write(self, file: IO[bytes], reader: SplitReader) -> None:
        if self.layout.options.clustered:
            writer, encode = (
                seqfile.Writer(file, seqfile.INT, writables.CLUSTERED_POINT),
                _clustered,
            )
        else:
            writer, encode = seqfile.Writer(file, seqfile.TEXT, writables.VECTOR), _vectors
        try:
            for block in reader.map(lambda block: block):
                writer.write(encode(block))
        except RecordError as error:
            raise DataError(f"{reader.split.file.label}: {error}") from None

    def merge(self, summaries: Iterator[None]) -> None:
        return None


def _vectors(block: Block) -> Iterator[tuple[bytes, bytes]]:
    keys = (seqfile.text_bytes(name or "") for name in block.names or [None] * len(block))
    return zip(keys, writables.vector_bytes(block.points, block.names), strict=True)


def _clustered(block: Block) -> Iterator[tuple[bytes, bytes]]:
    keys = (int(cluster).to_bytes(4, signed=True) for cluster in block.labels[CLUSTER])
    vectors = writables.vector_bytes(block.points, block.names)
    return zip(
        keys, map(writables.clustered_point_bytes, vectors, block.labels[DISTANCE]), strict=True
    )
