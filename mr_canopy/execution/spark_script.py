"""Runs one job on Spark, piping each partition through the launcher as Hadoop Streaming would.

mrjob's own harness cannot say which file a line is from, and cuts other splits than Hadoop.
Spark runs this file alone, so it imports nothing of the package.
"""

import json
import os
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any


def main(job: dict[str, Any]) -> None:
    from pyspark import SparkContext

    context: Any = SparkContext(appName=job["name"])
    print(f"Submitted application {context.applicationId}", flush=True)
    if context.uiWebUrl:
        print(f"The url to track the job: {context.uiWebUrl}", flush=True)
    for path in job["files"]:
        context.addFile(path)
    for path in job["archives"]:
        context.addArchive(path)
    if job["input"]:
        lines = context.textFile(job["input"], job["maps"], use_unicode=False)
        splits = [part.inputSplit().value() for part in lines._jrdd.partitions()]
        environments = list(map(environment_of, splits))
    else:
        lines = context.parallelize([b"%d" % task for task in range(job["tasks"])], job["tasks"])
        environments = []
    run = partial(run_task, context.sparkUser())
    for number, step in enumerate(job["steps"]):
        arguments = [*job["arguments"], f"--step-num={number}"]
        if step["maps"]:
            mapper = partial(run, [*arguments, "--mapper"], environments)
            lines, environments = lines.mapPartitionsWithIndex(mapper), []
        if step["reducers"]:
            keyed = lines.map(lambda line: (line, None))
            lines = keyed.repartitionAndSortWithinPartitions(step["reducers"], hash_of_key).keys()
            lines = lines.mapPartitionsWithIndex(partial(run, [*arguments, "--reducer"], []))
    lines.saveAsTextFile(job["output"])
    context.stop()


def environment_of(split: Any) -> dict[str, str]:
    """As Hadoop describes a split to its mapper."""
    facts = {
        "file": split.getPath().toString(),
        "start": split.getStart(),
        "length": split.getLength(),
    }
    return {f"mapreduce_map_input_{name}": str(value) for name, value in facts.items()}


def hash_of_key(line: bytes) -> int:
    return zlib.crc32(line.partition(b"\t")[0])


def run_task(
    user: str,
    arguments: list[str],
    environments: list[dict[str, str]],
    number: int,
    lines: Iterable[bytes],
) -> Iterator[bytes]:
    from pyspark import SparkFiles

    own = {"mapreduce_job_user_name": user, "mapreduce_task_partition": str(number)}
    own |= environments[number] if environments else {}
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as taken:
        given.writelines(line + b"\n" for line in lines)
        given.seek(0)
        done = subprocess.run(
            [sys.executable, *arguments],
            stdin=given,
            stdout=taken,
            stderr=subprocess.PIPE,
            cwd=SparkFiles.getRootDirectory(),
            env={**os.environ, **own},
            check=False,
        )
        if done.returncode:
            raise RuntimeError(done.stderr.decode(errors="replace")[-20_000:])
        taken.seek(0)
        yield from (line[:-1] for line in taken)


if __name__ == "__main__":
    with open(sys.argv[1], "rb") as description:
        main(json.load(description))
