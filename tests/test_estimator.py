import doctest
import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import check_estimator

from mr_canopy import Canopy, CanopyError, estimator
from tests import obvious
from tests.helpers import blobs

POINTS = blobs(5, 40, 3, box=6)


@pytest.mark.filterwarnings("ignore:with no thresholds")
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
    labels = Canopy(t2=0.1, metric="cosine").fit_predict([[1, 0], [0, 0], [0, 1]])
    assert labels.tolist() == [0, -1, 1]


@pytest.mark.parametrize(
    ("theirs", "parameters", "ours"),
    [("cityblock", None, "manhattan"), ("minkowski", {"p": 2}, "euclidean")],
)
def test_scikit_learns_names_for_measures(theirs, parameters, ours):
    found = Canopy(t2=4, metric=theirs, metric_params=parameters).fit_transform(POINTS)
    np.testing.assert_allclose(found, Canopy(t2=4, metric=ours).fit_transform(POINTS))


@pytest.mark.parametrize(
    "wrong",
    [{"t2": "2"}, {"cluster_filter": -1}, {"n_jobs": 1.5}, {"max_canopies": 2.5}, {"metric": max}],
)
def test_a_wrong_parameter_is_named(wrong):
    with pytest.raises((TypeError, ValueError), match=f"^{min(wrong)}"):
        Canopy(**wrong).fit(POINTS)


def test_the_limit_holds_for_counted_centres():
    with pytest.raises(CanopyError, match="7 clusters are more than"):
        Canopy(max_canopies=3).fit(blobs(7, 50, 4))


def test_a_fit_that_fails_leaves_it_unfitted():
    model = Canopy(t2=3).fit(POINTS).set_params(max_canopies=1)
    with pytest.raises(CanopyError, match="more than 1 canopies"):
        model.fit(POINTS)
    with pytest.raises(NotFittedError):
        model.predict(POINTS)


def test_a_partial_fit_that_fails_keeps_the_centres_but_cannot_be_continued():
    model = Canopy(t2=1, max_canopies=2).partial_fit([[0], [5]])
    with pytest.raises(CanopyError, match="more than 2 canopies"):
        model.partial_fit([[0.5], [9]])
    assert model.predict([[4]]).tolist() == [1]
    with pytest.raises(ValueError, match="start again with fit"):
        model.partial_fit([[0.5]])


def test_it_warns_of_fixed_centres_and_of_a_filter_that_leaves_none():
    with pytest.warns(UserWarning, match="the first data fixed the centres"):
        Canopy().partial_fit(blobs(7, 50, 4)).partial_fit(np.full((9, 4), 1e3))
    with pytest.warns(UserWarning, match="the largest has 2 members"):
        Canopy(t2=1, cluster_filter=2).fit([[0], [0], [5]])
