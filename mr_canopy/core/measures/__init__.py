"""Distance measures. `measure.py` says what they all provide."""

from mr_canopy.core.measures.custom import Custom, Untrusted
from mr_canopy.core.measures.haversine import Haversine
from mr_canopy.core.measures.measure import Measure
from mr_canopy.core.measures.names import (
    MAHOUT_PACKAGE,
    MEASURES,
    measure_named,
    short_name,
    stored_measure,
)
from mr_canopy.core.measures.norms import Euclidean, SquaredEuclidean
from mr_canopy.core.measures.similarity import Cosine, Tanimoto
from mr_canopy.core.measures.weighted import WeightedEuclidean, WeightedManhattan

__all__ = [
    "MAHOUT_PACKAGE",
    "MEASURES",
    "Cosine",
    "Custom",
    "Euclidean",
    "Haversine",
    "Measure",
    "SquaredEuclidean",
    "Tanimoto",
    "Untrusted",
    "WeightedEuclidean",
    "WeightedManhattan",
    "measure_named",
    "short_name",
    "stored_measure",
]
