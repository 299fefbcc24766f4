"""Files as people really have them: the right columns, or a refusal that names the cause."""

import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

import mr_canopy
from tests.helpers import CASES, blobs, clusters_in, dense, points_in, records

CANOPY = "canopy -o out -ow -dm euclidean -cl -r inline -i"


def sizes():
    return sorted(cluster["n"] for cluster in clusters_in("out"))


def field(name):
    return [point.get(name) for _, point in points_in("out")]


@pytest.mark.parametrize(
    ("case", "dimensions", "expected", "said"),
    [
        ("id_column.csv", 2, [20] * 3, "CustomerID (it names the points)"),
        ("id_noheader.data", 2, [20] * 3, "1 (it names the points)"),
        ("class_column.csv", 2, [20] * 3, "Class (named like a label)"),
        ("embedding_in_cell.csv", 8, [20] * 3, "n_tokens (a vector is clustered)"),
        ("quote_tokens.txt", 8, [20] * 3, ""),
        ("hash_comments.txt", 2, [20] * 3, ""),
        ("word2vec.vec", 8, [20] * 3, ""),
        ("double_tabs.txt", 3, [10] * 3, ""),
        ("spark_vectors", 8, 300, "label (named like a label)"),
        ("spark_backslash_quote.csv", 2, 21, ""),
        ("huge_values.csv", 2, 4, ""),
        ("underscore", 2, 2, "_2021.csv"),
    ],
)
def test_what_is_clustered(cli, case, dimensions, expected, said):
    assert said in cli(CANOPY, CASES / case, "-q").err
    assert expected in (sizes(), sum(sizes()))
    assert set(map(len, field("vector"))) == {dimensions}


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("matrix.mtx", "Matrix Market"),
        ("vectors.fvecs", ".fvecs format"),
        ("sparse.npz", ".npz archive"),
        ("shifted_headers", "'id,2021,2022', differs from the first file's, 'id,2020,2021'"),
        ("decimal_marks", "b.csv, line 2: the mark in '1.500'"),
        ("late_column.csv", "'z' has numbers, but its values are missing"),
        ("late_total.csv", "line 1,502: this row is the total"),
        ("added_column", "it has z, which the first file lacks"),
        ("delta", "is a Delta table"),
        ("delta/*.parquet", "is a Delta table"),
        ("hive_first_null", "line 1: the value in the column '2' is missing"),
        ("hive_mostly_null", "line 2: the value in the column '4' is missing"),
        ("missing.csv", "(empty). Pass --missing mean to fill in such values, or --skip-bad"),
    ],
)
def test_what_is_refused(cli, case, cause):
    assert cause in cli(CANOPY, CASES / case, fails=True).err


@pytest.mark.parametrize(
    ("case", "flags", "rows", "dimensions"),
    [
        ("missing.csv", "--missing mean", 30, 3),
        ("hive_first_null", "--missing mean", 300, 2),
        ("hive_mostly_null", "--missing mean", 300, 3),
        ("late_column.csv", "--missing mean", 2000, 3),
        ("late_column.csv", "--ignore-columns z", 2000, 2),
        ("late_total.csv", "--skip-bad-records", 1500, 2),
        ("id_column.csv", "--columns CustomerID,visits,spend", 60, 3),
        ("spark_vectors", "--vector-field features", 300, 8),
        ("embedding_in_cell.csv", "--columns n_tokens", 60, 1),
    ],
)
def test_the_cures_work(cli, case, flags, rows, dimensions):
    cli(CANOPY, CASES / case, flags)
    assert np.shape(field("vector")) == (rows, dimensions)


def test_huge_values_work_under_the_default_measure(cli):
    cli("canopy -o out -cl --scale none -i", CASES / "huge_values.csv")
    assert sum(sizes()) == 4


def test_partitions_and_bytes_are_labels(cli, tmp_path):
    cli(CANOPY, CASES / "added_column", "--columns x,y")
    assert {labels["dt"] for labels in field("labels")} == {"1", "2"}
    folder = tmp_path / "in" / "town=a%2Fb" / "day=__HIVE_DEFAULT_PARTITION__"
    folder.mkdir(parents=True)
    pq.write_table(pa.table({"x": [1.5, 2], "tag": [b"ok", b"\xff\0"]}), folder / "0.parquet")
    cli(CANOPY, "in")
    assert field("labels") == [{"tag": tag, "town": "a/b", "day": ""} for tag in ("ok", "ff00")]


def test_names_and_labels_are_exact(cli):
    cli(CANOPY, CASES / "long_ids.jsonl")
    assert field("name") == [f"12345678901234567890{last}" for last in "1234"]
    cli(CANOPY, CASES / "spark_backslash_quote.csv")
    assert field("labels")[-1] == {"note": 'say "hi", ok'}


