"""Text to term counts, with words broken as by Lucene's StandardAnalyzer (Unicode's UAX 29)."""

import unicodedata
from array import array
from collections.abc import Collection, Sequence
from itertools import chain

import numpy as np
import regex

from mr_canopy.core.points import Sparse, from_rows, starts_of

_MARKS = r"[\p{WB=Extend}\p{WB=Format}\p{WB=ZWJ}]*+"
_LETTERS = rf"(?:[\p{{WB=ALetter}}\p{{WB=Hebrew_Letter}}--\p{{Han}}]++{_MARKS})++"
_DIGITS = rf"(?:\p{{WB=Numeric}}++{_MARKS})++"
_IN_WORD = rf"[\p{{WB=MidLetter}}\p{{WB=MidNumLet}}']{_MARKS}"
_IN_NUMBER = rf"[\p{{WB=MidNum}}\p{{WB=MidNumLet}}']{_MARKS}"
_RUN = (
    rf"(?:(?:{_LETTERS}(?:{_IN_WORD}{_LETTERS})*+|{_DIGITS}(?:{_IN_NUMBER}{_DIGITS})*+)++"
    rf"|(?:\p{{WB=Katakana}}++{_MARKS})++)"
)
_JOINERS = r"\p{WB=ExtendNumLet}"
_TOKEN = regex.compile(
    rf"(?:(?<!{_JOINERS}){_JOINERS}++)?{_RUN}(?:{_JOINERS}++{_RUN})*+{_JOINERS}*+"
    rf"|[\p{{Han}}\p{{Hiragana}}]{_MARKS}"  # written without spaces: each character is a term
    rf"|\p{{Line_Break=Complex_Context}}++",
    regex.VERSION1,
)
_LONGEST_TOKEN = 255
_MOST_REMEMBERED = 500_000


def tokens(text: str) -> list[str]:
    """Lower-case terms. An accent is the same whether it is one character or two."""
    if text.isascii():
        text = text.lower()
        if text.isalnum() and len(text) <= _LONGEST_TOKEN:
            return [text]
    else:
        text = unicodedata.normalize("NFC", text).replace("\u0130", "i").lower()
    return [token for token in _TOKEN.findall(text) if len(token) <= _LONGEST_TOKEN]


class TermCounter:
    """Counts terms by document. Without a `vocabulary`, it numbers terms as it meets them."""

    def __init__(
        self, stop_words: Collection[str] = (), vocabulary: Sequence[str] | None = None
    ) -> None:
        self.numbers = {term: number for number, term in enumerate(vocabulary or ())}
        self._stop_words, self._grows = frozenset(stop_words), vocabulary is None
        self._words = _Words(self)

    def count(self, texts: Sequence[str]) -> Sparse:
        """A row for each text, as wide as the terms known so far."""
        if len(self._words) > _MOST_REMEMBERED:
            self._words = _Words(self)
        words, by_text = self._words, list(map(str.split, texts))
        starts = starts_of(list(map(len, by_text)))
        met = np.fromiter(
            map(words.__getitem__, chain.from_iterable(by_text)), np.int32, starts[-1]
        )
        texts_to_words = from_rows(np.ones(len(met)), met, starts, len(words))
        words_to_terms = from_rows(
            np.ones(len(words.terms)),
            np.array(words.terms),
            np.array(words.starts),
            len(self.numbers),
        )
        counts = texts_to_words @ words_to_terms
        counts.sort_indices()
        return counts

    def terms_of(self, word: str) -> list[int]:
        numbers = self.numbers
        if self._grows:
            return [
                numbers.setdefault(term, len(numbers))
                for term in tokens(word)
                if term not in self._stop_words
            ]
        return [numbers[term] for term in tokens(word) if term in numbers]


class _Words(dict[str, int]):
    """Numbers whatever stands between spaces. Most words recur, and are analysed only once."""

    def __init__(self, counter: TermCounter) -> None:
        self._terms_of = counter.terms_of
        self.terms, self.starts = array("i"), array("i", [0])

    def __missing__(self, word: str) -> int:
        self.terms.extend(self._terms_of(word))
        self.starts.append(len(self.terms))
        number = self[word] = len(self)
        return number
