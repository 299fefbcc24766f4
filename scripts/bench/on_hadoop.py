"""The suite that races Mahout on one YARN cluster, from HDFS to HDFS."""

import os
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import cluster
from measuring import HERE, Bench, count_lines

import mr_canopy

SHARES_OF_BLOBS = (0.002, 1)
FOLDER = "hdfs:///tmp/benchmark"
OUT = f"{FOLDER}/out"


class Cost(NamedTuple):
    seconds: float
    jobs: int
    client_jvms: int

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s ({self.jobs}, {self.client_jvms})"


def hadoop(bench: Bench) -> Iterator[list[object]]:
    """Mahout is given SequenceFiles made beforehand. Needs JDK 17 and Maven."""
    yield [
        "points",
        "mr-canopy (jobs, client JVMs)",
        "with `-r hadoop`",
        "Mahout",
        "times as fast",
        "times as fast with `-r hadoop`",
    ]
    classpath = subprocess.check_output([HERE.parent / "mahout", "classpath"], text=True).strip()
    with cluster.running():
        for share in SHARES_OF_BLOBS:
            source, flags = bench.workload("blobs", share)
            rows = count_lines(source)
            points, vectors = _upload(bench, source)
            ours = ["mr-canopy", "canopy", "-i", points, "-o", OUT, *flags, "-cl"]
            default = _cost(bench, ours, rows)
            submitted = _cost(bench, [*ours, "-r", "hadoop"], rows)
            with mock.patch.dict(os.environ, HADOOP_CLASSPATH=classpath):
                theirs = _cost(bench, _mahout(classpath, vectors, flags), rows)
            ratios = [f"{theirs.seconds / cost.seconds:.1f}" for cost in (default, submitted)]
            yield [f"{rows:,}", default, submitted, theirs, *ratios]


def _upload(bench: Bench, source: Path) -> tuple[str, str]:
    """Gives the places of the points as JSON and as SequenceFiles."""
    vectors = bench.folder / f"{source.stem}-vectors"
    mr_canopy.export(source, vectors, overwrite=True)
    cluster.hadoop("fs", "-mkdir", "-p", FOLDER)
    cluster.hadoop("fs", "-put", source, vectors, FOLDER)
    return f"{FOLDER}/{source.name}", f"{FOLDER}/{vectors.name}"


def _mahout(classpath: str, vectors: str, flags: list[str]) -> list[str]:
    jars = ",".join(entry for entry in classpath.split(":") if entry.endswith(".jar"))
    measure = f"org.apache.mahout.common.distance.{flags[1].title()}DistanceMeasure"
    return [
        *["hadoop", "RunTool", "org.apache.mahout.clustering.canopy.CanopyDriver"],
        *["-libjars", jars],
        # The site compresses output, and doing so a record at a time would count against Mahout.
        *["-D", "mapreduce.output.fileoutputformat.compress.type=BLOCK"],
        *["-i", vectors, "-o", OUT, "-dm", measure, *flags[2:], "-cl"],
    ]


def _cost(bench: Bench, command: list[str], rows: int) -> Cost:
    runs = [_run_once(bench, command, rows) for _ in range(bench.runs)]
    return runs[-1]._replace(seconds=statistics.median(run.seconds for run in runs))


def _run_once(bench: Bench, command: list[str], rows: int) -> Cost:
    cluster.hadoop("fs", "-rm", "-r", "-f", OUT)
    earlier_jobs = cluster.count_jobs()
    cluster.await_idle()
    with tempfile.TemporaryDirectory(dir=bench.folder) as logs:
        # Each client JVM leaves an empty log, named for its process, to be counted.
        options = f"{os.environ.get('HADOOP_CLIENT_OPTS', '')} -Xlog:gc=error:file={logs}/%p"
        with mock.patch.dict(os.environ, HADOOP_CLIENT_OPTS=options):
            seconds = bench.time(*command, runs=1).seconds
        client_jvms = len(os.listdir(logs))
    assigned = cluster.count_records(f"{OUT}/clusteredPoints/part-*")
    assert assigned == rows, f"{assigned} points came out of {rows}"
    return Cost(seconds, cluster.count_jobs() - earlier_jobs, client_jvms)
