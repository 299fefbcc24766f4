"""The manifest in `tfidf-vectors`, from which later texts can get the same terms and weights."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
import orjson

from mr_canopy.core.tfidf import Weighting
from mr_canopy.core.vocabulary import TermRules, Vocabulary
from mr_canopy.errors import DataError
from mr_canopy.formats.results.manifest import check_version, versioned


class VectorsManifest(NamedTuple):
    vocabulary: Vocabulary  # whose terms are stored apart, in `dictionary`
    settings: dict[str, Any]  # how the documents were read

    def encode(self, sources: Sequence[str]) -> bytes:
        vocabulary, rules = self.vocabulary, self.vocabulary.rules
        norm = rules.weighting.norm
        content = {
            "stopWords": sorted(rules.stop_words),
            "charNgrams": rules.char_ngrams,
            "minSupport": rules.min_support,
            # The norm is spelled as text, because JSON has no infinity.
            "weighting": asdict(rules.weighting) | {"norm": None if norm is None else str(norm)},
            "settings": self.settings,
            "documents": vocabulary.documents,
            "frequencies": vocabulary.frequencies.tolist(),
        }
        return versioned(content, sources)

    @classmethod
    def decode(cls, text: bytes, terms: list[str]) -> "VectorsManifest":
        try:
            content = orjson.loads(text)
            check_version(content["formatVersion"])
            norm, size = content["weighting"]["norm"], content["charNgrams"]
            rules = TermRules(
                frozenset(content["stopWords"]),
                None if size is None else int(size),
                int(content["minSupport"]),
                Weighting(**content["weighting"] | {"norm": None if norm is None else float(norm)}),
            )
            frequencies = np.array(content["frequencies"], dtype=np.int64)
            vocabulary = Vocabulary(rules, terms, frequencies, int(content["documents"]))
            settings = dict(content["settings"])
        except DataError:
            raise
        except (ValueError, TypeError, KeyError, OverflowError):
            raise DataError("the manifest is damaged") from None
        if frequencies.shape != (len(terms),):
            raise DataError("it does not belong to the dictionary in the same result")
        return cls(vocabulary, settings)
