import gzip
import itertools
import json
import os
import re

import numpy as np
import pytest
from sklearn import datasets
from sklearn.cluster import KMeans
from sklearn.metrics import normalized_mutual_info_score

import mr_canopy
from mr_canopy.driver import assignment
from mr_canopy.inputs import cache
from tests import obvious
from tests.conformance import MAHOUT_CASES, assert_clusters_match, load_case
from tests.helpers import (
    CONFORMANCE,
    SAMPLES,
    SHARED,
    blobs,
    clusters_in,
    needs_shared,
    points_in,
    records,
    snapshot,
    write_points,
)

CONTROL = SHARED / "data" / "synthetic_control.data"


def write_seeds(path, centers):
    with path.open("w") as file:
        for id_, center in centers.items():
            cluster = {"id": id_, "n": 5, "center": center, "radius": [1] * len(center)}
            file.write(f'"C-{id_}"\t{json.dumps(cluster)}\n')


@pytest.mark.parametrize("name", [name for name in MAHOUT_CASES if "kmeans" in name])
def test_mahouts_answers(cli, name):
    folder, case, expected = load_case("mahout", name)
    settings, expected = case.pop("kmeans"), expected["kmeans"]
    cli(
        "canopy -o canopies -i",
        folder / "input",
        *(f"--{flag} {value}" for flag, value in case.items()),
    )
    cli(
        "kmeans -c canopies/clusters-0-final -o out -i",
        folder / "input",
        *(f"--{flag} {value}" for flag, value in settings.items()),
    )
    last = expected["iterations"]
    assert set(os.listdir("out")) == {
        *(f"clusters-{step}" for step in range(last)),
        f"clusters-{last}-final",
    }
    assert_clusters_match(clusters_in("out"), expected["clusters"])
    keys = [f"{'VL' if c['converged'] else 'CL'}-{c['id']}" for c in expected["clusters"]]
    assert [key for key, _ in records(f"out/clusters-{last}-final")] == keys


@needs_shared
def test_the_figures_that_mahout_published(cli):
    page = (SHARED / "data" / "README.md").read_text()
    published = [
        float(cell) for line in re.findall(r"(?m)^    [\d. ]+$", page) for cell in line.split()
    ]
    cli("canopy -dm euclidean -t1 80 -t2 55 -o canopies -i", CONTROL)
    cli("kmeans -c canopies -x 10 -cd 0.5 -cl -o out -i", CONTROL)
    first = clusters_in("out")[0]
    assert len(published) == 120
    assert first["center"] + first["radius"] == pytest.approx(published, abs=5.01e-4)
    assert [cluster["n"] for cluster in clusters_in("out")] == [116, 43, 32, 25, 197, 187]
    assert np.bincount([key for key, _ in points_in("out")]).tolist() == [117, 42, 33, 25, 197, 186]


