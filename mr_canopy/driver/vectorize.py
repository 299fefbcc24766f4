"""`mr-canopy vectorize`."""

import os
import shutil
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from mr_canopy.core.stop_words import STOP_WORDS
from mr_canopy.core.tfidf import Weighting
from mr_canopy.core.tokens import tokens
from mr_canopy.driver.options import Inputs, Options, PathLike, Result, command, one_of
from mr_canopy.driver.session import Session, started
from mr_canopy.errors import DataError, UsageError
from mr_canopy.formats.results.dictionary import dictionary_records
from mr_canopy.jobs.kept_counts import kept_dataset
from mr_canopy.jobs.spill import can_spill
from mr_canopy.jobs.text import (
    EMPTY_DOCUMENTS,
    STOPPED,
    TOO_LONG,
    DictionaryJob,
    DictionarySettings,
    WeighJob,
    WeighSettings,
)
from mr_canopy.results.parts import DICTIONARY, VECTORS
from mr_canopy.storage import join


@dataclass(frozen=True, kw_only=True)
class VectorizeResult(Result):
    """Its `points` are the documents."""

    terms: int
    rare_terms: int  # left out of the dictionary by `min_support`
    stop_words: int  # occurrences, as are the long words
    long_words: int
    zeroed_terms: int  # in the dictionary, but outside the limits on document frequency
    empty_documents: int
    vectors_folder: str
    dictionary: str


@command
def vectorize(
    input: Inputs,
    output: PathLike,
    *,
    min_support: int = 1,
    min_df: int = 1,
    max_df_percent: float = 99,
    max_df_sigma: float | None = None,
    weight: str = "tfidf",
    norm: float | None = None,
    log_normalize: bool = False,
    stop_words: PathLike | Collection[str] = "lucene",
    overwrite: bool = False,
    **options: Unpack[Options],
) -> VectorizeResult:
    """Turn documents into sparse vectors and a dictionary, by the formula of Mahout's seq2sparse.

    A term enters the dictionary if it occurs `min_support` times in all. `stop_words` is `lucene`,
    `english`, `none`, a file of words, or the words.
    """
    uses_idf = one_of("--weight", weight, "tfidf", "tf") == "tfidf"
    weighting = Weighting(min_df, max_df_percent, max_df_sigma, uses_idf, norm, log_normalize)
    with started(input, output, options) as session:
        ignored = _stop_words(session, stop_words)
        session.list_input(documents=True)
        with session.open_output(output, overwrite, [VECTORS, DICTIONARY]):
            texts = session.read(documents=True)
            kept = session.engine.new_local_folder() if can_spill(session.engine, texts) else None
            settings = DictionarySettings(ignored, min_support, kept)
            counted, (terms, frequencies, documents, _, rare) = session.run(DictionaryJob, settings)
            if not terms:
                raise DataError(
                    f"no term occurs {min_support} times or more; lower --minSupport"
                    if rare
                    else "the documents have no words but stop words; try --stop-words none"
                )
            if documents == 1:
                session.notice("There is only one document; for one a line, use JSON lines.")
            if kept:
                session.dataset = kept_dataset(kept, texts, terms)
            factors = weighting.factors(frequencies, documents)
            tally = session.run(WeighJob, WeighSettings(terms, factors, weighting), VECTORS).tally
            if session.engine.is_local:
                _join_parts(session.output.local / VECTORS)
            (session.output.local / DICTIONARY).write_bytes(dictionary_records(terms))
            if empty := tally.counts[EMPTY_DOCUMENTS]:
                cure = (
                    ""
                    if factors.any()
                    else " Every term is outside the limits; loosen --minDF or --maxDFPercent."
                )
                session.notice(
                    f"{empty:,} document(s) have no terms left, and are zero vectors.{cure}"
                )
        return VectorizeResult(
            terms=len(terms),
            rare_terms=rare,
            stop_words=counted.counts[STOPPED],
            long_words=counted.counts[TOO_LONG],
            zeroed_terms=int((factors == 0).sum()),
            empty_documents=empty,
            vectors_folder=join(str(output), VECTORS),
            dictionary=join(str(output), DICTIONARY),
            **session.outcome(output),
        )


def _join_parts(folder: Path) -> None:
    """Canopies depend on the files of their input, which so must not depend on the cores here."""
    first, *others = sorted(folder.iterdir())
    with first.open("ab") as whole:
        for part in others:
            with part.open("rb") as file:
                shutil.copyfileobj(file, whole, 1 << 20)
            part.unlink()


def _stop_words(session: Session, choice: PathLike | Collection[str]) -> frozenset[str]:
    if not isinstance(choice, str | os.PathLike):
        return frozenset(tokens(" ".join(choice)))
    path = os.fspath(choice)
    if path.lower() in STOP_WORDS:
        return STOP_WORDS[path.lower()]
    session.also_reads(path)
    try:
        return frozenset(tokens(session.engine.storages(path).read(path).decode("utf-8-sig")))
    except FileNotFoundError:
        raise UsageError(
            f"--stop-words takes {', '.join(STOP_WORDS)} or a file, and there is no file {path}"
        ) from None
    except UnicodeDecodeError:
        raise DataError(f"{path}: the stop words are not UTF-8") from None
