import json
import subprocess
import sys

import duckdb
import numpy as np
import pandas as pd
import pytest

import mr_canopy
from mr_canopy.core.duplicates import blocking
from tests.cluster.helpers import assert_same_result, fetched, hadoop
from tests.conformance import check_classic_case, check_mahout_case
from tests.docs import check_subclasses
from tests.helpers import blobs, points_in, snapshot, with_copies, write_points

pytestmark = pytest.mark.cluster
SPARK = "-r spark -Dspark.ui.enabled=false -- --spark-master local[2]"


def test_a_mapreduce_case_of_several_files(cli):
    check_mahout_case(cli, "iris-euclidean-mr", SPARK)


@pytest.mark.parametrize("name", ["iris", "wine"])
def test_the_classic_cases(cli, name):
    check_classic_case(cli, name, SPARK)


def test_spark_on_hdfs_cuts_hadoops_splits(cli, tmp_path, hdfs):
    hadoop("fs", "-put", write_points(tmp_path / "points", blobs(8, 250, 3, box=6)), hdfs)
    flags = "canopy -dm euclidean -t1 4 -t2 3 -t3 2 -t4 1.5 -cl --split-size 20000"
    cli(flags, "-r inline -i points -o expected")
    cli(flags, f"-i {hdfs}/points -o {hdfs}/out", SPARK)
    assert_same_result(fetched(f"{hdfs}/out"), "expected")


def test_a_bad_record_is_named_whatever_the_path(cli, tmp_path):
    (tmp_path / "it's [坏] *").write_text("[1,2]\n[3,4]\n[5]\n")
    failure = cli("canopy -t1 2 -t2 1 -o out -i", tmp_path / "it's [坏] *", SPARK, fails=True).err
    assert "it's [坏] *, line 3: the vector has 1 dimensions" in failure
    assert not (tmp_path / "out").exists()


def test_the_subclasses_in_the_docs(tmp_path):
    check_subclasses(
        tmp_path, "-r", "spark", "--spark-master", "local[2]", "-D", "spark.ui.enabled=false"
    )


def test_files_are_known_by_name_however_they_are_listed(cli, tmp_path, hdfs):
    for number, part in enumerate(np.split(blobs(8, 250, 3, box=6), 8)):
        write_points(tmp_path / "in" / f"day={number % 4}" / f"{number},{number}", part)
    hadoop("fs", "-put", tmp_path / "in", hdfs)
    flags = "canopy -dm euclidean -t1 4 -t2 3 -t3 2 -t4 1.5 -cl"
    cli(flags, "-i in -o expected")
    threads = "-Dmapreduce.input.fileinputformat.list-status.num-threads=8"
    cli(flags, f"-i {hdfs}/in -o {hdfs}/out,1", threads, SPARK)
    assert_same_result(fetched(f"{hdfs}/out,1"), "expected")


def test_on_yarn_with_the_nodes_own_python_and_binary_input(cli, tmp_path, hdfs):
    np.save(tmp_path / "points.npy", blobs(8, 250, 3, box=6))
    hadoop("fs", "-put", tmp_path / "points.npy", hdfs)
    flags = "canopy -dm euclidean -t1 4 -t2 3 -t3 2 -t4 1.5 -cl --split-size 30000"
    cli(flags, "-i points.npy -o expected")
    on_yarn = SPARK.replace("local[2]", "yarn --python-bin python3")
    here = "-Dspark.driver.host=127.0.0.1 -Dspark.executor.instances=1"
    assert (
        "Submitted application application_"
        in cli(flags, f"-i {hdfs}/points.npy -o {hdfs}/out", here, on_yarn).err
    )
    assert_same_result(fetched(f"{hdfs}/out"), "expected")


WRITE_WITH_SPARK = """
import os
import numpy as np
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import SparkSession

spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", False).getOrCreate()
points, names = np.load("points.npy").tolist(), list("abcdef")
rows = [(1000 + 7 * at, at % 3, 'say "hi", ok', *point) for at, point in enumerate(points)]
table = spark.createDataFrame(rows, ["user_id", "label", "note", *names])
vectors = VectorAssembler(inputCols=names, outputCol="features").transform(table).drop(*names)
here = "file://" + os.getcwd()
for kind in ("parquet", "json", "orc", "csv"):
    table.write.option("header", True).save(f"{here}/table-{kind}", kind)
    if kind != "csv":
        vectors.write.save(f"{here}/vectors-{kind}", kind)
"""


def test_what_spark_writes_gives_the_clusters_of_the_plain_file(cli, tmp_path):
    points = blobs(4, 50, 6)
    points[::3, 1:] = 0  # which Spark spells as sparse
    np.save(tmp_path / "points.npy", points)
    subprocess.run([sys.executable, "-c", WRITE_WITH_SPARK], check=True)
    flags = "canopy -dm euclidean -t2 9 -cl -ow -o out -i"
    cli(flags, "points.npy")
    expected = [key for key, _ in points_in("out")]
    folders = [*tmp_path.glob("table-*"), *tmp_path.glob("vectors-*")]
    assert len(folders) == 7
    for folder in folders:
        cli(flags, folder)
        assert [key for key, _ in points_in("out")] == expected, folder
        assert points_in("out")[1][1]["name"] == "1007"


