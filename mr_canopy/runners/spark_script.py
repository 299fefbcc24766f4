"""Runs one job on Spark, piping each partition through the launcher as Hadoop Streaming would.

mrjob's own harness cannot say which file a line is from, and cuts other splits than Hadoop.
Spark runs this file alone, so it imports nothing of the package.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any


def main(job: dict[str, Any]) -> None:
    from pyspark import SparkContext

    context: Any = SparkContext(appName=job["name"])
    for path in job["files"]:
        context.addFile(path)
    for path in job["archives"]:
        context.addArchive(path)
    count = len(job["splits"])
    if job["input"]:
        lines = context.textFile(job["input"], job["maps"], use_unicode=False)
        if lines.getNumPartitions() != count:
            sys.exit(
                f"ERROR Spark cut {lines.getNumPartitions()} splits and not the planned {count}"
            )
    else:
        lines = context.parallelize([b"%d" % task for task in range(count)], count)
    lines = lines.mapPartitionsWithIndex(
        partial(run_task, [*job["arguments"], "--mapper"], job["splits"])
    )
    if job["reduces"]:
        ordered = lines.map(lambda line: (line, None)).repartitionAndSortWithinPartitions(1).keys()
        lines = ordered.mapPartitionsWithIndex(
            partial(run_task, [*job["arguments"], "--reducer"], [{}])
        )
    lines.saveAsTextFile(job["output"])
    context.stop()


def run_task(
    arguments: list[str], environments: list[dict[str, str]], number: int, lines: Iterable[bytes]
) -> Iterator[bytes]:
    from pyspark import SparkFiles

    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as taken:
        given.writelines(line + b"\n" for line in lines)
        given.seek(0)
        done = subprocess.run(
            [sys.executable, *arguments],
            stdin=given,
            stdout=taken,
            stderr=subprocess.PIPE,
            cwd=SparkFiles.getRootDirectory(),
            env={**os.environ, **environments[number]},
            check=False,
        )
        if done.returncode:
            raise RuntimeError(done.stderr.decode(errors="replace")[-20_000:])
        taken.seek(0)
        yield from (line[:-1] for line in taken)


if __name__ == "__main__":
    with open(sys.argv[1], "rb") as description:
        main(json.load(description))
