"""The canopies that `dedupe` chooses compare as many of the close pairs as they promise."""

import math

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from mr_canopy.core.duplicates import blocking
from mr_canopy.core.measures import Euclidean
from mr_canopy.core.sampling import Sampler
from tests.helpers import with_copies


@pytest.fixture
def narrow(monkeypatch):
    """Sending rows costs nothing, and being exact is worth nothing."""
    for cost in ("_QUICK", "_ROW", "_VALUE"):
        monkeypatch.setattr(blocking, cost, 0)


def chosen_for(points, within):
    sampler = Sampler(points)
    sample = sampler.of([sampler.draw(points)])
    return blocking.chosen(Euclidean(), sample, len(points), within, 0.99, is_wary=True, threads=1)


def share_compared(plan, first, second):
    def sent(points):
        rows, canopies, homes = plan.memberships(plan.sketcher(points))
        return set(zip(rows, canopies, strict=True)), homes

    (ours, our_homes), (theirs, their_homes) = sent(first), sent(second)
    pairs = enumerate(zip(our_homes, their_homes, strict=True))
    return np.mean([(at, b) in ours or (at, a) in theirs for at, (a, b) in pairs])


def test_near_copies_do_not_make_other_pairs_look_easy_to_find(narrow):
    rng = np.random.default_rng(0)
    items = rng.normal(size=(400, 8)) @ np.linalg.qr(rng.normal(size=(200, 8)))[0].T
    plan = chosen_for(items.repeat(8, axis=0) + rng.normal(0, 2e-3, (3200, 200)), within=1.5)
    first, second = np.nonzero(squareform(pdist(items) < 1.5))
    assert plan.recalls is not None and share_compared(plan, items[first], items[second]) > 0.98


def test_pairs_that_differ_as_the_data_varies_are_found_though_the_sample_has_none(narrow):
    points, moves = (with_copies(8000, 100, seed, spread=9) for seed in (0, 1))
    points, moves = (some / np.linalg.norm(some, axis=1)[:, None] for some in (points, moves))
    plan = chosen_for(points[:4000], within=0.3)
    assert plan.recalls is not None
    assert share_compared(plan, points[4000:], points[4000:] + 0.29 * moves[4000:]) > 0.985


def test_a_distance_far_wider_than_the_data_puts_each_row_in_every_canopy():
    plan = chosen_for(np.random.default_rng(0).normal(size=(60, 100)), within=1e60)
    assert (plan.margin, plan.copies) == (math.inf, len(plan.canopies))
