"""`assign`, `canopy -c` and `--membership seed`."""

import json

import numpy as np
import pytest
from sklearn.metrics import silhouette_score

import mr_canopy
from tests import obvious
from tests.helpers import CASES, SAMPLES, blobs, clusters_in, points_in, snapshot, write_points

METHODS = ["", "-xm sequential", "--algorithm classic", "--algorithm classic --order input"]


def test_assign_moves_nothing(cli):
    cli("kmeans -k 3 -dm euclidean -o old -i", CASES / "train.csv")
    before, centers = snapshot("old"), {c["id"]: c["center"] for c in clusters_in("old")}
    cli("assign -c old -o out -i", CASES / "new_drift.csv")
    assert centers[points_in("out")[0][0]] == pytest.approx([0, 0], abs=0.2)
    assert snapshot("old") == before

    flags = "assign -c old -o out -ow --max-distance 6 --table csv --json -i"
    summary = json.loads(cli(flags, CASES / "new_drift.csv").out)
    assert (summary["points"], summary["rejected"]) == (9, 5)
    table = mr_canopy.load("out").assignments
    assert list(table.cluster == -1) == list(table.distance.isna()) == list(table.x == -9)


def test_assign_uses_the_stored_scale_and_columns(cli):
    import pandas as pd

    cli("kmeans -k 3 -o old --table csv -i", CASES / "scales.csv")
    source = pd.read_csv(CASES / "scales.csv")
    source[source.columns[::-1]].assign(extra=np.linspace(0, 1e9, 60))[:20].to_parquet("new")
    cli("assign -c old -o out --table csv -i new")
    old, new = (mr_canopy.load(name).assignments for name in ("old", "out"))
    assert list(new.cluster) == list(old.cluster[:20])
    assert list(new.distance) == list(old.distance[:20])


def test_assign_takes_mahouts_clusters(cli):
    cli("kmeans -k 3 -dm manhattan -cl -o old -i", SAMPLES / "iris.csv")
    cli("export -i old -o mahouts")
    cli("assign -c mahouts -o out -i", SAMPLES / "iris.csv")
    assert points_in("out") == points_in("old")


@pytest.mark.parametrize("method", METHODS)
def test_a_daily_run_keeps_the_old_clusters_and_adds_the_new(cli, tmp_path, method):
    points = blobs(5, 100, 3)
    first = mr_canopy.kmeans(points, k=5).predict(points)
    write_points(tmp_path / "monday", points[first < 3])
    write_points(tmp_path / "tuesday", points[first > 0])
    cli("canopy -dm euclidean -t2 9 -i monday -o old", method)
    assert "Of which new:   2" in cli("canopy -c old -i tuesday -o new -cl --split-size 4000").out
    old, new = clusters_in("old"), clusters_in("new")
    assert [(c["id"], c["center"]) for c in new[:3]] == [(c["id"], c["center"]) for c in old]
    assert [c["id"] for c in new] == [0, 1, 2, 3, 4]
    assert sorted(c["n"] for c in new) == [0, 100, 100, 100, 100]
    assert "Of which new:   0" in cli("canopy -c new -i monday -o again").out


@pytest.mark.parametrize("measure", ["euclidean", "manhattan", "cosine", "squaredeuclidean"])
@pytest.mark.parametrize("dimensions", [2, 30])
def test_old_clusters_with_no_thresholds_give_their_own_width(measure, dimensions):
    centers = np.eye(dimensions)[:2] * 100
    points = np.random.default_rng(0).normal(size=(900, dimensions))
    points += np.repeat([*centers, -centers[0]], 300, axis=0)
    old = mr_canopy.kmeans(points[:600], k=2, measure=measure)
    new = mr_canopy.canopy(points, clusters=old, cluster_filter=20)
    labels = np.array(new.assignments.cluster)
    assert list(labels[:600]) == list(old.assignments.cluster) and labels[600:].min() >= 2


