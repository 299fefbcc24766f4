"""The two jobs of `vectorize`: one builds the dictionary, the other weighs each document."""

import zlib
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson

from mr_canopy.core.points import Ints, Sparse, entry_rows
from mr_canopy.core.tfidf import Weighting
from mr_canopy.core.tokens import TermCounter
from mr_canopy.formats.block import Block
from mr_canopy.formats.documents import TEXT
from mr_canopy.formats.results.records import vector_records
from mr_canopy.jobs.base import Job
from mr_canopy.jobs.kept_counts import CountKeeper, KeptCounts
from mr_canopy.jobs.reading import SplitReader, map_blocks

EMPTY_DOCUMENTS = "documents with no terms"
STOPPED, TOO_LONG = "stop words", "words too long"
_BUCKETS = 64  # the reducer holds the rare terms of only one at a time
_CHARACTERS_AT_ONCE = 1 << 20


class DictionarySettings(NamedTuple):
    stop_words: Collection[str]
    min_support: int
    keep_counts_in: Path | None


class Dictionary(NamedTuple):
    terms: list[str]  # in order; none in a mapper's summary
    frequencies: Ints  # how many documents have each
    documents: int  # how many have any of the terms
    undecided: list[list[str]]  # the terms of each document that its mapper could not count
    rare: int = 0  # how many terms fell short of the least support


class DictionaryJob(Job[DictionarySettings, Dictionary]):
    title = "Counting terms"
    shuffles_records = True

    def map_splits(self, splits: Iterator[SplitReader]) -> Dictionary:
        counter, support = TermCounter(self.settings.stop_words), self.settings.min_support
        totals = frequencies = np.zeros(0, dtype=np.int64)
        documents, doubtful = 0, []
        folder = self.settings.keep_counts_in
        keeper = CountKeeper(folder, self.task_number) if folder else None
        for block in _in_batches(splits):
            counts = counter.count(block.labels[TEXT])
            if keeper:
                keeper.add(block.names, counts)
            totals = _increased(totals, counts, counts.data)
            frequencies = _increased(frequencies, counts, None)
            is_sure = _has_any(counts, totals >= support)
            documents += int(is_sure.sum())
            rest = counts[np.flatnonzero(~is_sure & (np.diff(counts.indptr) > 0))]
            doubtful += np.split(rest.indices, rest.indptr[1:-1]) if rest.shape[0] else []
        self.input.count(STOPPED, counter.stopped)
        self.input.count(TOO_LONG, counter.too_long)
        terms = np.array(list(counter.numbers), dtype=object)
        if keeper:
            keeper.finish(terms.tolist())
        self._write_counts(terms, totals, frequencies)
        undecided = [
            terms[numbers].tolist() for numbers in doubtful if totals[numbers].max() < support
        ]
        return Dictionary(
            [], frequencies[:0], documents + len(doubtful) - len(undecided), undecided
        )

    def reduce(self, records: Iterator[bytes], summaries: Iterator[Dictionary]) -> Dictionary:
        kept: dict[str, int] = {}
        met = 0
        for _, lines in groupby(records, key=lambda line: line[: line.index(b"\t")]):
            totals: dict[str, int] = {}
            frequencies: dict[str, int] = {}
            for line in lines:
                for term, total, frequency in zip(*orjson.loads(line.split(b"\t")[2]), strict=True):
                    totals[term] = totals.get(term, 0) + total
                    frequencies[term] = frequencies.get(term, 0) + frequency
            met += len(totals)
            kept |= {
                term: frequencies[term]
                for term, total in totals.items()
                if total >= self.settings.min_support
            }
        documents = sum(
            summary.documents
            + sum(not kept.keys().isdisjoint(terms) for terms in summary.undecided)
            for summary in summaries
        )
        terms = sorted(kept)
        return Dictionary(
            terms,
            np.array([kept[term] for term in terms], dtype=np.int64),
            documents,
            [],
            met - len(terms),
        )

    def _write_counts(self, terms: np.ndarray, totals: Ints, frequencies: Ints) -> None:
        buckets = np.array([zlib.crc32(term.encode()) for term in terms], dtype=np.int64) % _BUCKETS
        for bucket in np.unique(buckets).tolist():
            columns = [
                column[buckets == bucket].tolist() for column in (terms, totals, frequencies)
            ]
            self.write(b'"bucket-%03d"\t-\t%b\n' % (bucket, orjson.dumps(columns)))


class WeighSettings(NamedTuple):
    terms: Sequence[str]
    factors: np.ndarray
    weighting: Weighting


class WeighJob(Job[WeighSettings, None]):
    title = "Weighing terms"

    def map_splits(self, splits: Iterator[SplitReader]) -> None:
        _, factors, weighting = self.settings
        for block in self._counted(splits):
            vectors = weighting.weigh(block.points, factors)
            self.input.count(EMPTY_DOCUMENTS, int((np.diff(vectors.indptr) == 0).sum()))
            if self.writes:
                self.write(vector_records(Block(vectors, block.names)))

    def merge(self, summaries: Iterator[None]) -> None:
        return None

    def _counted(self, splits: Iterator[SplitReader]) -> Iterator[Block]:
        if isinstance(self.layout, KeptCounts):
            return map_blocks(splits, lambda block: block)
        counter = TermCounter(vocabulary=self.settings.terms)
        return (Block(counter.count(some.labels[TEXT]), some.names) for some in _in_batches(splits))


def _in_batches(splits: Iterator[SplitReader]) -> Iterator[Block]:
    """Blocks of a useful size, even when each document is a file."""
    held, size = [], 0
    for block in map_blocks(splits, lambda block: block):
        held.append(block)
        size += sum(map(len, block.labels[TEXT])) + len(block)
        if size > _CHARACTERS_AT_ONCE:
            yield Block.joined(held)
            held, size = [], 0
    if held:
        yield Block.joined(held)


def _increased(by_term: Ints, counts: Sparse, amounts: np.ndarray | None) -> Ints:
    increased = np.bincount(counts.indices, amounts, counts.shape[1]).astype(np.int64)
    increased[: len(by_term)] += by_term
    return increased


def _has_any(counts: Sparse, wanted: np.ndarray) -> np.ndarray:
    return np.bincount(entry_rows(counts), wanted[counts.indices], counts.shape[0]) > 0
