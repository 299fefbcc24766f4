"""All that is needed to give a text the vector that it would have had among some documents."""

from dataclasses import dataclass, field

import numpy as np

from mr_canopy.core.points import Ints
from mr_canopy.core.stop_words import STOP_WORDS
from mr_canopy.core.tfidf import Weighting


@dataclass(frozen=True)
class TermRules:
    """What counts as a term, and how it is weighted."""

    stop_words: frozenset[str] = STOP_WORDS["lucene"]
    char_ngrams: int | None = None
    min_support: int = 1
    weighting: Weighting = field(default_factory=Weighting)


@dataclass(frozen=True)
class Vocabulary:
    rules: TermRules
    terms: list[str]  # one for each dimension
    frequencies: Ints  # how many documents have each term
    documents: int  # how many have any of the terms

    def factors(self) -> np.ndarray:
        return self.rules.weighting.factors(self.frequencies, self.documents)
