"""`--trace`: the canopy pass a point at a time, told as it goes."""

from collections.abc import Iterator

import numpy as np

from mr_canopy.core.canopy import CanopyPass, CanopySettings
from mr_canopy.core.limits import CanopyLimit
from mr_canopy.core.measures import Measure
from mr_canopy.core.points import Points, is_sparse, squares
from mr_canopy.core.seeds import Seeds
from mr_canopy.core.thresholds import Thresholds
from mr_canopy.driver.options import TextSink
from mr_canopy.errors import UsageError
from mr_canopy.formats.splits import Split
from mr_canopy.inputs.dataset import Dataset
from mr_canopy.inputs.reading import Reader

MAX_POINTS = 2_000
_MAX_BYTES = 16 << 20
_MOST_VALUES = 12


NamedPoints = list[tuple[str | None, Points]]


def traced_points(dataset: Dataset) -> dict[Split, NamedPoints]:
    reader = Reader(dataset.layout, dataset.splits())
    parts: dict[Split, NamedPoints] = {}
    for split in reader.splits() if dataset.size <= _MAX_BYTES else ():
        part = parts[split] = []
        for block in reader.blocks_in(split):
            if sum(map(len, parts.values())) + len(block) > MAX_POINTS:
                raise _too_large()
            part += zip(block.names or [None] * len(block), _rows(block.points), strict=True)
    if not parts:
        raise _too_large()
    return parts


def write_trace(
    parts: dict[Split, NamedPoints],
    settings: CanopySettings,
    merged_with: Thresholds | None,
    out: TextSink,
) -> None:
    measure = settings.measure
    if merged_with is None:
        points = [point for part in parts.values() for point in part]
        _trace_pass("The pass", points, measure, settings.thresholds, out)
        return
    centers: NamedPoints = []
    for number, (split, part) in enumerate(parts.items()):
        title = f"Mapper {number} ({split.file.label} from byte {split.start})"
        found = _trace_pass(title, part, measure, settings.thresholds, out)
        centers += [(f"mapper {number}'s C-{id_}", center) for id_, center in enumerate(found)]
    _trace_pass("Reducer, on the mappers' centres", centers, measure, merged_with, out)


def _trace_pass(
    title: str,
    points: NamedPoints,
    measure: Measure,
    thresholds: Thresholds,
    out: TextSink,
) -> list[Points]:
    out.write(f"{title}: {measure}, thresholds {thresholds.t1:g} and {thresholds.t2:g}\n")
    if not points:
        return []
    seeds = Seeds(measure, thresholds, CanopyLimit())
    canopy_pass = CanopyPass(seeds)
    for number, (name, point) in enumerate(points):
        out.write(f"point {number}{'' if name is None else f' {name!r}'} {_shown(point)}\n")
        if not measure.measurable(point)[0]:
            out.write("  is a zero vector, and joins no canopy\n")
            continue
        known, before = len(seeds), canopy_pass.canopies().counts
        if seeds.search:
            distances = seeds.search.between(
                point, np.zeros(known, dtype=np.int64), np.arange(known)
            )
            out.write(
                f"  distances: {', '.join(f'C-{at} {d:.6g}' for at, d in enumerate(distances))}\n"
            )
        canopy_pass.observe(point)
        canopies = canopy_pass.canopies()
        for id_ in np.flatnonzero(canopies.counts > np.append(before, 0)[: len(canopies)]).tolist():
            one = canopies[id_ : id_ + 1]
            count = int(one.counts[0])
            s1, s2 = one.centers * count, (squares(one.centers) + squares(one.radii)) * count
            action = "joins" if id_ < known else "seeds"
            out.write(f"  {action} C-{id_}: s0 {count}, s1 {_shown(s1)}, s2 {_shown(s2)}\n")
    return list(_rows(canopy_pass.canopies().centers))


def _rows(points: Points) -> Iterator[Points]:
    return (points[row : row + 1] for row in range(points.shape[0]))


def _shown(point: Points) -> str:
    if is_sparse(point):
        cells = [
            f"{index}: {value:.10g}" for index, value in zip(point.indices, point.data, strict=True)
        ]
    else:
        cells = [f"{value:.10g}" for value in point[0]]
    text = ", ".join(cells[:_MOST_VALUES] + ["..."] * (len(cells) > _MOST_VALUES))
    return f"{{{text}}}" if is_sparse(point) else f"[{text}]"


def _too_large() -> UsageError:
    return UsageError(
        f"--trace is for up to {MAX_POINTS:,} points in {_MAX_BYTES >> 20} MiB; "
        "try it on the head of the input"
    )
