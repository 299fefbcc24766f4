"""The block kernel gives what the obvious loop gives."""

import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from types import SimpleNamespace

import numpy as np
import pytest

from mr_canopy.core import classic, small_splits
from mr_canopy.core.canopy import CanopyPass, CanopySettings
from mr_canopy.core.limits import CanopyLimit
from mr_canopy.core.points import slices
from mr_canopy.core.screens import screens_for
from mr_canopy.core.screens.grid import Grid
from mr_canopy.core.screens.projected import Projected
from mr_canopy.core.screens.tree import Tree
from mr_canopy.core.search import Search
from mr_canopy.core.seeds import Seeds
from mr_canopy.core.thresholds import Thresholds
from tests import obvious
from tests.core.cases import KINDS, awkward_points, first_columns, spelled, thresholds_on_distances


@pytest.fixture(params=["dense", "sparse", "wide"])
def spelling(request):
    return request.param


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture(params=obvious.MEASURE_NAMES)
def case(request, kind, spelling):
    rng = np.random.default_rng(zlib.crc32(f"{request.param} {kind} {spelling}".encode()))
    dimensions = int(rng.choice([1, 2, 3, 9]))
    measure, distance = obvious.measures(dimensions)[request.param]
    points = awkward_points(kind, rng, 70, dimensions)
    if spelling == "wide" and not measure.treats_columns_alike:
        spelling = "sparse"
    return rng, measure, distance, points.tolist(), spelled(points, spelling)


def test_canopies_at_any_block_size(case):
    rng, measure, distance, points, block = case
    t1, t2 = thresholds_on_distances(points, distance, rng)
    expected = obvious.canopy_members(points, distance, t1, t2)
    moments = [obvious.mean_and_deviation([points[row] for row in rows]) for rows in expected]
    scale = np.abs(points).max()
    for size in (int(rng.integers(4, 30)), len(points)):
        canopy_pass = CanopyPass(Seeds(measure, Thresholds(t1, t2), CanopyLimit()))
        for part in slices(len(points), size):
            canopy_pass.observe(block[part])
        found = canopy_pass.canopies()
        assert found.counts.tolist() == [len(rows) for rows in expected]
        centers, radii = (first_columns(x, len(points[0])) for x in (found.centers, found.radii))
        np.testing.assert_allclose(centers, [m for m, _ in moments], rtol=0, atol=1e-14 * scale)
        np.testing.assert_allclose(radii, [d for _, d in moments], rtol=1e-9, atol=0)


def test_every_strategy_finds_the_same_pairs_and_nearest_centers(case):
    rng, measure, distance, points, block = case
    centers = points[:25]
    t1, t2 = thresholds_on_distances(points, distance, rng)
    matrix = np.array([[distance(point, center) for center in centers] for point in points])
    for rung in range(len(screens_for(measure, block[:25]))):
        search = Search(measure, block[:25])
        search._rung = rung
        assert_search_agrees(search, block, matrix, t1, t2)
    np.testing.assert_allclose(search.distances(block), matrix, rtol=1e-8, atol=measure.noise)


def assert_search_agrees(search, block, matrix, t1, t2):
    found = np.zeros(matrix.shape, dtype=int)
    for pairs in search.within(block, t1, t2):
        found[pairs.rows, pairs.centers] += 1 + pairs.close
    assert (found == (matrix < t1).astype(int) + (matrix < t2)).all()
    best, distances = search.nearest(block)
    assert best.tolist() == matrix.argmin(axis=1).tolist()
    np.testing.assert_allclose(distances, matrix.min(axis=1), rtol=1e-11, atol=0)


@pytest.mark.parametrize("name", obvious.MEASURE_NAMES[:-1])
@pytest.mark.parametrize("dimensions", [2, 12])
def test_many_centers_through_trees_tiles_and_changes_of_strategy(name, dimensions, kind):
    rng = np.random.default_rng(dimensions)
    measure, _ = obvious.measures(dimensions)[name]
    points = awkward_points(kind, rng, 1400, dimensions)
    centers, points = points[:1100], points[1100:]
    matrix = np.array([measure.between(np.tile(p, (len(centers), 1)), centers) for p in points])
    ordered = np.unique(np.append(matrix[matrix > 0], 1))
    for share in (0.002, 0.3):
        t1, t2 = ordered[int(share * len(ordered))], ordered[int(share * len(ordered) / 2)]
        assert_search_agrees(Search(measure, centers), points, matrix, t1, t2)


