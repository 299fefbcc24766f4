"""`mr-canopy dedupe` with no distance: what a few distances would do."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mr_canopy.core.duplicates.rows import Rows
from mr_canopy.core.measures import Measure
from mr_canopy.core.points import Floats
from mr_canopy.core.thresholds import smallest_threshold
from mr_canopy.driver.options import Result
from mr_canopy.driver.session import Input
from mr_canopy.errors import DataError
from mr_canopy.formats.layout import Layout
from mr_canopy.passes.probes import FetchRows, NearestEarlier
from mr_canopy.passes.table import CountRows

_PROBES = 1_000
_MOST_COLUMNS_SHOWN = 8
_SHARES = (0.003, 0.01, 0.03, 0.06, 0.1, 0.2, 0.35, 0.5, 0.7)  # of the rows


class Choice(NamedTuple):
    within: float
    dropped: int  # about so many rows have an earlier row that near
    example: tuple[str, str]  # the farthest such pair that was seen
    distance: float  # of that pair
    texts: tuple[str, str]  # the start of each one's other columns


@dataclass(frozen=True, kw_only=True)
class DistancesResult(Result):
    measure: Measure
    choices: list[Choice]


def choices(data: Input, measure: Measure) -> DistancesResult:
    data.run(CountRows())
    numbering, rows = data.numbering(), data.points + data.outcome()["skipped"]
    wanted = np.random.default_rng(0).choice(rows, min(rows, _PROBES), replace=False)
    shown = _other_columns(data.layout)
    parts, captions = data.run(FetchRows(measure, numbering, shown, wanted)).summary
    if not parts:
        raise DataError(f"the sampled points are zero vectors, which have no {measure} distance")
    probes = Rows.joined(parts)
    nearest = data.run(NearestEarlier(measure, numbering, shown, probes)).summary
    captions |= nearest.captions

    def named(position: int) -> str:
        [file], [row] = numbering.located(np.array([position]))
        place = f"{file}:{row}" if data.dataset.files[1:] else f"row {row}"
        return captions[position].name or place

    order = np.argsort(nearest.distances, kind="stable")[: np.isfinite(nearest.distances).sum()]
    distances, by_count = nearest.distances[order], dict[int, Choice]()
    for within in _worth_showing(measure, distances, len(probes)):
        count = int(np.searchsorted(distances, within))
        farthest = order[count - 1]
        first, second = int(nearest.positions[farthest]), int(probes.positions[farthest])
        choice = Choice(
            within,
            dropped=round(count * rows / len(wanted)),
            example=(named(first), named(second)),
            distance=float(distances[count - 1]),
            texts=(captions[first].text, captions[second].text),
        )
        by_count.setdefault(count, choice)
    return DistancesResult(measure=measure, choices=list(by_count.values()), **data.outcome())


def _other_columns(layout: Layout) -> list[str]:
    used = {layout.id_field, layout.vector_field, *(layout.columns or ())}
    return [name for name in layout.fields if name not in used][:_MOST_COLUMNS_SHOWN]


def _worth_showing(measure: Measure, distances: Floats, probes: int) -> list[float]:
    """Round numbers that would drop set shares of the rows. `distances` is in rising order."""
    if len(distances) == 0:
        return []
    floor = distances[distances > smallest_threshold(measure)].min(initial=1) / 10  # for copies
    marks = [distances[min(int(share * probes), len(distances) - 1)] for share in _SHARES]
    return sorted(_above(max(mark, floor)) for mark in [*marks, *_widest_gap(measure, distances)])


def _widest_gap(measure: Measure, distances: Floats) -> list[float]:
    """Its middle. Duplicates are likely to lie below it, and mere neighbours above."""
    lengths = measure.length(distances[: int(0.9 * len(distances))])
    at = np.argsort(np.diff(lengths))[-1:]
    return list(measure.distance((lengths[at] + lengths[at + 1]) / 2))


def _above(distance: float) -> float:
    """The next number of two digits."""
    unit = 10.0 ** (math.floor(math.log10(distance)) - 1)
    return float(f"{(math.floor(distance / unit + 1e-9) + 1) * unit:.2g}")