@pytest.mark.parametrize(
    ("log", "kind"), [(".hoodie/1.commit", "Hudi"), ("metadata/v1.metadata.json", "Iceberg")]
)
def test_a_lake_table_is_refused_from_any_level(cli, tmp_path, log, kind):
    within = "data/dt=1" if kind == "Iceberg" else "dt=1"
    shutil.copytree(CASES / "delta", tmp_path / "t" / within, ignore=shutil.ignore_patterns("_*"))
    (tmp_path / "t" / log).parent.mkdir()
    (tmp_path / "t" / log).write_text("{}")
    for path in ("t", f"t/{within}"):
        assert f"{kind} table" in cli(CANOPY, path, fails=True).err


@pytest.mark.parametrize(
    ("name", "values", "is_feature"),
    [
        *((name, "far apart", False) for name in ("user_id", "CUST_ID", "userid", "S.No", "index")),
        *((name, "few", False) for name in ("store_id", "Target", "wine class", "zip_code")),
        ("anything", "shuffled count", False),
        *((name, "few", True) for name in ("acid", "key", "age", "number of classes", "grid")),
        *((name, "far apart", True) for name in ("population", "price index", "paid")),
        ("sales target", "fractions", True),
    ],
)
def test_a_column_is_known_by_its_name_and_values(tmp_path, name, values, is_feature):
    rng = np.random.default_rng(0)
    column = {
        "far apart": rng.choice(10**6, 40, replace=False),
        "few": rng.integers(9, size=40),
        "shuffled count": rng.permutation(40) + 100,
        "fractions": rng.random(40),
    }[values]
    rows = [{name: value, "x": rng.random()} for value in column.tolist()]
    (tmp_path / "a.csv").write_text(f"{name},x\n" + "".join(f"{r[name]},{r['x']}\n" for r in rows))
    (tmp_path / "a.json").write_text("".join(json.dumps(row) + "\n" for row in rows))
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    for kind in ("csv", "json", "parquet"):
        found = mr_canopy.canopy(tmp_path / f"a.{kind}", tmp_path / kind, k=1, scale="none")
        assert found.clusters.centers.shape[1] == 1 + is_feature
        assert any(name in notice for notice in found.notices) != is_feature


def test_sparks_vectors_may_be_dense_and_sparse_in_one_column(cli, tmp_path):
    vectors = [
        {"type": 1, "values": [1.0, 2.0, 3.0]},
        {"type": 0, "size": 3, "indices": [2], "values": [5.0]},
    ]
    rows = [{"label": 1.0, "features": vector} for vector in vectors]
    (tmp_path / "json").write_text("".join(json.dumps(row) + "\n" for row in rows))
    schema = pq.read_schema(next((CASES / "spark_vectors").iterdir())).remove(0)
    pq.write_table(pa.Table.from_pylist(rows, schema), tmp_path / "parquet")
    (tmp_path / "csv").write_text('label,features\n1,"[1. 2. 3.]"\n1,"(3,[2],[5.0])"\n')
    for name in ("json", "parquet", "csv"):
        assert "label" in cli(CANOPY, name, "-q").err
        assert [dense(vector).tolist() for vector in field("vector")] == [[1, 2, 3], [0, 0, 5]]


def test_orc_is_read_once_however_it_is_split(cli, tmp_path):
    points = blobs(3, 2000, 2)
    table = pa.table({"x": points[:, 0], "y": points[:, 1]})
    orc.write_table(table, tmp_path / "000000_0", stripe_size=30_000)
    assert orc.ORCFile(tmp_path / "000000_0").nstripes > 1
    cli(CANOPY, "000000_0 -t2 9 --split-size 7000")
    assert field("vector") == points.tolist()


def test_a_field_that_appears_late_is_named(cli, tmp_path):
    (tmp_path / "in").write_text('{"x":1.5,"y":2}\n' * 400 + '{"x":1,"y":2,"z":3}\n')
    assert "later records have z" in cli(CANOPY, "in", fails=True).err


def test_a_flag_that_does_nothing_says_so(cli):
    notices = cli(CANOPY, CASES / "long_ids.jsonl", "-q --delimiter ; --dimensions 5").err
    assert "No effect on input of this format: --delimiter, --dimensions" in notices


def test_documents_have_distinct_names_and_one_kind(cli):
    cli("vectorize -o out -i", CASES / "mail/ham", CASES / "mail/spam")
    names = [name for name, _ in records("out/tfidf-vectors")]
    assert names == ["/ham/1.txt", "/ham/2.txt", "/spam/1.txt", "/spam/2.txt"]
    assert "mixed" in cli("vectorize -o out -ow -i", CASES / "mixed_documents", fails=True).err