@pytest.mark.parametrize("name", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("caches", [False, True])
def test_the_obvious_loop_agrees_over_several_splits(cli, tmp_path, monkeypatch, name, caches):
    monkeypatch.setattr(cache, "_WORTHWHILE_BYTES", 0 if caches else 1e9)
    points = blobs(4, 40, 3, box=3).tolist()
    write_points(tmp_path / "points", points)
    write_seeds(tmp_path / "seeds", dict(enumerate(points[:4])))
    centers, iterations = obvious.kmeans(
        points, points[:4], obvious.measures(3)[name][1], 0.001, 20
    )
    cli(f"kmeans -i points -c seeds -o out -dm {name} -x 20 -cd 0.001 --split-size 2000")
    found = [cluster["center"] for _, cluster in records(f"out/clusters-{iterations}-final")]
    np.testing.assert_allclose(found, centers)


def test_empty_and_one_point_clusters_keep_nothing_stale(cli, tmp_path):
    write_points(tmp_path / "points", [[0], [2], [50]])
    write_seeds(tmp_path / "seeds", {3: [1], 7: [40], 9: [900]})
    cli("kmeans -i points -c seeds -o out -x 5")
    found = [(c["id"], c["n"], c["center"], c["radius"]) for c in clusters_in("out")]
    assert found == [(3, 2, [1], [1]), (7, 1, [50], [0]), (9, 0, [900], [0])]


def test_mahouts_own_clusters_bring_their_measure(cli):
    seeds = CONFORMANCE / "seqfile" / "canopy-output"
    outcome = cli(
        "kmeans -x 3 -dm cosine -o out -i",
        SAMPLES / "example.jsonl",
        "-c",
        seeds / "clusters-0-final",
    )
    assert "made with manhattan" in outcome.err
    assert [(key, c["n"]) for key, c in records("out/clusters-1-final")] == [
        ("VL-0", 7),
        ("VL-1", 3),
    ]


def test_k_beside_c_deletes_nothing(cli):
    cli("canopy -t1 3 -t2 2 -o canopies -i", SAMPLES / "iris.csv")
    before = snapshot("canopies")
    cli("kmeans -c canopies -k 5 -x 3 -o out -i", SAMPLES / "iris.csv")
    assert (len(clusters_in("out")), snapshot("canopies")) == (5, before)


def test_columns_are_remembered_and_matched_by_name(cli, tmp_path):
    (tmp_path / "a.csv").write_text("x,y,year\n0,10,1999\n9,20,2000\n")
    (tmp_path / "b.csv").write_text("year,y,x\n1950,11,1\n")
    cli("canopy -i a.csv -o canopies -t1 1 -t2 1 --ignore-columns year")
    cli("kmeans -i b.csv -c canopies -o out -x 1")
    assert clusters_in("out")[0]["center"] == [1, 11]
    assert (
        "3 dimensions"
        in cli("kmeans -c canopies -o other -x 1 -i", SAMPLES / "example.jsonl", fails=True).err
    )


@pytest.mark.parametrize(
    ("load", "k"),
    [
        (lambda: datasets.load_iris().data, 3),
        (lambda: datasets.load_wine().data, 3),
        (lambda: datasets.load_digits().data, 10),
        pytest.param(lambda: np.loadtxt(CONTROL), 6, marks=needs_shared),
        (lambda: blobs(200, 25, 8, box=10), 200),
    ],
)
def test_k_is_as_good_as_scikit_learn(tmp_path, load, k):
    points = load()
    np.save(tmp_path / "points.npy", points)
    mr_canopy.kmeans(tmp_path / "points.npy", tmp_path / "out", k=k, clustering=True)
    inertia = sum(point["distance"] for _, point in points_in(tmp_path / "out"))
    theirs = [KMeans(k, n_init=1, random_state=seed).fit(points).inertia_ for seed in range(7)]
    assert inertia <= 1.01 * np.median(theirs)


@needs_shared
def test_topics_of_real_text(cli):
    texts = SHARED / "data" / "dbpedia14.jsonl.gz"
    cli("vectorize -o vectors -i", texts)
    cli("kmeans -k 14 -dm cosine -cl -i vectors/tfidf-vectors -o out")
    labels = [
        json.loads(line)["label"] for line in gzip.decompress(texts.read_bytes()).splitlines()
    ]
    assert normalized_mutual_info_score(labels, [key for key, _ in points_in("out")]) >= 0.65


@pytest.mark.parametrize("measure", ["squaredeuclidean", "euclidean"])
def test_from_clusters_it_stops_alike_at_every_scale(tmp_path, measure):
    points, found = np.random.default_rng(0).random((2000, 2)), []
    for unit in (2.0**-10, 1, 2.0**10):
        write_seeds(tmp_path / "seeds", dict(enumerate((unit * points[:8] / 4).tolist())))
        path = write_points(tmp_path / "points", unit * points)
        result = mr_canopy.kmeans(
            path, tmp_path / "out", clusters=tmp_path / "seeds", measure=measure, overwrite=True
        )
        found.append((result.iterations, result.converged, result.clusters.counts.tolist()))
    assert found[0] == found[1] == found[2]
    assert found[0][1]
    assert min(found[0][2]) > 2000 / 8 * 0.7


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError("the cluster is down")])
def test_a_run_that_stops_keeps_its_last_iteration_and_says_how_to_go_on(
    cli, tmp_path, monkeypatch, error
):
    write_points(tmp_path / "my points", np.random.default_rng(0).random((500, 2)))
    write_seeds(tmp_path / "seeds", {at: [at / 99, 0] for at in range(5)})
    command = "kmeans -i 'my points' -c seeds -x=7 -cd 0 -cl -ow"
    cli(command, "-o whole")
    cli("canopy -k 2 -i 'my points' -o out")
    old, count, calls = snapshot("out"), assignment.count_members, itertools.count(1)

    def failing(*arguments, **options):
        if next(calls) == 4:
            raise error
        return count(*arguments, **options)

    monkeypatch.setattr(assignment, "count_members", failing)
    said = cli(command, "-o out", fails=True).err
    assert old.items() < snapshot("out").items()
    [resume] = re.findall(r"(?m)^  mr-canopy (kmeans -c out/clusters-3-unfinished -x 4 .*)$", said)
    cli(resume)
    assert (clusters_in("out"), points_in("out")) == (clusters_in("whole"), points_in("whole"))
    assert not list(tmp_path.glob("out/*-unfinished"))
