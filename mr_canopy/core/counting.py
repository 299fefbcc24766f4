"""How many clusters a sample has, whether or not they touch."""

from dataclasses import dataclass, field

import numpy as np

from mr_canopy.core.kmeans import means_by
from mr_canopy.core.measures import Cosine, Measure, Tanimoto
from mr_canopy.core.points import Floats, Ints, Points, is_sparse, squared_norms, take, to_dense
from mr_canopy.core.projection import principal_components
from mr_canopy.core.sampling import SAMPLE_ROWS, Sample
from mr_canopy.core.selection import settled
from mr_canopy.core.valleys import Grouping, groupings, in_company, plain_groupings

_DIMENSIONS = 20
_FEWEST_POINTS = 24
_NEARLY_AS_GOOD = 0.88
_LARGE_CLUSTER = 200
_MOST_ATTEMPTS = 3
_LEVELS_SHOWN = 4
_SETTLING_STEPS = 6


@dataclass(frozen=True)
class Count:
    """One way to divide the sample."""

    clusters: int
    score: float  # its silhouette, from 0 to 1
    is_clear: bool  # there is a valley between each two neighbours
    centers: Points = field(repr=False, compare=False)


def counts_of(measure: Measure, sample: Sample, seed: int = 0) -> list[Count]:
    """The best few counts. The first is the one to use, and a tiny sample has none."""
    random = np.random.default_rng(seed % 2**64)
    if len(sample) < _FEWEST_POINTS:
        return []
    rows = _with_repeats(sample, random)
    space = _space(measure, sample.points, rows, random)
    kept = in_company(space, random)
    space = space[kept]
    is_all = np.array_equal(rows[kept], np.arange(len(sample)))
    points = sample.points if is_all else take(sample.points, rows[kept])
    levels = list(plain_groupings(space, random))
    for _ in range(int(np.clip(SAMPLE_ROWS // 2 // len(rows), 1, _MOST_ATTEMPTS))):
        levels += groupings(space, random)
    clear = {level.count for level in levels if level.is_clear}
    return [
        Count(centers.shape[0], level.silhouette, level.count in clear, centers)
        for level in _best_few(levels, clear)
        if (centers := _centers(measure, points, level.labels)).shape[0] > 1
    ]


def _best_few(levels: list[Grouping], clear: set[int]) -> list[Grouping]:
    """In order of score, except that a finer one leads if it is clear and nearly as good."""
    best: dict[int, Grouping] = {}
    for level in sorted(levels, key=lambda level: -level.silhouette):
        best.setdefault(level.count, level)
    ranked = list(best.values())
    apart = [level for level in ranked if level.count in clear]
    good = [level for level in apart if level.silhouette >= _NEARLY_AS_GOOD * ranked[0].silhouette]
    # Large clusters would show their valleys, so without them a better score is an accident.
    is_doubtful = good and len(good[0].labels) > _LARGE_CLUSTER * ranked[0].count
    first = sorted(good if is_doubtful else ranked[:1] + good, key=lambda level: level.count)[-1:]
    counts = dict.fromkeys(level.count for level in first + apart[:1] + ranked)
    return [best[count] for count in counts][:_LEVELS_SHOWN]


def _with_repeats(sample: Sample, random: np.random.Generator) -> Ints:
    """The rows of the sample to count with, some perhaps several times.

    If rounding has made points alike, each is repeated in proportion to its count in the input.
    Any other repeats are copies, which would make chance look like evidence, so they are left out.
    """
    points = sample.points
    if is_sparse(points) or points.shape[1] > _DIMENSIONS:
        return np.arange(len(sample))
    most = max(len(np.unique(column)) for column in to_dense(points).T)
    if points.shape[1] > 1 and most >= len(sample) / 2:
        return np.arange(len(sample))
    counts = sample.counts * min(1, max(SAMPLE_ROWS, len(sample)) / sample.counts.sum())
    return np.repeat(np.arange(len(sample)), (counts + random.random(len(counts))).astype(int))


def _space(measure: Measure, points: Points, rows: Ints, random: np.random.Generator) -> Floats:
    """Few dense coordinates, in which Euclidean length stands in for the measure."""
    if not is_sparse(points) and points.shape[1] <= _DIMENSIONS:
        points, rows = unrounded(to_dense(take(points, rows)), random), np.arange(len(rows))
    by_angle = isinstance(measure, Cosine | Tanimoto)
    space = (Cosine() if by_angle else measure).embed(points)
    if is_sparse(space) or space.shape[1] > _DIMENSIONS:
        space = principal_components(space, _DIMENSIONS)[0]
        if by_angle:  # a short document keeps less of its length, which says nothing of its topic
            space /= np.sqrt(np.maximum(squared_norms(space), 1e-300))[:, None]
    space = space[rows] - np.median(space, axis=0)
    return space / (abs(space).max() or 1)


def unrounded(points: Floats, random: np.random.Generator) -> Floats:
    """Spread repeated values over the step that they were rounded to, since its gaps are false."""
    steps = np.zeros(points.shape[1])
    for at, column in enumerate(points.T):
        values = np.unique(column)
        if 1 < len(values) < len(column) / 2:
            steps[at] = np.quantile(np.diff(values), 0.25, method="lower")
    return points + steps * random.uniform(-0.5, 0.5, points.shape)


def _centers(measure: Measure, points: Points, labels: Ints) -> Points:
    """The groups' means, once they have settled among the points themselves."""
    weights = np.ones(len(labels))
    means = measure.measurable_rows(means_by(measure, points, labels, weights, labels.max() + 1))
    return settled(measure, points, weights, means, _SETTLING_STEPS).centers
