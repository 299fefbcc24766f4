"""Checks of the command line against what real Mahout and a Spark program gave."""

import json

import numpy as np
import pytest

from tests.helpers import CONFORMANCE, clusters_in, dense, points_in

MAHOUT_CASES = sorted(path.name for path in (CONFORMANCE / "mahout").iterdir())


def load_case(kind, name):
    folder = CONFORMANCE / kind / name
    return folder, *(
        json.loads((folder / file).read_text()) for file in ("case.json", "expected.json")
    )


def assert_clusters_match(found, expected, count="n", radii=True):
    assert [(c["id"], c[count]) for c in found] == [(c["id"], c["n"]) for c in expected]
    for ours, theirs in zip(found, expected, strict=True):
        assert dense(ours["center"]) == pytest.approx(dense(theirs["center"]), rel=1e-9, abs=1e-9)
        assert not radii or dense(ours["radius"]) == pytest.approx(
            dense(theirs["radius"]), abs=1e-6
        )


def check_mahout_case(cli, name, runner):
    folder, case, expected = load_case("mahout", name)
    flags = [f"--{flag} {value}" for flag, value in case.items() if flag != "kmeans"]
    cli("canopy -o out -ow -cl -i", folder / "input", *flags, runner)
    clusters, points = clusters_in("out"), points_in("out")
    merges = case["method"] == "mapreduce"
    assert_clusters_match(
        clusters, expected["clusters"], "merged" if merges else "n", radii=not merges
    )

    placed = [(point["name"], key) for key, point in points if key != -1]
    assert placed == [(point["name"], point["cluster"]) for point in expected["clusteredPoints"]]
    distances = [point["distance"] for key, point in points if key != -1]
    assert distances == pytest.approx(
        [p["distance"] for p in expected["clusteredPoints"]], abs=1e-9
    )
    assert len(points) == sum(
        len(part.read_text().splitlines()) for part in (folder / "input").iterdir()
    )
    for cluster in clusters if merges else ():
        members = [dense(point["vector"]) for key, point in points if key == cluster["id"]]
        assert cluster["n"] == len(members)
        assert dense(cluster["radius"]) == pytest.approx(
            np.std(members, axis=0) if members else 0, abs=1e-9
        )


def check_classic_case(cli, name, runner):
    folder, case, expected = load_case("classic", name)
    head, *rows = (folder / case["data"]).read_text().splitlines()
    with open("numbered.csv", "w") as file:
        file.writelines(f"{number},{row}\n" for number, row in [("id", head), *enumerate(rows)])
    flags = f"-t1 {case['t1']} -t2 {case['t2']} -dm {case['distance']} --ignore-columns class"
    cli(
        "canopy -i numbered.csv -o out -ow --algorithm classic --order input -cl --membership all",
        flags,
        runner,
    )
    members = [[] for _ in expected["members"]]
    vectors = {}
    for key, point in points_in("out"):
        members[key].append(int(point["name"]))
        vectors[int(point["name"])] = point["vector"]
    assert members == expected["members"]
    for cluster, seed, rows in zip(clusters_in("out"), expected["seeds"], members, strict=True):
        assert (cluster["seed"], cluster["n"]) == (vectors[seed], len(rows))
        assert cluster["center"] == pytest.approx(np.mean([vectors[row] for row in rows], axis=0))
        assert cluster["radius"] == pytest.approx(np.std([vectors[row] for row in rows], axis=0))
