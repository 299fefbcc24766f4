"""Text to term counts, with words broken as by Lucene's StandardAnalyzer (Unicode's UAX 29)."""

import unicodedata
from array import array
from collections.abc import Collection, Sequence
from itertools import chain, islice

import numpy as np
import regex

from mr_canopy.core.points import Sparse, from_rows, stack, starts_of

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
LONGEST_TOKEN = 255
_MOST_REMEMBERED = 500_000
_LONGEST_PIECE = 1 << 18  # characters; a longer text is counted in pieces, to bound the memory
# No word goes on past the start of one of these.
_BREAK = regex.compile(r"[[\s!?/\p{Han}\p{Hiragana}]--\p{WB=Extend}]", regex.VERSION1)


def tokens(text: str) -> list[str]:
    """Lower-case terms. An accent is the same whether it is one character or two."""
    if text.isascii():
        text = text.lower()
        if text.isalnum():
            return [text]
    else:
        text = unicodedata.normalize("NFC", text).replace("\u0130", "i").lower()
    return _TOKEN.findall(text)


def ngrams(token: str, size: int) -> list[str]:
    """A space on each side marks where it starts and ends. A short token is one n-gram."""
    padded = f" {token} "
    return [padded[at : at + size] for at in range(max(len(padded) - size, 0) + 1)]


class TermCounter:
    """Counts terms by document. Without a `vocabulary`, it numbers terms as it meets them."""

    def __init__(
        self,
        stop_words: Collection[str] = (),
        vocabulary: Sequence[str] | None = None,
        char_ngrams: int | None = None,
    ) -> None:
        self._char_ngrams = char_ngrams
        self.numbers = {term: number for number, term in enumerate(vocabulary or ())}
        self.terms = list(self.numbers)
        self.stopped = self.too_long = 0  # how many words were dropped for each cause
        self._stop_words, self._grows = frozenset(stop_words), vocabulary is None
        self._words = _Words(self)

    def count(self, texts: Sequence[str]) -> Sparse:
        """A row for each text, as wide as the terms known so far."""
        if max(map(len, texts), default=0) <= _LONGEST_PIECE:
            return self._counted(texts)
        rows = [self._counted_in_pieces(text) for text in texts]
        return stack([self._widened(row) for row in rows])

    def _counted_in_pieces(self, text: str) -> Sparse:
        total, start = self._counted([""]), 0
        while start < len(text):
            cut = _BREAK.search(text, start + _LONGEST_PIECE)
            stop = cut.start() if cut else len(text)
            total, start = self._counted([text[start:stop]]) + self._widened(total), stop
        return total

    def _widened(self, counts: Sparse) -> Sparse:
        return from_rows(counts.data, counts.indices, counts.indptr, len(self.numbers))

    def _counted(self, texts: Sequence[str]) -> Sparse:
        """The words of each text, multiplied by the terms of each word."""
        if len(self._words) > _MOST_REMEMBERED or len(self._words.terms) > 4 * _MOST_REMEMBERED:
            self._words = _Words(self)
        words, by_text = self._words, list(map(str.split, texts))
        starts = starts_of(list(map(len, by_text)))
        met = np.fromiter(
            map(words.__getitem__, chain.from_iterable(by_text)), np.int32, starts[-1]
        )
        self.stopped += int(np.array(words.stopped).take(met).sum())
        self.too_long += int(np.array(words.too_long).take(met).sum())
        # The new terms are taken from the end, so that the old ones are not gone through again.
        newest_first = list(islice(reversed(self.numbers), len(self.numbers) - len(self.terms)))
        self.terms += reversed(newest_first)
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

    def analysed(self, word: str) -> tuple[list[int], int, int]:
        """The numbers of a word's terms; how many stop words it held; and how many long words."""
        numbers, found = self.numbers, tokens(word)
        wanted = [token for token in found if token not in self._stop_words]
        terms = [token for token in wanted if len(token) <= LONGEST_TOKEN]
        dropped = len(found) - len(wanted), len(wanted) - len(terms)
        if self._char_ngrams:
            terms = [gram for term in terms for gram in ngrams(term, self._char_ngrams)]
        if self._grows:
            return [numbers.setdefault(term, len(numbers)) for term in terms], *dropped
        return [numbers[term] for term in terms if term in numbers], *dropped


class _Words(dict[str, int]):
    """Numbers whatever stands between spaces. Most words recur, and are analysed only once."""

    def __init__(self, counter: TermCounter) -> None:
        self._analysed = counter.analysed
        self.terms, self.starts = array("i"), array("i", [0])
        self.stopped, self.too_long = array("i"), array("i")

    def __missing__(self, word: str) -> int:
        terms, stopped, too_long = self._analysed(word)
        self.terms.extend(terms)
        self.starts.append(len(self.terms))
        self.stopped.append(stopped)
        self.too_long.append(too_long)
        number = self[word] = len(self)
        return number
