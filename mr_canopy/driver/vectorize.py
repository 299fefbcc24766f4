"""`mr-canopy vectorize`."""

import os
import posixpath
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np

from mr_canopy.core.stop_words import STOP_WORDS
from mr_canopy.core.tfidf import Weighting
from mr_canopy.core.tokens import tokens
from mr_canopy.core.vocabulary import TermRules, Vocabulary
from mr_canopy.driver.options import Inputs, Options, PathLike, Result, command, one_of
from mr_canopy.driver.session import Input, Session, started
from mr_canopy.driver.terms import terms_in
from mr_canopy.errors import DataError, UsageError, naming
from mr_canopy.formats.results.dictionary import dictionary_records
from mr_canopy.formats.results.manifest import MANIFEST_NAME, Manifest, reading_settings
from mr_canopy.formats.results.vectors_manifest import VectorsManifest
from mr_canopy.formats.tables.columns import listed
from mr_canopy.passes.carried import LONGEST_CELL, Survey
from mr_canopy.passes.text import (
    EMPTY_DOCUMENTS,
    RARE,
    STOPPED,
    TOO_LONG,
    CountTerms,
    Dictionary,
    WeighTerms,
)
from mr_canopy.results.output import Output
from mr_canopy.results.parts import DICTIONARY, VECTORS
from mr_canopy.storage import join


@dataclass(frozen=True, kw_only=True)
class VectorizeResult(Result):
    """Its `points` are the documents."""

    terms: int
    rare_terms: int  # left out of the dictionary by `min_support`
    unknown_terms: int  # left out since they are not in the earlier `dictionary`
    stop_words: int  # occurrences, as are the long words
    long_words: int
    zeroed_terms: int  # in the dictionary, but outside the limits on document frequency
    empty_documents: int
    columns: list[str]  # those that the vectors carry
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
    dictionary: PathLike | None = None,
    keep_columns: Sequence[str] | None = None,
    overwrite: bool = False,
    **options: Unpack[Options],
) -> VectorizeResult:
    """Turn documents into sparse vectors and a dictionary, by the formula of Mahout's seq2sparse.

    A term enters the dictionary if it occurs `min_support` times in all. `stop_words` is `lucene`,
    `english`, `none`, a file of words, or the words. With `char_ngrams`, the terms are the runs of
    that many characters in each word.

    `dictionary` is an earlier result of this function. Its terms and weights are then used, so
    that the new vectors can be given to the clusters of the old ones.

    Each vector carries its row's id and other columns, for the tables of later commands. Those are
    the `keep_columns`, or by default all that have no value of more than 1,000 characters.
    """
    if char_ngrams is not None and not 2 <= char_ngrams <= 10:
        raise UsageError(f"--char-ngrams must be from 2 to 10, not {char_ngrams}")
    if isinstance(keep_columns, str):
        raise UsageError("keep_columns takes a list of names, not one string")
    uses_idf = one_of("--weight", weight, "tfidf", "tf") == "tfidf"
    weighting = Weighting(min_df, max_df_percent, max_df_sigma, uses_idf, norm, log_normalize)
    wanted = None if keep_columns is None else list(keep_columns)
    with started(input, output, options) as session:
        rules = TermRules(_stop_words(session, stop_words), char_ngrams, min_support, weighting)
        earlier = _earlier_result(session, dictionary, rules) if dictionary else None
        if earlier:  # every term is counted, to learn how many of them are new
            rules = replace(earlier.vocabulary.rules, min_support=1)
        listing = session.list_input(documents=True)
        with session.replacing([VECTORS, DICTIONARY], overwrite) as result:
            how_read = earlier and Manifest(None, 0, settings=earlier.settings)
            data = session.read(listing, how_read, documents=True)
            layout = data.layout
            counted, found, _ = data.run(CountTerms(rules, layout.id_field, wanted), cached=True)
            counts = counted.counts
            vocabulary = earlier.vocabulary if earlier else _vocabulary(found, rules, counts[RARE])
            columns = _carried_columns(data, found.columns)
            is_spelled = any(field.style for field in layout.fields.values())
            weighed = data.run(WeighTerms(vocabulary, columns, is_spelled), VECTORS, cached=True)
            _write_vocabulary(result, VectorsManifest(vocabulary, reading_settings(layout)))
    zeroed, empty = int((vocabulary.factors() == 0).sum()), weighed.tally.counts[EMPTY_DOCUMENTS]
    _notice_zero_vectors(data, empty, has_weights=zeroed < len(vocabulary.terms))
    return VectorizeResult(
        terms=len(vocabulary.terms),
        rare_terms=counts[RARE],
        unknown_terms=len(found.frequencies.keys() - vocabulary.terms) if earlier else 0,
        stop_words=counts[STOPPED],
        long_words=counts[TOO_LONG],
        zeroed_terms=zeroed,
        empty_documents=empty,
        columns=columns,
        vectors_folder=session.place(VECTORS),
        dictionary=session.place(DICTIONARY),
        **data.outcome(),
    )


