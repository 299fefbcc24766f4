"""The canopies that `dedupe` chooses compare as many of the close pairs as they promise."""

import math

import numpy as np
from scipy.spatial.distance import pdist, squareform

from mr_canopy.core.duplicates import blocking
from mr_canopy.core.measures import Euclidean
from mr_canopy.core.sampling import Sampler


def chosen_for(points, within):
    sampler = Sampler(points)
    sample = sampler.of([sampler.draw(points)])
    return blocking.chosen(Euclidean(), sample, len(points), within, 0.99, is_wary=True, threads=1)


def test_near_copies_do_not_make_other_pairs_look_easy_to_find(monkeypatch):
    for cost in ("_QUICK", "_ROW", "_VALUE"):
        monkeypatch.setattr(blocking, cost, 0)
    rng = np.random.default_rng(0)
    items = rng.normal(size=(400, 8)) @ np.linalg.qr(rng.normal(size=(200, 8)))[0].T
    points = items.repeat(8, axis=0) + rng.normal(0, 2e-3, (3200, 200))
    plan = chosen_for(points, within=1.5)

    rows, canopies, homes = plan.memberships(plan.sketcher(points))
    is_in = np.zeros((len(points), len(plan.canopies)), dtype=bool)
    is_in[rows, canopies] = True
    first, second = np.nonzero(squareform(pdist(items) < 1.5))
    first, second = 8 * first, 8 * second
    assert plan.recalls is not None
    assert (is_in[first, homes[second]] | is_in[second, homes[first]]).mean() > 0.98


def test_a_distance_far_wider_than_the_data_puts_each_row_in_every_canopy():
    plan = chosen_for(np.random.default_rng(0).normal(size=(60, 100)), within=1e60)
    assert (plan.margin, plan.copies) == (math.inf, len(plan.canopies))
