"""Finding a measure by its name."""

import re
from typing import Any

from mr_canopy.core.measures.custom import Custom, Untrusted
from mr_canopy.core.measures.haversine import Haversine
from mr_canopy.core.measures.measure import Measure
from mr_canopy.core.measures.norms import (
    Chebyshev,
    Euclidean,
    Manhattan,
    Minkowski,
    SquaredEuclidean,
)
from mr_canopy.core.measures.similarity import Cosine, Tanimoto
from mr_canopy.core.measures.weighted import Mahalanobis, WeightedEuclidean, WeightedManhattan
from mr_canopy.errors import UsageError

MAHOUT_PACKAGE = "org.apache.mahout.common.distance"


MEASURES: dict[str, type[Measure]] = {
    kind.title.lower(): kind
    for kind in (
        Euclidean,
        SquaredEuclidean,
        Manhattan,
        Chebyshev,
        Minkowski,
        Cosine,
        Tanimoto,
        WeightedEuclidean,
        WeightedManhattan,
        Mahalanobis,
        Haversine,
    )
}


def short_name(measure: str | Measure) -> str:
    """The one spelling of a name that `MEASURES` and stored results use."""
    if isinstance(measure, Measure):
        return measure.name
    if ":" in measure:
        return measure
    short = measure.removeprefix(MAHOUT_PACKAGE + ".").lower().removesuffix("distancemeasure")
    return short.replace("-", "").replace("_", "")


def stored_measure(name: str, **parameters: Any) -> Measure:
    """The measure whose `settings` were read from a file. It runs no code that they name."""
    if ":" not in name:
        return measure_named(name, **parameters)
    if not all(part.isidentifier() for part in re.split("[.:]", name)):
        raise ValueError(f"{name!r} is not the name of a measure")
    return Untrusted(name)


def measure_named(name: str = "squaredeuclidean", **parameters: Any) -> Measure:
    """The measure with this short name, Mahout class name or `module:name`.

    `parameters` may hold the `exponent`, `weights` or `inverse_covariance` that it takes.
    """
    kind = Custom if ":" in name else MEASURES.get(short_name(name))
    if kind is None:
        raise UsageError(
            f"unknown distance measure {name!r}; choose from {', '.join(MEASURES)}, "
            "or name your own function as module:name"
        )
    given = {key: value for key, value in parameters.items() if value is not None}
    if unwanted := given.keys() - {kind.parameter}:
        raise UsageError(f"the {name} measure takes no `{min(unwanted)}`")
    return Custom(name) if kind is Custom else kind(**given)