def _vocabulary(found: Dictionary, rules: TermRules, rare_terms: int) -> Vocabulary:
    terms = sorted(found.frequencies)
    if not terms and rare_terms:
        raise DataError(f"no term occurs {rules.min_support} times or more; lower --minSupport")
    if not terms:
        raise DataError("the documents have no words but stop words; try --stop-words none")
    frequencies = np.array(list(map(found.frequencies.get, terms)))
    return Vocabulary(rules, terms, frequencies, found.documents)


def _carried_columns(data: Input, survey: Survey) -> list[str]:
    if lacking := [name for name in survey.wanted or () if name not in survey.is_carried]:
        others = f"its columns are {listed(list(survey.is_carried))}"
        raise UsageError(
            f"--keep-columns names {lacking[0]!r}, which the input lacks; "
            + (others if survey.is_carried else "it has no columns")
        )
    if survey.wanted is None and (long := survey.left_out()):
        data.notice(
            f"Not kept with the vectors, since some values have more than {LONGEST_CELL:,} "
            f"characters: {listed(long)}. --keep-columns chooses."
        )
    if survey.left_out() and survey.id_field not in survey.is_carried:
        data.notice(
            "The rows have no id, so results may be hard to match to them. "
            "If a column tells them apart, pass it as --id-column."
        )
    return survey.carried(list(data.layout.fields))


def _notice_zero_vectors(data: Input, count: int, has_weights: bool) -> None:
    if not has_weights and data.points == 1:
        data.notice(
            "There is only one document, so no term sets it apart, and its vector is zero. "
            "If each line of the file is a document, save them as a table or as JSON lines."
        )
    elif not has_weights:
        data.notice(
            "Every term is in too few or too many of the documents, so all the vectors are zero. "
            "Lower --minDF, or raise --maxDFPercent."
        )
    elif count:
        data.notice(f"{count:,} document(s) have no terms left, so their vectors are zero.")


def _write_vocabulary(result: Output, manifest: VectorsManifest) -> None:
    (result.local / DICTIONARY).write_bytes(dictionary_records(manifest.vocabulary.terms))
    (result.local / VECTORS).mkdir(exist_ok=True)
    (result.local / VECTORS / MANIFEST_NAME).write_bytes(manifest.encode(result.sources))


def _earlier_result(session: Session, place: PathLike, given: TermRules) -> VectorsManifest:
    """`place` is the output of `vectorize`, or either of its parts."""
    path = session.store.locate(place)[1]
    folder, name = posixpath.split(path.rstrip("/"))
    folder = (folder or ".") if name in (VECTORS, DICTIONARY) else path
    terms, manifest = terms_in(session.store, folder), join(folder, VECTORS, MANIFEST_NAME)
    if terms is None:
        raise UsageError(
            f"--dictionary takes the output of an earlier vectorize, and {folder} is not one"
        )
    try:
        with naming(manifest):
            earlier = VectorsManifest.decode(session.store.read(manifest), terms)
    except FileNotFoundError:
        raise UsageError(
            f"{folder} does not hold the weights of its terms, which release 1 did not store; "
            "vectorize its texts once more, with the same --minSupport (which was 2 by default)"
        ) from None
    if given not in (TermRules(), earlier.vocabulary.rules):
        session.notice(
            f"The flags for terms and weights have no effect, since those of {folder} are used."
        )
    return earlier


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
