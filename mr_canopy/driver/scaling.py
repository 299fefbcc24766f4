"""A measure that suits the input, where the user has left the choice open.

Among columns in different units, the largest would decide every distance. Among texts, their
lengths would.
"""

from collections.abc import Sequence

import numpy as np

from mr_canopy.core.measures import Cosine, Measure, WeightedEuclidean, WeightedManhattan
from mr_canopy.core.thresholds import rounded
from mr_canopy.driver.options import one_of
from mr_canopy.driver.session import Input
from mr_canopy.errors import UsageError
from mr_canopy.formats.tables.purposes import Column, places_among
from mr_canopy.passes.columns import MeasureColumns

_MIXED_RATIO = 100
_SMALLEST_SPREAD = 1e-24  # the measures take no larger weights than this gives
_Kind = type[WeightedEuclidean] | type[WeightedManhattan]
_WEIGHTED: dict[str, _Kind] = {"euclidean": WeightedEuclidean, "manhattan": WeightedManhattan}


def scaled_measure(
    data: Input, measure: Measure, scale: str | None, is_named: bool, has_thresholds: bool = False
) -> Measure:
    """The measure to use, given what the user said of it. It is checked against the input."""
    layout = data.layout
    measure.check_points(layout.no_points())
    if scale and one_of("--scale", scale, "standard", "none") == "standard":
        kind = _weighted_kind(measure) if is_named else WeightedEuclidean
        return _standardised(kind, _deviations(data))
    if not (is_named or has_thresholds):
        measure = suited_to_texts(data, measure)
    names = layout.columns or ()
    if scale or len(names) < 2 or layout.sparse or not measure.treats_columns_alike:
        return measure
    if not is_named and places_among([Column(name, True) for name in names], range(len(names))):
        data.notice(
            "The table has latitudes and longitudes, which are treated as plain numbers. "
            "To group the rows by place, in km, pass -dm haversine."
        )
    if is_named or has_thresholds:
        if cause := _imbalance(names, layout.spreads):
            data.notice(f"{cause}, so it decides most distances. --scale standard evens them out.")
        return measure
    deviations = _deviations(data)
    if not (cause := _imbalance(names, deviations)):
        return measure
    data.notice(f"{cause}, so the columns are standardised. --scale none leaves them as they are.")
    return _standardised(WeightedEuclidean, deviations)


def suited_to_texts(data: Input, usual: Measure) -> Measure:
    if not data.terms:
        return usual
    data.notice("The points are texts, so distance is cosine. -dm chooses another measure.")
    return Cosine()


def stored_measure_kept(data: Input, measure: Measure, scale: str | None) -> Measure:
    measure.check_points(data.layout.no_points())
    if scale:
        data.notice(f"--scale has no effect, since the clusters bring their measure, {measure}.")
    return measure


def _weighted_kind(measure: Measure) -> _Kind:
    kind = _WEIGHTED.get(measure.name.removeprefix("weighted"))
    if kind is None or "weights" in measure.settings():
        raise UsageError(
            "--scale standard sets the weights of euclidean or manhattan distance; "
            "name one of those with -dm, and drop any --weights"
        )
    return kind


def _deviations(data: Input) -> list[float]:
    work = MeasureColumns(data.layout.dimensions)
    return work.statistics(data.run(work, cached=True).summary).deviations


def _standardised(kind: _Kind, deviations: Sequence[float]) -> Measure:
    """A column that never varies has no unit, and keeps the weight 1."""
    spreads = np.array([max(spread or 1, _SMALLEST_SPREAD) for spread in deviations])
    return kind(spreads ** -float(kind.order or 1))


def _imbalance(names: Sequence[str], spreads: Sequence[float]) -> str | None:
    """Compares the widest column with the lower quartile, since a few may hardly vary at all."""
    varying = sorted(pair for pair in zip(spreads, names, strict=False) if pair[0] > 0)
    if not varying:
        return None
    (low, modest), (high, widest) = varying[(len(varying) - 1) // 4], varying[-1]
    if high < _MIXED_RATIO * low:
        return None
    return f"The column {widest!r} varies {rounded(high / low):,g} times as much as {modest!r}"
