"""`mr-canopy vectorize`."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from typing import Unpack

import numpy as np

from mr_canopy.core.stop_words import STOP_WORDS
from mr_canopy.core.tfidf import Weighting
from mr_canopy.core.tokens import tokens
from mr_canopy.driver.options import Inputs, Options, PathLike, Result, command, one_of
from mr_canopy.driver.session import Session, started
from mr_canopy.errors import DataError, UsageError
from mr_canopy.formats.results.dictionary import dictionary_records
from mr_canopy.passes.text import EMPTY_DOCUMENTS, RARE, STOPPED, TOO_LONG, CountTerms, WeighTerms
from mr_canopy.results.parts import DICTIONARY, VECTORS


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
    output: PathLike | None = None,
    *,
    min_support: int = 1,
    min_df: int = 1,
    max_df_percent: float = 99,
    max_df_sigma: float | None = None,
    weight: str = "tfidf",
    norm: float | None = None,
    log_normalize: bool = False,
    stop_words: PathLike | Collection[str] = "lucene",
    char_ngrams: int | None = None,
    overwrite: bool = False,
    **options: Unpack[Options],
) -> VectorizeResult:
    """Turn documents into sparse vectors and a dictionary, by the formula of Mahout's seq2sparse.

    A term enters the dictionary if it occurs `min_support` times in all. `stop_words` is `lucene`,
    `english`, `none`, a file of words, or the words. With `char_ngrams`, the terms are the runs of
    that many characters in each word.
    """
    if char_ngrams is not None and not 2 <= char_ngrams <= 10:
        raise UsageError(f"--char-ngrams must be from 2 to 10, not {char_ngrams}")
    uses_idf = one_of("--weight", weight, "tfidf", "tf") == "tfidf"
    weighting = Weighting(min_df, max_df_percent, max_df_sigma, uses_idf, norm, log_normalize)
    with started(input, output, options) as session:
        ignored = _stop_words(session, stop_words)
        listing = session.list_input(documents=True)
        with session.replacing([VECTORS, DICTIONARY], overwrite) as result:
            data = session.read(listing, documents=True)
            counted, dictionary, _ = data.run(
                CountTerms(ignored, min_support, char_ngrams), cached=True
            )
            terms, counts = sorted(dictionary.frequencies), counted.counts
            if not terms:
                raise DataError(
                    f"no term occurs {min_support} times or more; lower --minSupport"
                    if counts[RARE]
                    else "the documents have no words but stop words; try --stop-words none"
                )
            if dictionary.documents == 1:
                session.notice(
                    "There is only one document; for one a line, use a table or JSON lines."
                )
            frequencies = np.array(list(map(dictionary.frequencies.get, terms)))
            factors = weighting.factors(frequencies, dictionary.documents)
            weighed = data.run(
                WeighTerms(terms, factors, weighting, ignored, char_ngrams), VECTORS, cached=True
            )
            (result.local / DICTIONARY).write_bytes(dictionary_records(terms))
    if empty := weighed.tally.counts[EMPTY_DOCUMENTS]:
        cure = (
            ""
            if factors.any()
            else " Every term is outside the limits; loosen --minDF or --maxDFPercent."
        )
        session.notice(f"{empty:,} document(s) have no terms left, and are zero vectors.{cure}")
    return VectorizeResult(
        terms=len(terms),
        rare_terms=counts[RARE],
        stop_words=counts[STOPPED],
        long_words=counts[TOO_LONG],
        zeroed_terms=int((factors == 0).sum()),
        empty_documents=empty,
        vectors_folder=session.place(VECTORS),
        dictionary=session.place(DICTIONARY),
        **data.outcome(),
    )


def _stop_words(session: Session, choice: PathLike | Collection[str]) -> frozenset[str]:
    if not isinstance(choice, str | os.PathLike):
        return frozenset(tokens(" ".join(choice)))
    path = os.fspath(choice)
    if path.lower() in STOP_WORDS:
        return STOP_WORDS[path.lower()]
    try:
        return frozenset(tokens(session.store.read(path).decode("utf-8-sig")))
    except FileNotFoundError:
        raise UsageError(
            f"--stop-words takes {', '.join(STOP_WORDS)} or a file, and there is no file {path}"
        ) from None
    except UnicodeDecodeError:
        raise DataError(f"{path}: the stop words are not UTF-8") from None
