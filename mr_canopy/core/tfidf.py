"""Term weights, by the formulas of Mahout's seq2sparse."""

import math
from dataclasses import dataclass

import numpy as np

from mr_canopy.core.points import Ints, Mask, Sparse, row_maxima, row_sums, scale_rows, with_values
from mr_canopy.errors import UsageError


@dataclass(frozen=True)
class Weighting:
    min_df: int = 1
    max_df_percent: float = 99
    max_df_sigma: float | None = None  # replaces the percentage
    uses_idf: bool = True
    norm: float | None = None
    log_normalize: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.max_df_percent <= 100:
            raise UsageError(f"`max_df_percent` must be from 0 to 100, not {self.max_df_percent:g}")
        if self.max_df_sigma is not None and not 0 < self.max_df_sigma < math.inf:
            raise UsageError(f"`max_df_sigma` must be above 0, not {self.max_df_sigma:g}")
        if self.norm is not None and not self.norm >= 0:
            raise UsageError(f"`norm` takes a number from 0 up, or INF, not {self.norm:g}")
        if self.log_normalize and not 1 < (self.norm or 0) < math.inf:
            raise UsageError("`log_normalize` needs a finite `norm` above 1")

    def within_limits(self, frequencies: Ints, documents: int) -> Mask:
        """Which terms are weighted. The others keep their index, but are always zero."""
        most = documents * self.max_df_percent / 100
        if self.max_df_sigma is not None:
            most = self.max_df_sigma * math.sqrt(np.mean(frequencies.astype(float) ** 2))
        return (frequencies >= self.min_df) & (frequencies <= most)

    def factors(self, frequencies: Ints, documents: int) -> np.ndarray:
        idf = 1 + np.log(documents / (frequencies + 1)) if self.uses_idf else 1
        return (idf * self.within_limits(frequencies, documents)).astype(np.float32)

    def weigh(self, counts: Sparse, factors: np.ndarray) -> Sparse:
        # Lucene computes in 32 bits, and so must we to get its numbers.
        tf = np.sqrt(counts.data).astype(np.float32) if self.uses_idf else counts.data
        vectors = with_values(counts, (tf * factors[counts.indices]).astype(float))
        vectors.eliminate_zeros()
        if self.norm is None:
            return vectors
        lengths = self._lengths(vectors, self.norm)
        if self.log_normalize:
            vectors, lengths = vectors.log1p(), lengths * math.log(self.norm)
        return with_values(vectors, vectors.data / np.repeat(lengths, np.diff(vectors.indptr)))

    @staticmethod
    def _lengths(vectors: Sparse, norm: float) -> np.ndarray:
        if norm == 0:
            return np.diff(vectors.indptr).astype(float)
        largest = row_maxima(abs(vectors))
        if norm == math.inf:
            return largest
        scaled = scale_rows(abs(vectors), 1 / np.where(largest > 0, largest, 1))
        return largest * row_sums(scaled**norm) ** (1 / norm)
