"""The functions on data in memory, and what their results can do."""

import gc
import os

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

import mr_canopy
from tests.helpers import SAMPLES, blobs

POINTS = blobs(3, 40, 4)
FORMS = [np.array, np.ndarray.tolist, sparse.coo_matrix, sparse.csr_array, pd.DataFrame]


@pytest.mark.parametrize("form", [*FORMS, lambda points: pa.table(list(points.T), list("abcd"))])
def test_any_form_of_the_data_gives_the_files_result(tmp_path, form):
    np.save(tmp_path / "a.npy", POINTS)
    expected = mr_canopy.canopy(tmp_path / "a.npy", t2=9, measure="euclidean")
    result = mr_canopy.canopy(form(POINTS), t2=9, measure="euclidean")
    assert list(result.assignments.cluster) == list(expected.assignments.cluster)
    for model in (result, expected):
        assert list(model.predict(form(POINTS[::-1]))) == list(expected.assignments.cluster)[::-1]


@pytest.mark.parametrize(
    "index",
    [pd.RangeIndex(500, 620), pd.Index(np.arange(120) ** 2 * 0.5, name="t"), pd.Index(["a"] * 120)],
)
def test_a_dataframe_gets_its_own_index_and_columns_back(index):
    frame = pd.DataFrame(POINTS, index, list("abcd"))
    frame = frame.assign(note=["x", 1, None] * 40, kind=pd.Categorical(["p", "q"] * 60))
    result = mr_canopy.kmeans(frame, k=3)
    assert result.clusters.centers.shape == (3, 4)
    assert list(result.assignments) == [*frame, "cluster", "distance"]
    kept = [*"abcd", "kind"]
    pd.testing.assert_frame_equal(result.assignments[kept], frame[kept])


def test_a_stored_result_opens_and_predicts(tmp_path):
    frame = pd.read_csv(SAMPLES / "iris.csv")
    frame.iloc[3, 0] = np.nan
    made = mr_canopy.kmeans(frame, tmp_path, k=3, missing="mean", scale="standard", clustering=True)
    loaded = mr_canopy.load(tmp_path)
    assert np.array_equal(loaded.clusters.centers, made.clusters.centers)
    for data in (frame, frame[frame.columns[::-1]], frame.values[:, :4]):
        assert list(loaded.predict(data)) == list(loaded.assignments.cluster)
    with pytest.raises(mr_canopy.CanopyError, match="the points have 3"):
        loaded.predict(np.ones((2, 3)))


def test_results_chain_and_a_temporary_one_goes_with_its_object():
    texts = pd.read_json(SAMPLES / "texts.jsonl", lines=True)
    topics = mr_canopy.kmeans(mr_canopy.vectorize(texts), k=3, measure="cosine")
    assert list(topics.assignments.id) == list(texts.id)
    assert len(mr_canopy.density(POINTS, k=3).assignments.logDensity) == len(POINTS)
    assert mr_canopy.suggest(POINTS).canopies == 3
    folder = topics.output
    del topics
    gc.collect()
    assert not os.path.exists(folder)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ([[1, 2], [3]], "neither paths nor a matrix"),
        (np.array([[1.0], [np.nan]]), "the array, row 2"),
        (np.ones((2, 2, 2)), "must be a matrix"),
        (np.ones((2, 2), complex), "neither paths nor a matrix"),
        (pd.DataFrame({"a": []}), "empty"),
    ],
)
def test_bad_data_is_named(data, cause):
    with pytest.raises(mr_canopy.CanopyError, match=cause):
        mr_canopy.canopy(data, t2=1)


def test_a_result_with_no_assignments_says_how_to_get_them(tmp_path):
    with pytest.raises(mr_canopy.CanopyError, match="table="):
        print(mr_canopy.canopy(POINTS, tmp_path, t2=99).assignments)


def test_dir_shows_the_api():
    assert {"Canopy", "assign", "canopy", "load"} <= set(dir(mr_canopy))
    assert all(getattr(mr_canopy, name) for name in dir(mr_canopy))


def test_threads_do_not_change_the_estimators_result():
    one, two = (mr_canopy.Canopy(9, 8, n_jobs=jobs).fit(blobs(9, 4000, 3)) for jobs in (1, 2))
    assert np.array_equal(one.labels_, two.labels_)
