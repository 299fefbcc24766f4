import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import mr_canopy
from tests import obvious
from tests.conformance import MAHOUT_CASES, check_mahout_case
from tests.helpers import (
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

EXAMPLE = SAMPLES / "example.jsonl"


@pytest.mark.parametrize("method", ["mapreduce", "sequential"])
def test_the_worked_example(cli, method):
    outcome = cli(
        f"canopy -dm manhattan -t1 30.2 -t2 5.3 -cf 1 -cl -xm {method} -o out -i", EXAMPLE
    )
    (first_key, first), (second_key, second) = records("out/clusters-0-final")
    assert (first_key, first["n"], first["center"]) == ("C-0", 7, [10 / 7] * 3)
    assert first["radius"] == pytest.approx([0.4949] * 3, abs=1e-4)
    assert (second_key, second["n"], second["center"], second["radius"]) == (
        "C-1",
        3,
        [17] * 3,
        [0] * 3,
    )
    assert points_in("out")[2] == (
        1,
        {"name": "p2", "weight": 1.0, "distance": 0, "vector": [17] * 3},
    )
    assert "manhattan" in outcome.out
    assert "T1 30.2, T2 5.3" in outcome.out


@pytest.mark.parametrize("name", MAHOUT_CASES)
def test_mahouts_answers_on_inline_and_local(cli, name):
    check_mahout_case(cli, name, "-r inline")
    inline = snapshot("out")
    check_mahout_case(cli, name, "-r local")
    assert snapshot("out") == inline


@needs_shared
def test_synthetic_control_as_it_is(cli):
    cli(
        "canopy -dm euclidean -t1 80 -t2 55 -cl -o out -i",
        SHARED / "data" / "synthetic_control.data",
    )
    assert [cluster["n"] for cluster in clusters_in("out")] == [133, 41, 23, 7, 197, 199]


def test_splits_are_mapped_apart_and_merged_in_order(cli, tmp_path):
    points = blobs(6, 50, 2, box=5)
    lines = write_points(tmp_path / "points", points).read_bytes().splitlines(keepends=True)
    starts = np.cumsum([0, *map(len, lines)])[:-1]
    split_of = np.minimum(
        np.maximum(starts - 1, 0) // 2000, 3
    )  # a line at the very edge is the earlier split's
    distance = obvious.measures(2)["euclidean"][1]

    def centers(rows, t1, t2):
        canopies = obvious.canopy_members(rows, distance, t1, t2)
        return [
            obvious.mean_and_deviation([rows[row] for row in members])[0] for members in canopies
        ]

    mapped = [
        center for split in range(4) for center in centers(points[split_of == split].tolist(), 3, 2)
    ]
    for cores in (1, 2):
        outcome = cli(
            "canopy -i points -o out -ow -dm euclidean -t1 3 -t2 2 -t3 2 -t4 1 --split-size 2000",
            f"-- --num-cores {cores}",
        )
        assert "from 4 splits" in outcome.out
        np.testing.assert_allclose([c["center"] for c in clusters_in("out")], centers(mapped, 2, 1))


def test_threads_and_workers_change_nothing(cli, tmp_path):
    write_points(tmp_path / "points", blobs(40, 2500, 3, box=15))
    for runner in ("inline", "local"):
        cli(f"canopy -i points -o {runner} -dm euclidean -t1 4 -t2 3 -cl -r {runner}")
    parts = (sorted(Path(runner, "clusteredPoints").iterdir()) for runner in ("inline", "local"))
    assert len({b"".join(map(Path.read_bytes, some)) for some in parts}) == 1


@pytest.mark.parametrize("splits", [1, 40])
def test_the_filter_sees_counts_pooled_over_all_splits(cli, tmp_path, splits):
    size = (
        write_points(tmp_path / "points", np.vstack([blobs(100, 200, 5), [[500] * 5]]))
        .stat()
        .st_size
    )
    outcome = cli(
        "canopy -i points -o out -dm euclidean -t1 14 -t2 11 -cf 20 --split-size "
        f"{size // splits + 1}"
    )
    assert Counter(c["n"] for c in clusters_in("out")) == {200: 99, 201: 1}
    assert f"from {splits} split" in outcome.out
    assert "1 with 20 points or fewer" in outcome.out


def test_a_filter_that_removes_everything_still_lists_every_point(cli):
    assert "Lower -cf" in cli("canopy -t1 9 -t2 9 -cf 99 -cl -o out -i", EXAMPLE).err
    assert clusters_in("out") == []
    assert [(key, point["distance"]) for key, point in points_in("out")] == [(-1, None)] * 10


@pytest.mark.parametrize(
    "how",
    [
        "-t1 0.3 -t2 0.2",
        "-t1 0.3 -t2 0.2 -xm sequential",
        "-t1 0.3 -t2 0.2 --algorithm classic",
        "-k 2",
    ],
)
def test_under_cosine_a_zero_vector_joins_no_cluster(cli, tmp_path, how):
    write_points(tmp_path / "points", [[0, 0], [1, 0], [0, 2], [3, 0], [0, 0]])
    assert "2 zero vector" in cli("canopy -i points -o out -dm cosine -cl", how).err
    assert sorted(cluster["n"] for cluster in clusters_in("out")) == [1, 2]
    assert [point["distance"] for key, point in points_in("out") if key == -1] == [None, None]


def test_outliers_are_kept_with_the_key_minus_one(cli, tmp_path):
    write_points(tmp_path / "points", [[0], [0], [10], [10], [5.5]], names=False)
    outcome = cli(
        "canopy -i points -o out -dm euclidean -t1 2 -t2 2 -cf 1 -cl --outlierThreshold 0.6"
    )
    assert points_in("out")[4] == (-1, {"weight": 1.0, "distance": 4.5, "vector": [5.5]})
    assert "rejected 1 point" in outcome.err


def test_a_tie_goes_to_the_lowest_id(cli, tmp_path):
    write_points(tmp_path / "points", [[4], [4], [0], [0], [2]])
    cli("canopy -i points -o out -t1 1 -t2 1 -cf 1 -cl")
    assert [key for key, _ in points_in("out")] == [0, 0, 1, 1, 0]


def test_large_offsets_and_duplicates_give_exact_radii(cli, tmp_path):
    write_points(tmp_path / "points", [[1e9 + 0.1, 1e9 + step % 2] for step in range(1000)])
    cli("canopy -i points -o out -dm euclidean -t1 2 -t2 2 --split-size 9000")
    [cluster] = clusters_in("out")
    assert (cluster["center"][0], cluster["radius"]) == (1e9 + 0.1, [0, 0.5])


def test_all_memberships_of_mahouts_algorithm(cli, tmp_path):
    points = np.vstack([blobs(4, 20, 2, box=4), [[50, 50]]])
    write_points(tmp_path / "points", points)
    cli("canopy -i points -o out -dm euclidean -t1 3 -t2 2 -cf 1 -cl --membership all")
    ids, centers = zip(*((c["id"], c["center"]) for c in clusters_in("out")), strict=True)
    table = np.linalg.norm(points[:, None] - centers, axis=2)
    expected = [
        (f"p{row}", ids[at])
        for row, found in enumerate(table)
        for at, d in enumerate(found)
        if d < 3 or at == found.argmin()
    ]
    assert [(point["name"], key) for key, point in points_in("out")] == expected
    assert len(expected) > len(points)


def test_sparse_vectors_of_two_billion_dimensions_stay_sparse(cli, tmp_path):
    rows = [
        {"size": 2_000_000_000, "indices": [row % 2, 1_999_999_990 + row % 2], "values": [1, 2]}
        for row in range(6)
    ]
    write_points(tmp_path / "points", rows)
    for command in (
        "canopy -t1 1 -t2 1",
        "canopy -t1 1 -t2 1 --algorithm classic --order input",
        "kmeans -k 2",
    ):
        cli(command, "-i points -o out -ow -cl")
        assert sorted((c["center"] for c in clusters_in("out")), key=str) == rows[:2]
    own = "canopy -i points -o own -dm tests.obvious:canberra"
    assert "gets dense points" in cli(own, fails=True).err
    assert "limit of a density model" in cli("density -i points -c out -o scores", fails=True).err


@pytest.mark.parametrize(
    ("flags", "content", "distance"),
    [
        ("-dm WeightedEuclidean --weights file", '"4", "1"\n', 5),
        ("-dm weightedmanhattan -DweightsFile=file", "[4, 1]", 11),
        ("-dm mahalanobis --inverse-covariance file", "a;b\n4,0;0\n0;1\n", 5),
        ("-dm minkowski --exponent 1", "", 5),
    ],
)
def test_a_measures_parameters_come_from_files_and_are_remembered(
    cli, tmp_path, flags, content, distance
):
    (tmp_path / "file").write_text(content)
    write_points(tmp_path / "origin", [[0, 0]])
    cli("canopy -i origin -o out -t1 1 -t2 1", flags)
    (tmp_path / "file").unlink()
    job = mr_canopy.ClusterPointsJob(
        ["--clusters", "out", str(write_points(tmp_path / "far", [[2, 3]]))]
    )
    with job.make_runner() as runner:
        runner.run()
        assert [point["distance"] for _, point in job.parse_output(runner.cat_output())] == [
            distance
        ]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-t1 1 -t2 2", "T1 (1) is less than T2 (2)"),
        ("-t1 1 -t2 0", "above 0"),
        ("-t1 inf -t2 1", "finite"),
        ("-t1 nan -t2 1", "finite"),
        ("-t1 2 -t2 1 -t4 3", "T3, which defaults to T1,"),
        ("-t1 2 -t2 1 -dm taxicab", "choose from euclidean"),
        ("-t1 2 -t2 1 -dm nowhere:f", "cannot load"),
        ("-t1 2 -t2 1 -dm mahalanobis", "--inverse-covariance"),
        ("-t1 2 -t2 1 --exponent 2", "takes no --exponent"),
        ("-t1 2 -t2 1 -dm weightedeuclidean --weights absent", "does not exist"),
        ("-t1 2 -t2 1 -cf -1", "negative"),
        ("-t1 2 -t2 1 --outlierThreshold 5", "from 0 to 1"),
        ("-t1 2 -t2 1 -xm fast", "mapreduce or sequential"),
        ("-t1 2 -t2 1 --max-canopies 2", "Raise T2"),
        ("-t1 2 -t2 1 --max-canopies 2 --algorithm classic", "Raise T2"),
        ("-t1 2 -t2 1 -t3 1 --algorithm classic", "no merge"),
        ("-k 2 -t2 1", "cannot go with -t2"),
        ("-k 2 -cf 0", "cannot go with -cf"),
        ("-k 2 --algorithm classic", "cannot go with --algorithm"),
        ("-k 4", "distance above 0 from each other, of which there are 3"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(cli, flags, cause):
    assert cause in cli("canopy -o out -i", EXAMPLE, flags, fails=True).err
    assert not Path("out").exists()


@pytest.mark.parametrize("content", ["", "\n\n", "x,y\n"])
def test_empty_input_is_refused(cli, tmp_path, content):
    (tmp_path / "points").write_text(content)
    assert "no points" in cli("canopy -i points -o out -t1 2 -t2 1 -cl", fails=True).err


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ("-dm cosine -t1 3 -t2 2.5", "exceeds what cosine distance can reach"),
        ("-dm haversine --columns 1,2 -t2 30000", "below 20,015"),
        ("-t1 1e-9 -t2 1e-9", "Nearly every point is its own canopy"),
        ("-t1 400 -t2 1 -t4 1", "The merge collapsed most canopies"),
    ],
)
def test_unsuitable_thresholds_get_advice(cli, flags, advice):
    assert advice in cli("canopy -o out -i", SAMPLES / "iris.csv", flags).err