@pytest.mark.parametrize("method", METHODS[1:])
def test_every_point_is_within_t2_of_its_seed(cli, tmp_path, method):
    points = np.random.default_rng(0).uniform(0, 10, (1500, 2)).round(3)
    write_points(tmp_path / "a", points[:1000])
    write_points(tmp_path / "b", points + np.array([5, 0]))
    cli("canopy -dm euclidean -t1 3 -t2 1 --membership seed -cl -i a -o old", method)
    cli("canopy -c old -cl -i b -o new --split-size 9000")
    distance = obvious.measures(2)["euclidean"][1]
    for result in ("old", "new"):
        seeds = [cluster["seed"] for cluster in clusters_in(result)]
        for key, point in points_in(result):
            assert (key, point["distance"]) == obvious.nearest(point["vector"], seeds, distance)
            assert point["distance"] < 1
    for cluster in clusters_in("old"):
        assert points[int(cluster["seedName"][1:])].tolist() == cluster["seed"]
    assert clusters_in("new")[0]["seedName"] == clusters_in("old")[0]["seedName"]
    cli("assign -c old --membership seed -i a -o assigned")
    assert points_in("assigned") == points_in("old")


def test_a_point_whose_seed_was_filtered_out_is_in_no_cluster(cli, tmp_path):
    write_points(tmp_path / "a", [[0], [50], [50.5]], names=False)
    cli("canopy -i a -o out -t2 1 -cf 1 -xm sequential --membership seed -cl")
    assert [key for key, _ in points_in("out")] == [-1, 1, 1]
    assert clusters_in("out")[0]["seedName"] == "a:1"


def test_by_seed_a_canopy_counts_the_points_that_it_was_given(cli, tmp_path):
    write_points(tmp_path / "a", [[0], [1], [3], [4], [5]])
    cli("canopy -i a -o out -dm euclidean -t1 9 -t2 2.5 -xm sequential --membership seed -cl")
    assert [key for key, _ in points_in("out")] == [0, 0, 1, 1, 1]
    assert [cluster["n"] for cluster in clusters_in("out")] == [2, 3]


def test_membership_by_seed_chooses_an_algorithm_that_has_seeds(cli, tmp_path):
    write_points(tmp_path / "a", blobs(3, 20, 2))
    by_seed = "canopy -i a -dm euclidean -t2 2 --membership seed -cl"
    assert "classic" in cli(by_seed, "-o chosen").out
    cli(by_seed, "-o named --algorithm classic")
    assert points_in("chosen") == points_in("named")
    assert "-xm sequential" in cli(by_seed, "-o x --algorithm mahout", fails=True).err


@pytest.mark.parametrize("measure", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize(
    ("clusters", "size", "dimensions", "error"),
    [(3, 50, 2, 1e-4), (5, 900, 2, 0.03), (300, 15, 12, 0.05)],
)
def test_the_silhouette_is_near_the_true_one(measure, clusters, size, dimensions, error):
    points = blobs(clusters, size, dimensions, box=5)
    result = mr_canopy.kmeans(points, k=clusters, measure=measure)
    true = silhouette_score(points, result.assignments.cluster, metric=measure)
    assert result.silhouette == pytest.approx(true, abs=error)
    if measure != "cosine":
        assert result.cost == pytest.approx((result.assignments.distance**2).sum())


def test_the_summary_is_the_same_on_any_cores(cli, tmp_path):
    write_points(tmp_path / "a", blobs(8, 500, 3, box=6))
    ways = ("-r inline", "--split-size 20000")
    first, second = (cli("kmeans -k 8 -i a -o out -ow --json -q", way).out for way in ways)
    assert json.loads(first) == json.loads(second)


@pytest.mark.parametrize(
    "command",
    ["canopy -o out --trace", "kmeans -o out", "density -k 3 -o out", "suggest", "export -o out"],
)
def test_json_is_all_that_is_printed(cli, command):
    assert json.loads(cli(command, "--json -i", SAMPLES / "iris.csv").out)["points"] == 150


def test_the_limit_on_canopies_holds_for_counted_centres_too(cli):
    for flags in ("", "-k 3"):
        refusal = cli(
            "canopy -o out --max-canopies 1", flags, "-i", SAMPLES / "iris.csv", fails=True
        )
        assert "--max-canopies" in refusal.err
