"""A measure from its name, with any parameters from files."""

import os

from numpy.typing import ArrayLike

from mr_canopy.core.measures import Measure, measure_named
from mr_canopy.errors import UsageError
from mr_canopy.formats.parameters import read_numbers
from mr_canopy.jobs.reading import naming
from mr_canopy.storage import Storages
from mr_canopy.storage.base import normalised

Numbers = str | os.PathLike[str] | ArrayLike  # a file of numbers, or the numbers


def load_measure(
    storages: Storages,
    measure: str | Measure | None,
    exponent: float | None = None,
    weights: Numbers | None = None,
    inverse_covariance: Numbers | None = None,
) -> Measure:
    if isinstance(measure, Measure):
        return measure
    return measure_named(
        measure or "squaredeuclidean",
        exponent=exponent,
        weights=_loaded(storages, weights),
        inverse_covariance=_loaded(storages, inverse_covariance),
    )


def _loaded(storages: Storages, source: Numbers | None) -> ArrayLike | None:
    if not isinstance(source, str | os.PathLike):
        return source
    path = normalised(source)
    try:
        with naming(path):
            return read_numbers(storages(path).read(path))
    except FileNotFoundError:
        raise UsageError(f"the file {path} does not exist") from None