@pytest.mark.parametrize("algorithm", ["mahout", "classic"])
def test_a_doomed_run_is_stopped_by_a_sample(cli, tmp_path, algorithm):
    np.save(tmp_path / "points.npy", np.random.default_rng(0).random((60_000, 2)))
    failure = cli(
        "canopy -i points.npy -o out -t1 1e-20 -t2 1e-20 --max-canopies 35000 --algorithm "
        f"{algorithm}",
        fails=True,
    ).err
    assert "a sample points to about" in failure


def test_a_run_that_only_starts_badly_is_not_stopped(cli, tmp_path):
    np.save(tmp_path / "points.npy", np.tile(np.random.default_rng(0).random((4000, 2)), (10, 1)))
    outcome = cli("canopy -i points.npy -o out -t1 1e-20 -t2 1e-20 --max-canopies 5000")
    assert "about 4,000 canopies. If that is not what you want" in outcome.err
    assert len(clusters_in("out")) == 4000


def test_the_trace_shows_distances_and_mahouts_sums(cli):
    trace = cli("canopy -dm manhattan -t1 30.2 -t2 5.3 --trace -o out -i", EXAMPLE).out
    assert (
        "point 1 'p1' [2, 2, 2]\n  distances: C-0 3\n  joins C-0: s0 2, s1 [3, 3, 3], s2 [5, "
        "5, 5]\n" in trace
    )
    assert "  distances: C-0 48\n  seeds C-1: s0 1, s1 [17, 17, 17], s2 [289, 289, 289]\n" in trace
    assert "Reducer" in trace


def test_the_manifest_and_the_python_function(tmp_path):
    result = mr_canopy.canopy(SAMPLES / "iris.csv", tmp_path, t1=3, t2=2, measure="euclidean")
    assert (result.points, result.clusters.counts.sum()) == (150, 150)
    manifest = json.loads(Path(result.clusters_folder, "_manifest.json").read_text())
    assert manifest["formatVersion"] == 1
    assert manifest["thresholds"] == {"t1": 3, "t2": 2, "t3": 3, "t4": 2}
    assert manifest["columns"] == ["sepallength", "sepalwidth", "petallength", "petalwidth"]
    with pytest.raises(TypeError, match="'t5'"):
        mr_canopy.canopy(SAMPLES / "iris.csv", tmp_path, t5=1)
