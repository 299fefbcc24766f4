"""Points, or clustered points, as Mahout's SequenceFiles."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from mr_canopy.errors import DataError
from mr_canopy.formats.block import Block, RecordError
from mr_canopy.formats.mahout import seqfile, writables
from mr_canopy.formats.results.clustered_points import CLUSTER, DISTANCE
from mr_canopy.inputs.dataset import Cut
from mr_canopy.passes.task import Pass, Task


@dataclass(frozen=True)
class WriteSequenceFiles(Pass[list[str]]):
    """A file for each split, so that the vectors cluster as the input does. Gives their names."""

    title, cut, writes_files = "Writing SequenceFiles", Cut.HADOOP, True

    def summarise(self, task: Task) -> list[str]:
        names, classes, encode = [], (seqfile.TEXT, writables.VECTOR), _vectors
        if task.input.layout.options.clustered:
            classes, encode = (seqfile.INT, writables.CLUSTERED_POINT), _clustered
        for split in task.input.splits():
            names.append(f"part-m-{int(split.place):05}")
            with task.new_file(names[-1]) as file:
                writer = seqfile.Writer(file, *classes)
                try:
                    for block in task.input.blocks_in(split):
                        writer.write(encode(block))
                except RecordError as error:
                    raise DataError(f"{split.file.label}: {error}") from None
        return names

    def merge(self, summaries: Iterator[list[str]]) -> list[str]:
        return list(chain.from_iterable(summaries))


def _vectors(block: Block) -> Iterator[tuple[bytes, bytes]]:
    keys = (seqfile.text_bytes(name or "") for name in block.names or [None] * len(block))
    return zip(keys, writables.vector_bytes(block.points, block.names), strict=True)


def _clustered(block: Block) -> Iterator[tuple[bytes, bytes]]:
    keys = (int(cluster).to_bytes(4, signed=True) for cluster in block.labels[CLUSTER])
    vectors = writables.vector_bytes(block.points, block.names)
    return zip(
        keys, map(writables.clustered_point_bytes, vectors, block.labels[DISTANCE]), strict=True
    )
