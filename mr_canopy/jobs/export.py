"""ExportJob: points, or clustered points, as Mahout's SequenceFiles.

Streaming carries only text, so each task puts its own file in place.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from mr_canopy.errors import DataError
from mr_canopy.formats.block import Block, RecordError
from mr_canopy.formats.mahout import seqfile, writables
from mr_canopy.formats.results.clustered_points import CLUSTER, DISTANCE
from mr_canopy.jobs.base import Job
from mr_canopy.jobs.reading import SplitReader, map_blocks
from mr_canopy.storage import Storages


class ExportJob(Job[str, None]):
    """Its setting is the folder to write to, which must exist."""

    title = "Writing SequenceFiles"
    needs_task_numbers = True

    def map_splits(self, splits: Iterator[SplitReader]) -> None:
        is_clustered = self.layout.options.clustered
        classes = (
            (seqfile.INT, writables.CLUSTERED_POINT)
            if is_clustered
            else (seqfile.TEXT, writables.VECTOR)
        )
        with tempfile.TemporaryDirectory(prefix="mr_canopy-") as scratch:
            part = Path(scratch, f"part-m-{self.task_number:05}")
            with part.open("wb") as file:
                writer = seqfile.Writer(file, *classes)
                try:
                    for block in map_blocks(splits, lambda block: block):
                        writer.write(_clustered_points(block) if is_clustered else _vectors(block))
                except RecordError as error:
                    raise DataError(str(error)) from None
            Storages()(self.settings).upload(part, self.settings)

    def merge(self, summaries: Iterator[None]) -> None:
        return None


def _vectors(block: Block) -> Iterator[tuple[bytes, bytes]]:
    keys = (seqfile.text_bytes(name or "") for name in block.names or [None] * len(block))
    return zip(keys, writables.vector_bytes(block.points, block.names), strict=True)


def _clustered_points(block: Block) -> Iterator[tuple[bytes, bytes]]:
    keys = (int(cluster).to_bytes(4, signed=True) for cluster in block.labels[CLUSTER])
    vectors = writables.vector_bytes(block.points, block.names)
    return zip(
        keys, map(writables.clustered_point_bytes, vectors, block.labels[DISTANCE]), strict=True
    )
