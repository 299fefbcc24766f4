"""The parts that pick centres give what the obvious versions give."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from mr_canopy.core import coarse, lattice, many_centers, selection
from mr_canopy.core.lattice import Lattice
from mr_canopy.core.measures import Euclidean
from mr_canopy.core.projection import principal_components
from tests import obvious
from tests.core.cases import KINDS, awkward_points, spelled


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("is_fine", [False, True])
def test_arithmetic_on_a_lattice_is_that_of_whole_numbers(kind, is_fine):
    points = awkward_points(kind, np.random.default_rng(0), 200, 40)
    grid = Lattice.around(Euclidean(), points[:50], is_fine)
    points[-1] *= -1e6  # far beyond the lattice
    whole = grid.snapped(points).astype(np.int64)
    floats = whole.astype(grid.floats)
    squares = ((whole[:, None] - whole[-20:]) ** 2).sum(axis=2)
    best, costs = lattice.nearest(floats, floats[-20:])
    # Half of each centre's squared norm is rounded up, which can add 1 to a squared distance.
    assert set(squares[np.arange(200), best] - squares.min(axis=1)) <= {0, 1}
    assert abs(costs - squares.min(axis=1)).max() <= 1
    assert lattice.exact_sum(costs) == sum(map(int, costs))
    sums = [whole[best == center].sum(axis=0).tolist() for center in range(20)]
    assert lattice.sums_by(best, 20, floats).tolist() == sums


def test_each_centre_is_listed_in_its_nearest_coarse_canopy():
    centers = np.random.default_rng(0).integers(-400, 400, (900, 5)).astype(np.float32)
    canopies = coarse.canopies_of(centers, 30)
    lists = coarse.centers_by_canopy(canopies, centers)
    homes = cdist(centers, canopies).argmin(axis=1)
    assert all(center in lists[home] for center, home in enumerate(homes))
    assert max(map(len, lists)) < len(centers) / 4


@pytest.mark.parametrize("seed", range(3))
def test_joining_in_rounds_costs_about_what_wards_method_does(seed):
    points = np.random.default_rng(seed).integers(-999, 999, (40, 3)).astype(float)
    labels = many_centers._joined(points.copy(), np.ones(40), 20, np.zeros((1, 3)), threads=1)

    def cost(groups):
        return sum(points[rows].var(axis=0).sum() * len(rows) for rows in groups)

    assert set(labels) == set(range(20))
    found = [np.flatnonzero(labels == label) for label in range(20)]
    assert cost(found) < 1.05 * cost(obvious.ward_groups(points, 20))


@pytest.mark.parametrize("k", [1, 7, 40])
def test_the_lazy_choice_of_candidates_is_the_greedy_one(k):
    rng = np.random.default_rng(k)
    candidates, sizes = rng.normal(size=(90, 4)), rng.uniform(1, 9, 90)
    expected = obvious.most_saving(cdist(candidates, candidates, "sqeuclidean"), sizes, k)
    assert selection._most_saving(Euclidean(), candidates, sizes, k).tolist() == expected


@pytest.mark.parametrize("spelling", ["dense", "wide"])
def test_principal_components_are_those_of_a_full_decomposition(spelling):
    points = np.random.default_rng(0).normal(size=(200, 40)) * 0.7 ** np.arange(40) + 3
    left, spread, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    scores, shares = principal_components(spelled(points, spelling), 3)
    np.testing.assert_allclose(abs(scores), abs(left * spread)[:, :3], atol=1e-8)
    np.testing.assert_allclose(shares, spread[:3] ** 2 / (spread**2).sum())
