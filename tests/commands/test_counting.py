"""The number of clusters, with no thresholds and no k."""

import math

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score

import mr_canopy
from mr_canopy.core.valleys import certainty_of_valley
from tests.helpers import CASES, CONFORMANCE, SAMPLES, clusters_in, points_in, write_points

CORNERS = np.array([[0, 0], [1, 0], [0, 1], [1, 1], [2, 0.5]])


def mixture(kind):
    """Five clusters, under some hardship."""
    rng = np.random.default_rng(7)
    labels, noise = rng.integers(5, size=2500), rng.normal(size=(2500, 2))
    if kind == "touching":
        return 4 * CORNERS[labels] + noise
    if kind == "copied":
        return np.repeat(6 * CORNERS[labels] + noise, 8, axis=0)
    if kind == "rounded":
        return (7 * CORNERS[labels] + noise).round()
    if kind == "heavy tails":
        return 14 * CORNERS[labels] + rng.standard_t(2, (2500, 2))
    if kind == "background":
        return np.vstack([9 * CORNERS[labels] + noise, rng.uniform(-4, (22, 13), (600, 2))])
    labels = np.concatenate([np.zeros(11_880, dtype=int), np.arange(120) % 4 + 1])
    return 12 * CORNERS[labels] + rng.normal(size=(len(labels), 2))


@pytest.mark.parametrize(
    "kind", ["touching", "copied", "rounded", "heavy tails", "background", "one has 99%"]
)
def test_five_clusters_are_announced_and_delivered(tmp_path, kind):
    np.save(tmp_path / "in.npy", mixture(kind))
    result = mr_canopy.canopy(tmp_path / "in.npy", tmp_path / "out")
    assert len(result.clusters) == 5
    assert " 5 " in result.notices[0]


@pytest.mark.parametrize(
    ("case", "sizes", "said"),
    [
        ("collapse.txt", [40, 40], ""),
        ("grid16.txt", [50] * 16, "16"),
        ("two_scales.txt", None, "7 clusters, which also form"),
    ],
)
def test_the_cases(cli, case, sizes, said):
    notices = cli("canopy -dm euclidean -o out -i", CASES / case).err
    assert said in notices
    assert "no cluster structure" not in notices
    found = [cluster["n"] for cluster in clusters_in("out")]
    assert found == sizes if sizes else len(found) == 7


def test_every_interface_agrees_whatever_the_order_and_splits(cli, tmp_path):
    points = mixture("touching")
    write_points(tmp_path / "in", points)
    write_points(tmp_path / "reversed", points[::-1])
    cli("canopy -dm euclidean -i in -o one")
    cli("canopy -dm euclidean -i reversed -o other --split-size 20000")
    centers = [cluster["center"] for cluster in clusters_in("one")]
    assert [cluster["center"] for cluster in clusters_in("other")] == centers
    assert "Chose 5 clusters" in cli("kmeans -i in -o kmeans").err
    assert len(clusters_in("kmeans")) == 5
    fitted = mr_canopy.Canopy().fit(points)
    assert fitted.cluster_centers_.tolist() == centers
    assert fitted.cluster_sizes_.sum() == len(points)


def test_real_tables(cli):
    cli("canopy -cl -o out -i", CONFORMANCE / "classic" / "wine" / "wine.csv")
    found = [(key, point["labels"]["class"]) for key, point in points_in("out")]
    assert adjusted_rand_score(*zip(*found, strict=True)) > 0.8
    digits = load_digits()
    assert adjusted_rand_score(digits.target, mr_canopy.Canopy().fit_predict(digits.data)) > 0.6


def test_suggest_shows_the_best_few_levels(cli):
    assert [count.clusters for count in mr_canopy.suggest(SAMPLES / "iris.csv").counts[:2]] == [
        2,
        3,
    ]
    assert "-k 3" in cli("suggest --plot levels.svg -i", SAMPLES / "iris.csv").out


def test_flags_that_need_thresholds_get_them(cli, tmp_path):
    write_points(tmp_path / "in", mixture("touching"))
    assert "Chose T1" in cli("canopy --algorithm classic -i in -o out").err


def obvious_certainty(first, second):
    start, end = first.mean(axis=0), second.mean(axis=0)
    line, places = end - start, []
    for side, members, mean in ((0, first, start), (1, second, end)):
        for point in members:
            pull = (point - mean) @ (point - mean) / (len(members) - 1) * (-1 if side else 1)
            places.append(24 * (((point - start) @ line + pull) / (line @ line) + 0.5))
    best = 0
    for width in (4, 8, 12):
        counts = [sum(at <= place < at + width for place in places) for at in range(49 - width)]
        for at, count in enumerate(counts):
            bank = min(max(counts[: at + 1]), max(counts[at:]))
            best = max(best, 0.98 * math.sqrt(bank + 3 / 8) - math.sqrt(count + 3 / 8))
    return best * math.sqrt(2)


@pytest.mark.parametrize("seed", range(10))
def test_the_certainty_of_a_valley_is_the_obvious_one(seed):
    rng = np.random.default_rng(seed)
    first, second = rng.normal(size=(60, seed + 1)), rng.normal(seed / 3, 1, (25, seed + 1))
    assert certainty_of_valley(first, second) == pytest.approx(obvious_certainty(first, second))


@pytest.mark.parametrize(("width", "said"), [(2, "structure is clear"), (30, "weakly separated")])
def test_only_clusters_that_are_well_apart_are_called_clear(width, said):
    points = np.random.default_rng(0).normal(size=(900, width))
    points[:450, 0] += 5
    found = mr_canopy.suggest(points, measure="euclidean", runner="inline")
    assert found.canopies == 2 and said in found.reason
