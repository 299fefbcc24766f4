"""Real Mahout 0.13.0, on real Hadoop's readers, opens what `export` writes."""

import json
import subprocess

import pytest

from tests.cluster.helpers import hadoop
from tests.helpers import ROOT, SAMPLES, clusters_in, dense

pytestmark = pytest.mark.cluster


def mahout(*arguments):
    done = subprocess.run([ROOT / "scripts" / "mahout", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("sample", "measure", "thresholds"),
    [("iris.csv", "Euclidean", "-t1 2.05 -t2 1.05"), ("sparse.jsonl", "Cosine", "-t1 0.9 -t2 0.8")],
)
def test_mahout_clusters_our_vectors_as_we_do(cli, sample, measure, thresholds):
    flags = (
        f"-dm org.apache.mahout.common.distance.{measure}DistanceMeasure {thresholds} -xm "
        "sequential"
    )
    cli("export -o vectors -i", SAMPLES / sample)
    mahout("canopy", "-i", "vectors", "-o", "theirs", *flags.split())
    cli("canopy -i vectors -o ours", flags)
    assert cli("clusterdump -i ours -of CSV").out == cli("clusterdump -i theirs -of CSV").out
    for start in ("ours", "theirs"):
        cli(f"kmeans -i vectors -c {start} -o from-{start} -x 1")
    for ours, theirs in zip(clusters_in("from-ours"), clusters_in("from-theirs"), strict=True):
        assert dense(ours["center"]) == pytest.approx(dense(theirs["center"]))


def test_mahout_dumps_and_refines_our_result(cli):
    example = SAMPLES / "example.jsonl"
    cli("canopy -dm manhattan -t1 30.2 -t2 5.3 -cl -o out -i", example)
    cli("export -i out -o exported")
    paths = ["-i", "exported/clusters-0-final", "-p", "exported/clusteredPoints"]
    for form in ("TEXT", "CSV"):
        assert (
            mahout("clusterdump", *paths, "-of", form)
            == cli(f"clusterdump -i out -p out -of {form}").out
        )
    cli("export -o vectors -i", example)
    mahout("kmeans", "-i", "vectors", "-c", "exported/clusters-0-final", "-o", "refined", "-x", "3")
    heads = map(json.loads, cli("clusterdump -of TEXT -i refined").out.splitlines())
    assert [(head["identifier"], head["n"]) for head in heads] == [("VL-0", 7), ("VL-1", 3)]


def test_hadoop_opens_the_container(cli, tmp_path):
    (tmp_path / "texts").write_text(
        '{"id": 1, "text": "cat 猫 cat 猫"}\n{"id": 2, "text": "dog dog"}\n'
    )
    cli("vectorize -i texts -o vectors")
    cli("export -i vectors -o exported")
    assert (
        hadoop("fs", "-text", f"file://{tmp_path}/exported/dictionary.file-0")
        == "cat\t0\ndog\t1\n猫\t2\n"
    )
