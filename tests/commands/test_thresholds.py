"""`suggest`, thresholds that are left out, and `-k`."""

import numpy as np
import pytest

import mr_canopy
from tests.helpers import SAMPLES, blobs, clusters_in, points_in, write_points


@pytest.mark.parametrize(
    ("clusters", "dimensions", "unit", "measure"),
    [
        (3, 2, 1e-6, None),
        (3, 200, 1, "euclidean"),
        (20, 2, 1e6, "manhattan"),
        (60, 10, 1, "cosine"),
        (300, 5, 1e3, None),
    ],
)
def test_without_thresholds_the_blobs_are_found(tmp_path, clusters, dimensions, unit, measure):
    np.save(
        tmp_path / "points.npy",
        unit * blobs(clusters, 3000 // clusters + 10, dimensions, seed=clusters, box=400),
    )
    result = mr_canopy.canopy(tmp_path / "points.npy", tmp_path / "out", measure=measure)
    assert len(result.clusters) == pytest.approx(clusters, rel=0.1)
    assert f"T2 {result.thresholds['t2']:g}" in result.notices[0]


def test_rounded_values_are_not_taken_for_clusters(tmp_path):
    np.save(tmp_path / "blobs.npy", blobs(4, 2000, 2).round())
    np.save(tmp_path / "flat.npy", np.random.default_rng(0).integers(0, 12, (5000, 2)))
    assert mr_canopy.suggest(tmp_path / "blobs.npy").canopies == 4
    assert not mr_canopy.suggest(tmp_path / "flat.npy").found_structure
    assert mr_canopy.suggest(SAMPLES / "example.jsonl").canopies == 2


def test_the_merge_does_not_join_near_neighbours(tmp_path):
    assert len(mr_canopy.canopy(SAMPLES / "plane.csv", tmp_path, measure="euclidean").clusters) == 5


@pytest.mark.parametrize("dimensions", [1, 2, 20])
@pytest.mark.parametrize("shape", ["uniform", "normal"])
def test_suggest_says_when_there_is_no_structure(cli, tmp_path, dimensions, shape):
    np.save(
        tmp_path / "points.npy",
        getattr(np.random.default_rng(dimensions), shape)(size=(2000, dimensions)),
    )
    assert "no cluster structure" in cli("suggest -i points.npy").out


def test_the_sample_spans_a_sorted_file_and_ignores_splits(cli, tmp_path):
    points = blobs(12, 4000, 2, box=1000)
    np.save(tmp_path / "points.npy", points[np.argsort(points[:, 0])])
    shown = cli("suggest -i points.npy -dm euclidean --plot curve.png").out
    assert "Sampled:        20,000" in shown
    assert "(about 12 canopies)" in shown
    assert cli("suggest -i points.npy -dm euclidean --split-size 50000").out == shown
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")


def test_suggest_aims_at_k_and_takes_sparse_data():
    assert mr_canopy.suggest(SAMPLES / "iris.csv", k=10).canopies in range(9, 13)
    assert mr_canopy.suggest(SAMPLES / "sparse.jsonl", measure="cosine").canopies == 3


@pytest.mark.parametrize("rows", [[[1, 2]], [[1, 2]] * 5, [[1, 2], [3, 4]]])
def test_the_smallest_inputs_need_no_thresholds(cli, tmp_path, rows):
    write_points(tmp_path / "points", rows)
    cli("canopy -i points -o out")
    assert sum(cluster["n"] for cluster in clusters_in("out")) == len(rows)


@pytest.mark.parametrize(("given", "used"), [("-t2 4", "T1 5, T2 4"), ("-t1 5", "T1 5, T2 4")])
def test_one_threshold_gives_the_other(cli, given, used):
    assert used in cli("canopy -dm euclidean -o out -i", SAMPLES / "iris.csv", given).out


@pytest.mark.parametrize("k", [1, 3, 40, 147])
def test_k_gives_exactly_that_many_with_their_nearest_points(cli, k):
    cli(f"canopy -k {k} -cl -o out -i", SAMPLES / "iris.csv")
    sizes = np.bincount([key for key, _ in points_in("out")]).tolist()
    assert [(c["id"], c["n"]) for c in clusters_in("out")] == list(enumerate(sizes))
    assert len(sizes) == k
    assert min(sizes) > 0


def test_k_finds_a_far_cluster_that_the_sample_missed(tmp_path):
    far = [[1e4 * step, 0] for step in range(1, 6)]
    np.save(tmp_path / "points.npy", np.vstack([blobs(1, 200_000, 2), far]))
    result = mr_canopy.canopy(tmp_path / "points.npy", tmp_path / "out", k=6)
    assert sorted(result.clusters.counts) == [1, 1, 1, 1, 1, 200_000]


def test_under_cosine_multiples_of_a_point_are_one_point(cli, tmp_path):
    write_points(tmp_path / "points", [[step * 0.1, step * 0.3] for step in range(1, 9)] + [[1, 0]])
    assert "of which there are 2" in cli("canopy -i points -o out -k 3 -dm cosine", fails=True).err
