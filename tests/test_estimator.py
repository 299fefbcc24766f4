import doctest
import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.utils.estimator_checks import check_estimator

from mr_canopy import Canopy, estimator
from tests import obvious
from tests.helpers import blobs

POINTS = blobs(5, 40, 3, box=6)


def test_scikit_learns_own_checks():
    results = check_estimator(Canopy())
    assert {result["status"] for result in results} <= {"passed", "skipped"}


def test_the_example_in_its_docstring():
    assert doctest.testmod(estimator) == (0, 1)


@pytest.mark.parametrize("spell", [np.array, sparse.csr_matrix, sparse.coo_array])
def test_it_is_the_sequential_pass(spell):
    members = obvious.canopy_members(POINTS.tolist(), obvious.measures(3)["manhattan"][1], 6, 4)
    centers = [POINTS[rows].mean(axis=0) for rows in members if len(rows) > 2]
    fitted = Canopy(6, 4, metric="manhattan", cluster_filter=2).fit(spell(POINTS))
    table = cdist(POINTS, centers, "cityblock")
    assert sparse.issparse(fitted.cluster_centers_) == (spell is not np.array)
    np.testing.assert_allclose(fitted.transform(spell(POINTS)), table)
    assert (
        fitted.labels_.tolist() == fitted.predict(POINTS).tolist() == table.argmin(axis=1).tolist()
    )


def test_partial_fits_add_up_to_one_fit_even_across_a_pickle():
    whole, parts = Canopy(3, 2).fit(POINTS), Canopy(3, 2)
    for part in np.array_split(POINTS, 7):
        parts = pickle.loads(pickle.dumps(parts.partial_fit(part)))
    np.testing.assert_allclose(parts.cluster_centers_, whole.cluster_centers_)
    assert parts.cluster_sizes_.tolist() == whole.cluster_sizes_.tolist()


def test_earlier_centres_are_not_changed_by_a_later_fit():
    fitted = Canopy(3, 2).partial_fit(POINTS[:50])
    centers, copy = fitted.cluster_centers_, fitted.cluster_centers_.copy()
    fitted.partial_fit(POINTS[50:])
    assert (centers == copy).all()


def test_thresholds_are_chosen_and_zero_vectors_have_no_label():
    assert len(Canopy().fit(blobs(7, 50, 4)).cluster_centers_) == 7
    assert Canopy(t2=0.1, metric="cosine").fit_predict([[1, 0], [0, 0], [0, 1]]).tolist() == [
        0,
        -1,
        1,
    ]
