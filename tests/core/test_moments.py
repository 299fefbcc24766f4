import numpy as np
import pytest

from mr_canopy.core.moments import Moments
from mr_canopy.core.points import slices
from mr_canopy.core.sampling import Sampler, hashes
from tests import obvious
from tests.core.cases import KINDS, awkward_points, first_columns, spelled


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("spelling", ["dense", "wide"])
@pytest.mark.parametrize("groups_each", [1, 12])
def test_merged_weighted_moments_are_those_of_repeated_points(
    monkeypatch, kind, spelling, groups_each
):
    monkeypatch.setattr("mr_canopy.core.moments.tables._CELLS_AT_ONCE", 50)
    rng = np.random.default_rng(groups_each)
    points, weights = awkward_points(kind, rng, 60, 3), rng.integers(1, 4, 60)
    # Odd and even rows never share a group, so that groups that are far apart stay tight.
    groups = np.array(
        [np.sort(rng.choice(15, groups_each, replace=False)) * 2 + row % 2 for row in range(60)]
    )
    block, tasks = spelled(points, spelling), []
    for task in slices(60, 25):
        moments = Moments(block)
        for part in slices(task.stop - task.start, 9):
            rows = np.arange(60)[task][part]
            moments.add(
                block, rows.repeat(groups_each), groups[rows].ravel(), weights.astype(float)
            )
        tasks.append(moments.as_batch())
    merged = Moments.of(block, reversed(tasks))
    means, deviations = (
        first_columns(found, 3) for found in (merged.means(31), merged.deviations(31))
    )
    for group in range(31):
        members = points.repeat(weights * (groups == group).any(axis=1), axis=0).tolist()
        mean, deviation = obvious.mean_and_deviation(members or [[0, 0, 0]])
        assert merged.counts(31)[group] == len(members)
        np.testing.assert_allclose(means[group], mean, rtol=0, atol=1e-14 * np.abs(points).max())
        np.testing.assert_allclose(deviations[group], deviation, rtol=1e-9)


@pytest.mark.parametrize("room", [5, 40, 1000])
def test_a_merged_sample_is_a_complete_prefix_of_the_hash_order(room):
    points = np.random.default_rng(room).integers(0, 15, (400, 2)).astype(float)
    tasks = []
    for task in np.array_split(points, 3):
        sampler = Sampler(points, rows=room)
        tasks.append(sampler.of(map(sampler.draw, np.array_split(task, 5))))
    sample = Sampler(points, rows=3 * room).of(tasks)
    distinct, counts = np.unique(points, axis=0, return_counts=True)
    first = np.argsort(hashes(distinct))[: len(sample)]
    assert len(sample) >= min(room, len(distinct))
    assert (sample.points.tolist(), sample.counts.tolist()) == (
        distinct[first].tolist(),
        counts[first].tolist(),
    )
    assert sample.is_complete == (room == 1000)
