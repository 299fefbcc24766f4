import pytest

from tests.cluster.helpers import assert_same_result, fetched, hadoop
from tests.conformance import check_classic_case, check_mahout_case
from tests.docs import check_subclasses
from tests.helpers import blobs, write_points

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
