"""The two passes of `vectorize`: one builds the dictionary, the other weighs each document."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, repeat

import numpy as np
import orjson

from mr_canopy.core.points import Ints, Sparse, entry_rows, kept_entries, to_sparse
from mr_canopy.core.tokens import TermCounter
from mr_canopy.core.vocabulary import TermRules, Vocabulary
from mr_canopy.formats.block import Block
from mr_canopy.formats.document_vectors import document_records
from mr_canopy.formats.documents import TEXT, texts_of
from mr_canopy.inputs.reading import Reader
from mr_canopy.passes.carried import Survey, cells_of_points
from mr_canopy.passes.task import Pass, Task

EMPTY_DOCUMENTS = "documents with no terms"
STOPPED, TOO_LONG, RARE = "stop words", "words too long", "rare terms"
_BUCKETS = 64  # the reducer holds the rare terms of only one at a time
_CHARACTERS_AT_ONCE = 1 << 20
_CHARACTERS_OF_CELL = 8  # an allowance, so that a batch of empty texts still comes to an end


@dataclass
class Dictionary:
    """What the first pass finds.

    As in Mahout, a document counts only if it has a term that occurs often enough. A task cannot
    tell that of a document whose terms are all rare within the task, so it passes on those terms.
    """

    columns: Survey
    frequencies: dict[str, int] = field(default_factory=dict)  # how many documents have each term
    documents: int = 0  # how many have any of the terms
    undecided: list[list[str]] = field(default_factory=list)  # the terms of each such document


@dataclass(frozen=True)
class CountTerms(Pass[Dictionary]):
    rules: TermRules
    id_field: str | None
    keep_columns: Sequence[str] | None

    title, reducers, reads_cells = "Counting terms", 1, True

    def summarise(self, task: Task) -> Dictionary:
        counter = TermCounter(self.rules.stop_words, None, self.rules.char_ngrams)
        support, columns = self.rules.min_support, self._new_survey()
        totals = frequencies = np.zeros(0, dtype=np.int64)
        documents, doubtful = 0, []
        for block in _in_batches(task.input):
            counts, cells = counter.count(block.labels[TEXT]), columns.sift(block.cells)
            if task.keep:
                task.keep(Block(counts, block.names, terms=counter.terms, cells=cells))
            totals = _increased(totals, counts, counts.data)
            frequencies = _increased(frequencies, counts, None)
            is_sure = _has_any(counts, totals >= support)
            documents += int(is_sure.sum())
            rest = counts[np.flatnonzero(~is_sure & (np.diff(counts.indptr) > 0))]
            doubtful += np.split(rest.indices, rest.indptr[1:-1]) if rest.shape[0] else []
        task.input.count(STOPPED, counter.stopped)
        task.input.count(TOO_LONG, counter.too_long)
        met = np.array(counter.terms, dtype=object)
        task.out.writelines(_bucket_records(met, totals, frequencies))
        undecided = [
            met[numbers].tolist() for numbers in doubtful if totals[numbers].max() < support
        ]
        return Dictionary(columns, {}, documents + len(doubtful) - len(undecided), undecided)

    def reduce(self, task: Task, lines: Iterator[bytes]) -> Dictionary:
        kept: dict[str, int] = {}
        for _, bucket in groupby(lines, key=lambda line: line[: line.index(b"\t")]):
            totals: dict[str, int] = {}
            frequencies: dict[str, int] = {}
            for line in bucket:
                for term, total, frequency in zip(*orjson.loads(line.split(b"\t")[2]), strict=True):
                    totals[term] = totals.get(term, 0) + total
                    frequencies[term] = frequencies.get(term, 0) + frequency
            common = [term for term, total in totals.items() if total >= self.rules.min_support]
            kept |= zip(common, map(frequencies.__getitem__, common), strict=True)
            task.input.count(RARE, len(totals) - len(common))
        return Dictionary(self._new_survey(), kept)

    def merge(self, summaries: Iterator[Dictionary]) -> Dictionary:
        whole, undecided = Dictionary(self._new_survey()), []
        for summary in summaries:
            whole.columns.absorb(summary.columns)
            whole.frequencies |= summary.frequencies
            whole.documents += summary.documents
            undecided += summary.undecided
        whole.documents += sum(not whole.frequencies.keys().isdisjoint(some) for some in undecided)
        return whole

    def _new_survey(self) -> Survey:
        return Survey(self.id_field, self.keep_columns)


@dataclass(frozen=True)
class WeighTerms(Pass[None]):
    vocabulary: Vocabulary
    columns: list[str]  # those to carry
    is_spelled: bool  # their values are as a text table spells them

    title, reads_cells = "Weighing terms", True
    is_one_file = True  # since canopies depend on the files of their input

    def summarise(self, task: Task) -> None:
        rules, factors = self.vocabulary.rules, self.vocabulary.factors()
        counter = TermCounter(rules.stop_words, self.vocabulary.terms, rules.char_ngrams)
        for block, counts in _counted(task.input, counter):
            vectors = rules.weighting.weigh(counts, factors)
            task.input.count(EMPTY_DOCUMENTS, int((np.diff(vectors.indptr) == 0).sum()))
            cells = {name: block.cells.get(name, [None] * len(block)) for name in self.columns}
            weighed = Block(vectors, block.names, cells=cells)
            task.out.write(document_records(weighed, self.is_spelled))

    def merge(self, summaries: Iterator[None]) -> None:
        return None


def _counted(reader: Reader, counter: TermCounter) -> Iterator[tuple[Block, Sparse]]:
    """Each block, with how often each of its documents has each term of the dictionary.

    A cached block has its counts already, but by the numbers that its task gave to the terms.
    """
    terms, renumbered = None, np.empty(0, np.int32)
    for block in _in_batches(reader):
        if block.terms is None:
            yield block, counter.count(block.labels[TEXT])
            continue
        if block.terms is not terms:
            terms = block.terms
            renumbered = np.fromiter(map(counter.numbers.get, terms, repeat(-1)), np.int32)
        own = to_sparse(block.points)
        columns = renumbered[own.indices]
        counts = kept_entries(own, columns >= 0, own.data, columns, len(counter.terms))
        counts.sort_indices()
        yield block, counts


def _in_batches(reader: Reader) -> Iterator[Block]:
    """Blocks of a useful size, even when each document is a file."""
    held, size = [], 0
    for block in reader.blocks():
        if block.terms is not None:
            yield block
            continue
        texts = {TEXT: texts_of(block, reader.layout)}
        held.append(Block(block.points, block.names, texts, cells=cells_of_points(block)))
        size += block.characters() + _CHARACTERS_OF_CELL * (1 + len(block.cells)) * len(block)
        if size > _CHARACTERS_AT_ONCE:
            yield Block.joined(held)
            held, size = [], 0
    if held:
        yield Block.joined(held)


def _bucket_records(terms: np.ndarray, totals: Ints, frequencies: Ints) -> Iterator[bytes]:
    """A task's counts for the reducer, in a line for each bucket of terms."""
    buckets = np.array([zlib.crc32(term.encode()) for term in terms], dtype=np.int64) % _BUCKETS
    for bucket in np.unique(buckets).tolist():
        columns = [column[buckets == bucket].tolist() for column in (terms, totals, frequencies)]
        yield b'"bucket-%03d"\t-\t%b\n' % (bucket, orjson.dumps(columns))


def _increased(by_term: Ints, counts: Sparse, amounts: np.ndarray | None) -> Ints:
    """Add each entry's amount, or else 1, to its term's total. There may be new terms."""
    increased = np.bincount(counts.indices, amounts, counts.shape[1]).astype(np.int64)
    increased[: len(by_term)] += by_term
    return increased


def _has_any(counts: Sparse, wanted: np.ndarray) -> np.ndarray:
    return np.bincount(entry_rows(counts), wanted[counts.indices], counts.shape[0]) > 0
