"""Many clusters, many files and long texts."""

import json
import sys

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import mr_canopy
from mr_canopy.core import tokens
from mr_canopy.driver import rough_kmeans, sampling
from mr_canopy.inputs import cache, reading
from tests.helpers import blobs, clusters_in, points_in, snapshot, write_points


@pytest.fixture
def rough(monkeypatch):
    """Makes 150 clusters many, and 3,000 points more than a sample."""
    monkeypatch.setattr(rough_kmeans, "_ALWAYS", 150)
    monkeypatch.setattr(sampling, "_rows_for", lambda k: 1500)
    monkeypatch.setattr(cache, "_WORTHWHILE_BYTES", 0)


@pytest.mark.parametrize("measure", ["euclidean", "cosine", "weightedeuclidean"])
def test_rough_iterations_end_in_an_exact_assignment(rough, measure):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(4000, 6)) * rng.uniform(1, 2, 6) + 1
    weights = {"weights": np.arange(6.0)} if measure.startswith("w") else {}
    result = mr_canopy.kmeans(points, k=150, measure=measure, **weights)
    assert result.approximate and result.converged
    centers, table = result.clusters.centers, result.assignments
    exact = [result.measure.between(np.tile(p, (150, 1)), centers) for p in points]
    assert list(table.cluster) == list(np.argmin(exact, axis=1))
    assert list(table.distance) == list(np.min(exact, axis=1))
    assert list(result.clusters.counts) == list(np.bincount(table.cluster))
    means = [points[table.cluster == at].mean(axis=0) for at in range(150)]
    assert np.median(abs(centers - means)) < 0.05
    if measure == "euclidean":
        assert result.cost < 1.04 * KMeans(150, random_state=0).fit(points).inertia_


@pytest.mark.parametrize("command", ["kmeans -x 3", "canopy"])
@pytest.mark.parametrize("measure", ["euclidean", "cosine"])
def test_no_split_or_runner_changes_them(rough, cli, command, measure):
    np.save("a.npy", np.random.default_rng(0).normal(size=(4000, 20)))
    flags = f"{command} -k 150 -dm {measure} -cl -i a.npy"
    cli(flags, "-o one -r inline")
    cli(flags, "-o many --split-size 70000")
    cli(flags, "-o sent -- --python-bin", sys.executable)  # whose tasks keep no cache
    assert [key for key, _ in points_in("one")] == [key for key, _ in points_in("sent")]
    assert [key for key, _ in points_in("one")] == [key for key, _ in points_in("many")]


@pytest.mark.parametrize("far", [0, 1e3, 1e5, 1e13])
def test_every_separate_cluster_is_found_even_if_the_sample_missed_it(rough, far):
    rng = np.random.default_rng(1)
    labels = np.append(np.repeat(np.arange(140), 100), np.arange(140, 150))
    centers = rng.uniform(-300, 300, (150, 8))
    centers[140:] += far * np.eye(10, 8) - far * np.eye(10, 8, -8)
    result = mr_canopy.kmeans(centers[labels] + rng.normal(size=(len(labels), 8)), k=150)
    assert adjusted_rand_score(labels, result.assignments.cluster) > 0.999


def test_more_clusters_than_distinct_points_are_still_refused(rough):
    with pytest.raises(mr_canopy.CanopyError, match="of which there are 100"):
        mr_canopy.kmeans(np.repeat(blobs(10, 10, 2), 30, axis=0), k=150)


def test_a_given_delta_replaces_the_rule_on_cost(rough):
    points = np.random.default_rng(0).normal(size=(4000, 6))
    usual, longer = (mr_canopy.kmeans(points, k=150, convergence_delta=d) for d in (None, 0))
    assert longer.iterations > usual.iterations and longer.cost < usual.cost


@pytest.mark.parametrize("flags", ["-cl", "--table csv", "--table csv --skip-bad-records"])
@pytest.mark.parametrize("kind", ["json", "csv", "npy"])
def test_small_files_read_together_give_what_they_give_apart(
    cli, tmp_path, monkeypatch, kind, flags
):
    cuts = np.cumsum([1, 7, 0, 30, 400, 3, 12, 12, 5])
    for number, part in enumerate(np.split(blobs(6, 80, 3, box=6), cuts)):
        (path := tmp_path / "in" / f"day={number // 3}" / f"{number}").parent.mkdir(
            parents=True, exist_ok=True
        )
        if kind == "json":
            write_points(path, part)
        elif kind == "npy":
            np.save(path, part)
        else:
            rows = "".join(f"{x},{y},{z}\n" for x, y, z in part.tolist())
            path.write_text(
                "x,y,z\n" + rows + ("?,1,1\n" if "skip" in flags and number == 3 else "")
            )
    command = f"canopy -dm euclidean -t1 4 -t2 3 -t3 2 -t4 1.5 --json -i in {flags}"
    together = json.loads(cli(command, "-o together").out)
    monkeypatch.setattr(reading, "_SMALL_BYTES", 0)
    assert (
        json.loads(cli(command, "-o apart").out)["mapper_canopies"] == together["mapper_canopies"]
    )
    for ours, theirs in zip(clusters_in("together"), clusters_in("apart"), strict=True):
        assert (ours["n"], ours["center"]) == (theirs["n"], pytest.approx(theirs["center"]))
    ours, theirs = (mr_canopy.load(name).assignments.round(9) for name in ("together", "apart"))
    assert ours.equals(theirs)
    assert snapshot("together/skipped") == snapshot("apart/skipped")


def test_a_long_text_is_counted_in_pieces_as_it_is_whole(monkeypatch):
    texts = [
        "Don't stop 3,000.5 e.g. 中文字符。ひらがなカタカナ a_b/c!ΟΔΟΣ e\u0301中\u0301 " * 9,
        "",
        "x y",
    ]
    whole = tokens.TermCounter()
    expected = whole.count(texts).toarray()
    for size in range(1, 30):
        monkeypatch.setattr(tokens, "_LONGEST_PIECE", size)
        assert np.array_equal(tokens.TermCounter((), whole.terms).count(texts).toarray(), expected)