JOIN_IN_SPARK = """
import sys
from pyspark.sql import SparkSession

spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", False).getOrCreate()
source = spark.read.parquet(sys.argv[1])
for folder in sys.argv[2:]:
    table = spark.read.parquet(folder)
    assert table.dtypes[: len(source.columns)] == source.dtypes, table.dtypes
    print(source.join(table, source.columns).where("cluster >= 0").count())
"""


def test_pandas_duckdb_and_spark_join_the_table_to_its_source(cli, tmp_path, hdfs):
    source = pd.DataFrame(blobs(8, 250, 2), columns=["x", "y"])
    source.insert(0, "user_id", np.arange(2000, dtype=np.int32) * 3)
    source["seen"] = pd.date_range("2026-01-01", periods=2000, freq="h", unit="us", tz="UTC")
    source.to_parquet("source.parquet")
    hadoop("fs", "-put", "source.parquet", hdfs)
    flags = "canopy -dm euclidean -t2 9 --table parquet --split-size 30000"
    cli(flags, "-i source.parquet -o here")
    cli(flags, f"-i {hdfs}/source.parquet -o {hdfs}/out -r hadoop")

    for folder in ("here/assignments", fetched(f"{hdfs}/out") / "assignments"):
        assert len(source.merge(pd.read_parquet(folder))) == 2000
        joined = duckdb.sql(
            f"select cluster from 'source.parquet' natural join '{folder}/*.parquet'"
        )
        assert len(joined.fetchall()) == 2000
    places = [f"file://{tmp_path}/{name}" for name in ("source.parquet", "here/assignments")]
    script = [sys.executable, "-c", JOIN_IN_SPARK, *places, f"{hdfs}/out/assignments"]
    assert subprocess.check_output(script).split()[-2:] == [b"2000", b"2000"]


@pytest.mark.parametrize("runner", ["-r hadoop", SPARK])
def test_a_cluster_numbers_and_skips_rows_as_inline_does(cli, tmp_path, hdfs, runner):
    lines = [f"{x},{y},{at % 2}\n" for at, (x, y) in enumerate(blobs(8, 250, 2).tolist())]
    lines[5], lines[1500], lines[1900] = "?,1,0\n", "1,oops,0\n", "1,2,other\n"
    (tmp_path / "a.csv").write_text("x,y,label\n" + "".join(lines))
    hadoop("fs", "-put", "a.csv", hdfs)
    flags = "--skip-bad-records --table jsonl --split-size 20000"
    cli("canopy -t2 90 -i a.csv -o expected", flags)
    output = f"{hdfs}/out" if "hadoop" in runner else "out"
    cli(f"assign -c expected -i {hdfs}/a.csv -o {output}", flags, runner)
    ours, theirs = (mr_canopy.load(folder).assignments for folder in (output, "expected"))
    pd.testing.assert_frame_equal(ours.drop(columns="file"), theirs.drop(columns="file"))
    parts = sorted((fetched(output) if "hadoop" in runner else tmp_path / "out").glob("skipped/p*"))
    assert list(pd.concat(map(pd.read_csv, parts)).place) == ["line 7", "line 1502"]


@pytest.mark.parametrize("runner", ["-r hadoop", SPARK])
def test_dedupe_with_several_reducers_gives_the_result_of_inline(
    cli, tmp_path, hdfs, runner, monkeypatch
):
    monkeypatch.setattr(blocking, "_QUICK", 0)
    monkeypatch.setattr(blocking, "_VALUE", 0)
    points = with_copies(3000, 80, spread=0.4).round(3)
    is_hadoop = "hadoop" in runner
    if is_hadoop:  # a crowd, which takes a job of its own
        points[::5] = points[0]
    frame = (
        pd.DataFrame(points)
        .add_prefix("x")
        .assign(id=np.arange(3000) * 3, label=np.arange(3000) // 1500)
    )
    frame.to_csv("a.csv", index=False)
    hadoop("fs", "-put", "a.csv", hdfs)
    (tmp_path / "mine.py").write_text("def same(a, b):\n    return a['label'] == b['label']\n")
    monkeypatch.syspath_prepend(tmp_path)
    flags = "dedupe -dm euclidean --within 0.3 --recall 0.9 --confirm mine:same --json"
    flags += " --split-size 900000" if is_hadoop else " --pairs"
    expected = json.loads(cli(flags, "-i a.csv -o expected -r inline").out)
    found = cli(flags, f"-i {hdfs}/a.csv -o {hdfs}/out -Dmapreduce.job.reduces=3", runner)
    assert ("Settling crowded rows" in found.err) == is_hadoop and not expected["exact"]
    for field in ("kept", "comparisons", "recall", "pairs"):
        assert json.loads(found.out)[field] == expected[field]
    result = fetched(f"{hdfs}/out")
    assert mr_canopy.load(result).assignments.equals(mr_canopy.load("expected").assignments)
    assert snapshot(result / "pairs") == snapshot("expected/pairs")
