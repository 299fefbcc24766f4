"""The flags that commands share, and the keyword arguments that they become."""

import argparse
from typing import Any

from mr_canopy import flags
from mr_canopy.cli.parser import Parser
from mr_canopy.execution.mrjob_hooks import RUNNER_NAMES

_NOT_ARGUMENTS = ("verbose", "quiet", "queue", "no_effect", "words", "json")
_MAHOUT_SETTINGS = {"weightsFile": "weights", "inverseCovarianceFile": "inverse_covariance"}

TABLE = {
    "--table NAME": "csv, jsonl or parquet: write a row for each input row, to assignments",
    "--with-vectors": "with --table, include the vectors",
}
ASSIGNMENT = {
    "-cl --clustering": "also write each point with its cluster, as records, to clusteredPoints",
    **TABLE,
    **flags.OUTLIERS,
    "-xm -method --method NAME": "mapreduce (the default) or sequential",
}
_RUNNING = {
    "--conf-path FILE": "an mrjob config; mrjob's other options follow --",
    "-v --verbose": "also show what mrjob and Hadoop say",
    "-q --quiet": "show only results, notices and errors",
}


def add_paths(parser: Parser, output: bool = True, is_required: bool = True) -> None:
    group = parser.add_argument_group("paths")
    inputs = "files, folders or globs, here or on hdfs:// or s3://; - is standard input"
    flags.add(group, {"-i --input PATH": inputs}, required=True, nargs="+", action="extend")
    if output:
        flags.add(group, {"-o --output DIR": "the folder for the result"}, required=is_required)
        flags.add(group, {"-ow --overwrite": "replace the result, once the new one is complete"})


def k_flags(purpose: str) -> dict[str, str]:
    return {
        "-k --k --numClusters N": purpose,
        "-rs --seed --randomSeed N": "of the sample (default: 0)",
    }


def add_reading_and_running(parser: Parser, reading: dict[str, str] = flags.POINTS) -> None:
    parser.section("reading the input", reading)
    group = add_running(parser)
    runner = "default: hadoop for hdfs:// paths, else local, on all the cores of this machine"
    group.add_argument("-r", "--runner", choices=RUNNER_NAMES, help=runner)
    queue = "the YARN queue; other Hadoop settings are given as -Dkey=value"
    summary = {"--json": "print the summary as one JSON object"}
    flags.add(group, flags.TASKS | {"--queue NAME": queue} | summary)


def add_running(parser: Parser) -> Any:
    accept(parser, "--tempDir DIR")  # we clean up our own
    return parser.section("running", _RUNNING)


def accept(parser: Parser, declaration: str, **settings: Any) -> None:
    """Flags of Mahout's that change nothing here."""
    flags.add(parser, {declaration: flags.HIDDEN}, dest="no_effect", **settings)


def arguments_of(given: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments of a command's function: the flags that were given."""
    arguments = {
        name: value
        for name, value in vars(given).items()
        if value is not None and name not in _NOT_ARGUMENTS
    }
    if getattr(given, "queue", None):
        arguments["jobconf"]["mapreduce.job.queuename"] = given.queue
    for key, value in given.jobconf.items():
        name = _MAHOUT_SETTINGS.get(key.rpartition(".")[2])
        if name and hasattr(given, name):
            arguments.setdefault(name, value)
    return arguments
