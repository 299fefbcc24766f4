import numpy as np
import pytest
from scipy import sparse

from mr_canopy.core.sampling import hashes
from mr_canopy.passes import classic
from tests import obvious
from tests.conformance import check_classic_case
from tests.helpers import blobs, clusters_in, dense, points_in, write_points

CLASSIC = "canopy --algorithm classic -dm euclidean -o out -ow -i points"
DISTANCE = obvious.measures(1)["euclidean"][1]


@pytest.fixture
def few_survivors(monkeypatch):
    """Forces several rounds on small data."""
    monkeypatch.setattr(classic, "SURVIVORS", 70)


@pytest.mark.parametrize("name", ["iris", "wine"])
@pytest.mark.parametrize("how", ["-r inline", "-xm sequential", "--split-size 1500"])
def test_the_spark_programs_answers(cli, name, how):
    check_classic_case(cli, name, how)


def test_neither_splits_nor_the_order_or_spelling_of_rows_matter(cli, tmp_path):
    points = blobs(10, 60, 3, box=5).round(1)
    size = write_points(tmp_path / "points", points).stat().st_size
    cli(CLASSIC, "-t1 3 -t2 2")
    expected = clusters_in("out")

    def check(flags):
        cli(CLASSIC, "-t1 3 -t2 2", flags)
        for ours, theirs in zip(clusters_in("out"), expected, strict=True):
            assert (dense(ours["seed"]).tolist(), ours["n"]) == (theirs["seed"], theirs["n"])
            assert dense(ours["center"]) == pytest.approx(theirs["center"], abs=1e-9)

    for splits in (2, 7, 50):
        check(f"--split-size {size // splits + 1}")
    shuffled = np.random.default_rng(1).permutation(points).tolist()
    write_points(
        tmp_path / "points", [{"size": 3, "indices": [0, 1, 2], "values": row} for row in shuffled]
    )
    check("-xm sequential")


@pytest.mark.parametrize("order", ["hash", "input"])
@pytest.mark.parametrize("seed", range(2))
def test_many_rounds_give_the_textbook_result_on_a_lattice(
    cli, tmp_path, few_survivors, order, seed
):
    """Many distances are exactly T1 or T2."""
    points = np.random.default_rng(seed).integers(0, 25, (500, 2)).astype(float)
    points = points[np.argsort(points[:, 0])]
    write_points(tmp_path / "points", points)
    outcome = cli(CLASSIC, f"-t1 5 -t2 3 --order {order} --split-size 2500 -r inline")
    ordered = points[np.argsort(hashes(points))].tolist() if order == "hash" else points.tolist()
    expected = obvious.classic_members(ordered, DISTANCE, 5, 3)
    found = clusters_in("out")
    assert [(c["seed"], c["n"]) for c in found] == [
        (ordered[rows[0]], len(rows)) for rows in expected
    ]
    assert 2 < int(outcome.out.split(" rounds")[0].split()[-1]) <= 6

    seeds = np.array([cluster["seed"] for cluster in found])
    between = np.linalg.norm(seeds[:, None] - seeds, axis=2)[np.triu_indices(len(seeds), 1)]
    assert between.min() == 3
    assert np.linalg.norm(points[:, None] - seeds, axis=2).min(axis=1).max() < 3


def test_memberships_follow_the_rules_before_the_filter(cli, tmp_path):
    write_points(tmp_path / "points", [[0], [0.5], [3], [3.5], [3.5], [4.9], [5]])
    cli(CLASSIC, "-t1 2 -t2 1 --order input -cf 2 -cl --membership all")
    assert [(c["id"], c["n"]) for c in clusters_in("out")] == [(1, 4)]
    assert [key for key, _ in points_in("out")] == [-1, -1, 1, 1, 1, 1, -1]


def test_the_hash_is_fixed_and_blind_to_spelling():
    points = np.array([[0.0, 1.5, -2], [-0.0, 1.5, -2], [1.5, 0, -2], [0, 0, 0]])
    found = hashes(points).tolist()
    assert found == hashes(sparse.csr_array(points)).tolist()
    assert found[0] == found[1] != found[2]
    assert found[0] == 5103919358034468874  # stored results depend on it
