"""What each release wrote opens, whole, in this one. See data/format-1 and data/release-2."""

import json
import shutil

import pandas as pd
import pytest

import mr_canopy
from tests.helpers import ROOT, SAMPLES, clusters_in, dense, points_in, records

STORED = ROOT / "tests" / "data" / "format-1"
SECOND = ROOT / "tests" / "data" / "release-2"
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


def stored_table(name):
    return pd.read_csv(SECOND / name / "assignments" / "part-00000.csv")


@pytest.mark.parametrize("name", ["table-csv", "table-jsonl", "table-parquet"])
def test_a_table_and_the_scale_and_means_that_it_remembers(cli, name):
    expected = stored_table("table-csv")
    assert expected.cluster.value_counts()[-1] == 1
    rows = mr_canopy.load(SECOND / name).assignments
    assert rows.columns.tolist() == expected.columns.tolist()
    assert rows[["customer_id", "cluster"]].equals(expected[["customer_id", "cluster"]])
    again = mr_canopy.assign(
        SECOND / "customers.csv", clusters=SECOND / name, skip_bad_records=True
    )
    assert again.assignments.distance.tolist() == pytest.approx(expected.distance, nan_ok=True)
    assert "nearest:    10" in cli("clusterdump -i", SECOND / name).out


@pytest.mark.parametrize("name", ["assign", "density", "dedupe", "topics"])
def test_other_tables(name):
    rows, expected = mr_canopy.load(SECOND / name).assignments, stored_table(name)
    assert rows.columns.tolist() == expected.columns.tolist()
    assert rows.iloc[:, 0].tolist() == expected.iloc[:, 0].tolist()
    assert rows.iloc[:, -1].tolist() == pytest.approx(expected.iloc[:, -1], nan_ok=True)


def test_a_density_model_of_a_table():
    source = SECOND / "customers.csv"
    scores = mr_canopy.density(source, model=SECOND / "density", skip_bad_records=True).assignments
    expected = stored_table("density").logDensity
    assert scores.logDensity.tolist() == pytest.approx(expected, nan_ok=True)


def test_named_seeds(cli):
    towns = SAMPLES / "towns.csv"
    rows = mr_canopy.assign(towns, clusters=SECOND / "seeds", membership="seed").assignments
    assert rows.distance.max() < 300
    seeds = {cluster["seedName"] for cluster in clusters_in(SECOND / "seeds")}
    assert set(rows.name[rows.distance < 1e-6]) == seeds


def test_vectors_with_their_columns_terms_and_weights(cli):
    cli("vectorize -o new -i", SECOND / "shops.csv", "--dictionary", SECOND / "vectors")
    assert records("new/tfidf-vectors") == records(SECOND / "vectors" / "tfidf-vectors")
    rows = mr_canopy.assign(SECOND / "vectors", clusters=SECOND / "topics").assignments
    assert rows[["id", "town", "cluster"]].equals(stored_table("topics")[["id", "town", "cluster"]])
    assert "bakery" in cli("clusterdump -sp 0 -i", SECOND / "topics").out


@pytest.mark.parametrize("name", ["table-parquet", "dedupe", "topics"])
def test_a_stored_table_is_known_as_ours_and_can_be_replaced(cli, tmp_path, name):
    shutil.copytree(SECOND / name, "out")
    cli("dedupe --within 1 -ow -o out -i", EXAMPLE)
    assert len(mr_canopy.load("out").assignments) == 10
    assert not (tmp_path / "out" / "pairs").exists()
