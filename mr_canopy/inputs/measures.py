"""A measure from its name, with any parameters from files."""

import os

from numpy.typing import ArrayLike

from mr_canopy.core.measures import Measure, Untrusted, measure_named
from mr_canopy.errors import UsageError, naming
from mr_canopy.formats.parameters import read_numbers
from mr_canopy.results.store import PathLike, Store

Numbers = PathLike | ArrayLike  # a file of numbers, or the numbers
PARAMETERS = ("exponent", "weights", "inverse_covariance")


def load_measure(
    store: Store, named: str | Measure | None, stored: Measure | None, **parameters: Numbers | None
) -> Measure:
    """The measure that the user named, else the one stored with clusters, else the default."""
    if isinstance(named, Measure):
        return named
    if named is None and isinstance(stored, Untrusted):
        raise UsageError(
            "the clusters were made with a measure of your own, which is code and is loaded only "
            f"if you name it; if you trust it, add -dm {stored.name}"
        )
    if named is None and stored and all(value is None for value in parameters.values()):
        return stored
    loaded = {name: _loaded(store, source) for name, source in parameters.items()}
    return measure_named(named or (stored.name if stored else "squaredeuclidean"), **loaded)


def _loaded(store: Store, source: Numbers | None) -> ArrayLike | None:
    if not isinstance(source, str | os.PathLike):
        return source
    try:
        with naming(os.fspath(source)):
            return read_numbers(store.read(source))
    except FileNotFoundError:
        raise UsageError(f"the file {os.fspath(source)} does not exist") from None