@pytest.mark.parametrize("name", obvious.MEASURE_NAMES)
def test_the_largest_radius_holds_every_pair(name, spelling):
    measure, _ = obvious.measures(3)[name]
    points = awkward_points("blobs", np.random.default_rng(0), 30, 3)
    block = spelled(points, spelling if measure.treats_columns_alike else "dense")
    for radius in (1e300, sys.float_info.max):
        assert sum(len(pairs.rows) for pairs in Search(measure, block).within(block, radius)) == 900


def test_a_tree_serves_many_centers_in_few_dimensions():
    measure, _ = obvious.measures(2)["euclidean"]
    assert screens_for(measure, np.zeros((1100, 2)))[0] is Tree


@pytest.mark.parametrize("name", ["euclidean", "manhattan", "cosine", "tanimoto", "minkowski 1.5"])
def test_short_documents_against_long_centers(name):
    rng = np.random.default_rng(1)
    measure, distance = obvious.measures(600)[name]
    centers = rng.random((5, 600)) * (rng.random((5, 600)) < 0.6)
    points = rng.random((30, 600)) * (rng.random((30, 600)) < 0.02)
    points[0] = centers[2]
    points[1] = centers[3] + 1e-9 * (centers[3] > 0)
    best, distances = Search(measure, spelled(centers, "wide")).nearest(spelled(points, "wide"))
    expected = [obvious.nearest(point, centers.tolist(), distance) for point in points.tolist()]
    assert best.tolist() == [position for position, _ in expected]
    np.testing.assert_allclose(distances, [d for _, d in expected], rtol=1e-11)


def test_one_point_at_a_time_and_blocks_prepared_ahead():
    rng = np.random.default_rng(5)
    measure, distance = obvious.measures(3)["euclidean"]
    points = awkward_points("lattice", rng, 120, 3)
    expected = [len(rows) for rows in obvious.canopy_members(points.tolist(), distance, 3, 2)]
    for size, ahead in ((1, 1), (7, 4), (30, 9)):
        canopy_pass = CanopyPass(Seeds(measure, Thresholds(3, 2), CanopyLimit()), threads=ahead)
        for part in slices(len(points), size):
            canopy_pass.observe(points[part])
        assert canopy_pass.canopies().counts.tolist() == expected


def test_the_timing_of_threads_changes_no_digit(monkeypatch):
    measure = obvious.measures(4)["euclidean"][0]
    points = np.random.default_rng(0).normal(size=(20_000, 4))

    def centers(is_prompt):
        def submit(pool, work, item):
            """Works at once, or only when the result is asked for."""
            result = cache(partial(work, item))
            if is_prompt:
                result()
            return SimpleNamespace(result=result)

        monkeypatch.setattr(ThreadPoolExecutor, "submit", submit)
        canopy_pass = CanopyPass(Seeds(measure, Thresholds(3, 2), CanopyLimit()), threads=2)
        for part in slices(len(points), 4_000):
            canopy_pass.observe(points[part])
        return canopy_pass.canopies().centers

    np.testing.assert_array_equal(centers(is_prompt=True), centers(is_prompt=False))


def test_classic_memberships(case):
    rng, measure, distance, points, block = case
    thresholds = Thresholds(*thresholds_on_distances(points, distance, rng))
    if max(distance(point, point) for point in points) >= thresholds.t2:
        thresholds = Thresholds(1e-9, 1e-9)  # above the rounding noise of an angle
    expected = obvious.classic_members(points, distance, thresholds.t1, thresholds.t2)
    seeds = Seeds(measure, thresholds, CanopyLimit())
    assert seeds.extend(block).tolist() == [rows[0] for rows in expected]
    members = [[] for _ in expected]
    for pairs in classic.memberships(seeds.search, thresholds, block):
        for row, canopy in zip(pairs.rows.tolist(), pairs.centers.tolist(), strict=True):
            members[canopy].append(row)
    assert members == expected


