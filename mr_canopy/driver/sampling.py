"""What the driver decides from a sample: thresholds, k centres, and whether a T2 is doomed."""

from dataclasses import replace

import numpy as np

from mr_canopy.core import coverage, selection
from mr_canopy.core.canopy import CanopySettings
from mr_canopy.core.limits import too_small
from mr_canopy.core.measures import Measure
from mr_canopy.core.points import Floats, Points, stack, stored_values, to_dense, values_per_row
from mr_canopy.core.sampling import SAMPLE_ROWS, SAMPLE_VALUES, Sample
from mr_canopy.core.search import Search
from mr_canopy.core.thresholds import smallest_threshold
from mr_canopy.driver.session import Input
from mr_canopy.errors import DataError, TooManyCanopiesError, UsageError
from mr_canopy.passes.sample import DrawSample

MAX_K = 20_000
MANY_CENTERS = 100
_ROWS_PER_CENTER = 20
_FEWEST_ROWS, _MOST_ROWS = 5_000, 100_000


def draw(
    data: Input, measure: Measure, seed: int = 0, rows: int = SAMPLE_ROWS, is_quick: bool = False
) -> Sample:
    sample = _sampled(data, replace(_drawing(data, measure, seed, rows), is_quick=is_quick))
    if len(sample) == 0:
        raise DataError(
            f"every point is a zero vector, which has no {measure} distance to anything"
        )
    return sample


def check_k(k: int) -> None:
    if not 1 <= k <= MAX_K:
        raise UsageError(f"-k must be from 1 to {MAX_K:,}, not {k}")


def draw_for(data: Input, measure: Measure, k: int, seed: int) -> Sample:
    return draw(data, measure, seed, _rows_for(k), is_quick=k >= MANY_CENTERS)


def pick_centers(
    data: Input, measure: Measure, sample: Sample, k: int, seed: int
) -> tuple[Points, float]:
    """Exactly `k` centres, and the mean of the points' squared lengths to them."""
    rows = _rows_for(k)
    points, weights = _filled(sample.points), sample.counts / sample.share

    def strays(centers: Points, distance: float) -> Sample:
        return _sampled(
            data, replace(_drawing(data, measure, seed, rows), beyond=(centers, distance))
        )

    floor, extra = smallest_threshold(measure), sample
    while (apart := coverage.count_seeds(measure, points, floor, k)) < k:
        if extra.is_complete:
            raise UsageError(
                f"-k {k} asks for more clusters than the data has points at a distance above 0 "
                f"from each other, of which there are {apart:,}"
            )
        extra = strays(points, floor)
        points, weights = widened(points, weights, extra)
    chosen = selection.select(measure, points, weights, k, seed)
    if not sample.is_complete and points is sample.points:
        # A cluster that is far away, or one point many times over, may have escaped the sample.
        extra = strays(chosen.centers, max(chosen.reach, floor))
        if matter(measure, extra, chosen.centers, chosen.cost):
            points, weights = widened(points, weights, extra)
            chosen = selection.select(measure, points, weights, k, seed)
    return chosen.centers, float(chosen.cost / weights.sum())


def matter(measure: Measure, strays: Sample, centers: Points, cost: float) -> bool:
    """Whether they add enough to the cost for the centres to be picked again."""
    lengths = measure.length(Search(measure, centers).nearest(strays.points)[1])
    return bool(lengths**2 @ strays.counts / strays.share > 0.01 * cost)


def refuse_if_doomed(data: Input, settings: CanopySettings) -> None:
    """Unlike the start of a split, a sample from all the input cannot be fooled by its order."""
    sample = draw(data, settings.measure)
    t2 = max(settings.thresholds.t2, settings.merge_thresholds.t2)
    expected = coverage.Cover.of(settings.measure, sample, t2).level(sample).canopies
    most = settings.limit.count(values_per_row(sample.points))
    if expected > 1.25 * most:
        raise TooManyCanopiesError(
            f"a sample points to about {expected:,} canopies, "
            f"more than the limit of {most:,}: {too_small(t2)}"
        )
    if expected > most / 4:
        data.notice(
            f"A sample points to about {expected:,} canopies. "
            "If that is not what you want, stop it and raise T2."
        )


def _rows_for(k: int) -> int:
    return max(SAMPLE_ROWS, min(_ROWS_PER_CENTER * k, _MOST_ROWS))


def _sampled(data: Input, work: DrawSample) -> Sample:
    sample = data.run(work, cached=data.is_cached).summary
    if work.sampler().is_whole(sample):
        return sample
    return data.run(replace(work, is_thrifty=False), cached=data.is_cached).summary


def _drawing(data: Input, measure: Measure, seed: int, rows: int) -> DrawSample:
    """Wide points get more room than usual, so that enough of them fit."""
    layout, values = data.layout, SAMPLE_VALUES * rows // SAMPLE_ROWS
    if not layout.sparse:
        values = max(values, min(_FEWEST_ROWS * layout.dimensions, 4 * SAMPLE_VALUES))
    return DrawSample(measure, layout.no_points(), rows, values, seed)


def widened(points: Points, weights: Floats, extra: Sample) -> tuple[Points, Floats]:
    return stack([points, extra.points]), np.append(weights, extra.counts / extra.share)


def _filled(points: Points) -> Points:
    """Missing values, which only `density` lets in, take their column's mean for the seeding."""
    if not np.isnan(stored_values(points)).any():
        return points
    values = to_dense(points)
    present = ~np.isnan(values)
    means: Floats = np.nansum(values, axis=0) / np.maximum(present.sum(axis=0), 1)
    return np.where(present, values, means)
