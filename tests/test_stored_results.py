"""What release 1.0.0 wrote opens, whole, in this one. See data/format-1/README.md."""

import json
import shutil

import pytest

from tests.helpers import ROOT, SAMPLES, clusters_in, dense, points_in, records

STORED = ROOT / "tests" / "data" / "format-1"
EXAMPLE = SAMPLES / "example.jsonl"


@pytest.mark.parametrize("name", ["canopy", "classic", "kmeans", "export"])
def test_clusters_and_their_points(cli, name):
    dump = cli("clusterdump -of JSON -i", STORED / name, "-p", STORED / name).out
    found = [json.loads(line) for line in dump.splitlines()]
    assert sorted((c["cluster"]["n"], len(c["points"]), c["cluster"]["c"][0]) for c in found) == [
        (3, 3, 17),
        (7, 7, 1.429),
    ]
    assert "manhattan" in cli("kmeans -x 1 -o out -i", EXAMPLE, "-c", STORED / name).out
    assert sorted(cluster["n"] for cluster in clusters_in("out")) == [3, 7]


def test_the_dump_is_unchanged(cli):
    shown = cli("clusterdump -of TEXT -i", STORED / "canopy", "-p", STORED / "canopy").out
    assert shown == (STORED / "clusterdump.txt").read_text()


def test_a_density_model_gives_its_own_scores(cli):
    cli("density --per-cluster -o out -i", STORED / "table.csv", "--model", STORED / "density")
    for ours, theirs in zip(
        records("out/scoredPoints"), records(STORED / "density/scoredPoints"), strict=True
    ):
        assert ours[0] == theirs[0]
        assert ours[1]["logDensityPerCluster"] == pytest.approx(theirs[1]["logDensityPerCluster"])


def test_vectors_and_their_dictionary(cli):
    vectors = STORED / "vectorize" / "tfidf-vectors"
    cli("canopy -k 3 -dm cosine -cl -o out -i", vectors)
    found = [(point["name"], dense(point["vector"]).tolist()) for _, point in points_in("out")]
    assert found == [(name, dense(vector).tolist()) for name, vector in records(vectors)]
    assert "planet" in cli("clusterdump -i out -d", STORED / "vectorize" / "dictionary").out


def test_a_later_format_is_refused(cli):
    manifest = shutil.copytree(STORED / "canopy" / "clusters-0-final", "later") + "/_manifest.json"
    with open(manifest, "w") as file:
        file.write('{"formatVersion": 2}')
    assert "needs a newer mr_canopy" in cli("clusterdump -i later", fails=True).err