@pytest.mark.parametrize("name", ["cosine", "euclidean", "manhattan"])
@pytest.mark.parametrize("means", [False, True])
def test_documents_with_common_rare_and_trace_terms(name, means):
    rng = np.random.default_rng(2)
    points = np.zeros((400, 900))
    for row, topic in enumerate(rng.integers(60, size=400)):
        points[row, 100 + topic * 12 + rng.choice(12, 8, replace=False)] = rng.normal(3, 1, 8)
        points[row, rng.zipf(1.4, 6) % 900] = rng.normal(0, 1, 6)
    points[-1, 5:] = 0  # only common terms
    points[-1, 1] = 1
    centers = points[:120] + means * 0.02 * points[rng.integers(400, size=(120, 4))].sum(axis=1)
    measure, _ = obvious.measures(900)[name]
    matrix = np.array([measure.between(np.tile(p, (120, 1)), centers) for p in points])
    for share in (0.01, 0.02, 0.5):
        t1, t2 = np.sort(matrix.ravel())[[int(share * matrix.size), int(share * matrix.size / 1.5)]]
        search = Search(measure, spelled(centers, "wide"))
        assert_search_agrees(search, spelled(points, "wide"), matrix, t1, t2)


@pytest.mark.parametrize("name", ["euclidean", "cosine", "weightedeuclidean", "mahalanobis"])
@pytest.mark.parametrize("kind", [*KINDS, "flat"])
@pytest.mark.parametrize(("screen", "dimensions"), [(Grid, 8), (Projected, 100)])
def test_the_screens_for_thousands_of_centers(name, kind, screen, dimensions, monkeypatch):
    monkeypatch.setattr("mr_canopy.core.screens.projected._PATIENCE", 0)
    monkeypatch.setattr("mr_canopy.core.screens.grid._MOST_VISITED", 1)
    rng = np.random.default_rng(dimensions)
    measure, _ = obvious.measures(dimensions)[name]
    count = 4200 if screen is Grid else 600
    points = awkward_points("blobs" if kind == "flat" else kind, rng, count + 60, dimensions)
    if kind == "flat":  # few directions, which are none of the axes
        points = points[:, :5] @ rng.normal(size=(5, dimensions)) + points / 100
    centers, points = points[:count], points[count:]
    points[:20] = centers[:20] * (1 + 1e-9)
    matrix = np.array([measure.between(np.tile(p, (count, 1)), centers) for p in points])
    ordered = np.unique(np.append(matrix[matrix > 0], 1))
    assert screens_for(measure, centers)[0] is screen
    for share in (0.0005, 0.005):
        t1, t2 = ordered[int(share * len(ordered))], ordered[int(share * len(ordered) / 2)]
        assert_search_agrees(search := Search(measure, centers), points, matrix, t1, t2)
    if kind == "flat" and name != "cosine":
        assert search._rung == 0 and (screen is Grid or all(search._screen(0)._plans.values()))


@pytest.mark.parametrize("threads", [1, 3])
def test_new_seeds_beside_a_prepared_search(monkeypatch, threads):
    monkeypatch.setattr("mr_canopy.core.seeds._FEW_SEEDS", 5)
    monkeypatch.setattr("mr_canopy.core.seeds._PAIRS_PER_SEED", 3)
    measure, distance = obvious.measures(3)["euclidean"]
    points = awkward_points("blobs", np.random.default_rng(5), 300, 3)
    expected = [len(rows) for rows in obvious.canopy_members(points.tolist(), distance, 3, 1)]
    canopy_pass = CanopyPass(Seeds(measure, Thresholds(3, 1), CanopyLimit()), threads)
    for part in slices(len(points), 7):
        canopy_pass.observe(points[part])
    assert canopy_pass.canopies().counts.tolist() == expected


def test_many_small_splits_at_once(case):
    rng, measure, distance, points, block = case
    t1, t2 = thresholds_on_distances(points, distance, rng)
    splits = np.sort(rng.integers(12, size=len(points)))
    settings = CanopySettings.checked(measure, Thresholds(t1, t2), None, None, None, None)
    found, owners = small_splits.canopies_of_each(settings, block, splits, True)
    expected = []
    for split in np.unique(splits):
        own = [points[row] for row in np.flatnonzero(splits == split)]
        for id_, rows in enumerate(obvious.canopy_members(own, distance, t1, t2)):
            expected.append((split, id_, len(rows), np.mean([own[row] for row in rows], axis=0)))
    *numbers, centers = zip(*expected, strict=True)
    assert [tuple(column) for column in (owners, found.ids, found.counts)] == numbers
    scale = np.abs(points).max()
    np.testing.assert_allclose(
        first_columns(found.centers, len(points[0])), centers, atol=1e-14 * scale
    )
