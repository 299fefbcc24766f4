"""Term counts that DictionaryJob leaves on this machine's disk, so that text is analysed once."""

import pickle
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np

from mr_canopy.core.points import Sparse, kept_entries
from mr_canopy.formats.block import Block
from mr_canopy.formats.layout import Layout
from mr_canopy.formats.splits import Split
from mr_canopy.runners.plan import Dataset

Names = Sequence[str | None] | None


class CountKeeper:
    """One task's counts, whose columns are its own numbers for terms."""

    def __init__(self, folder: Path, task: int) -> None:
        self._path = folder / f"{task:06}.counts"

    def add(self, names: Names, counts: Sparse) -> None:
        with self._path.open("ab") as file:
            pickle.dump((names, counts), file, protocol=5)

    def finish(self, terms: list[str]) -> None:
        self._path.with_suffix(".terms").write_bytes(pickle.dumps(terms))


def kept_dataset(folder: Path, texts: Dataset, dictionary: Sequence[str]) -> Dataset:
    """The documents of `texts`, as points that count the terms of the dictionary."""
    paths = sorted(folder.glob("*.counts"))
    return Dataset.of_scratch_files(paths, KeptCounts(texts.layout, dictionary))


class KeptCounts(Layout):
    splittable, sparse = False, True

    def __init__(self, texts: Layout, dictionary: Sequence[str]) -> None:
        super().__init__(texts.options)
        self.dimensions, self._dictionary = len(dictionary), dictionary

    def chunks(self, file: IO[bytes], split: Split) -> Iterator[Block]:
        index_of = {term: index for index, term in enumerate(self._dictionary)}
        terms = pickle.loads(Path(split.file.path).with_suffix(".terms").read_bytes())
        indices = np.array([index_of.get(term, -1) for term in terms], dtype=np.int32)
        while file.tell() < split.size:
            names, counts = pickle.load(file)
            columns = indices.take(counts.indices)
            yield Block(
                kept_entries(counts, columns >= 0, counts.data, columns, self.dimensions), names
            )

    def decode(self, chunk: Block) -> Block:
        chunk.points.sort_indices()
        return chunk
