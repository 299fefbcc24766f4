import subprocess
import sys

import numpy as np
import pytest

from tests.cluster.helpers import assert_same_result, fetched, hadoop
from tests.conformance import check_classic_case, check_mahout_case
from tests.docs import check_subclasses
from tests.helpers import blobs, points_in, write_points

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
