"""The flags that commands share, and the keyword arguments that they become."""

import argparse
from typing import Any

from mr_canopy import flags
from mr_canopy.cli.parser import Parser
from mr_canopy.execution.mrjob_hooks import RUNNER_NAMES

_NOT_ARGUMENTS = ("verbose", "quiet", "queue", "no_effect", "words", "json")
_MAHOUT_SETTINGS = {"weightsFile": "weights", "inverseCovarianceFile": "inverse_covariance"}

SEED = "another number draws another sample (default: 0)"
TABLE = {
    "--table NAME": "write each input row with its result to OUT/assignments, as csv, jsonl or "
    "parquet",
    "--with-vectors": "include each row's vector in that table",
}
METHOD = {
    "-xm -method --method NAME": "mapreduce (the default) works on the splits of the input side "
    "by side; sequential makes one pass over all of it",
}
_RECORDS = {
    "-cl --clustering": "write each point with its cluster to OUT/clusteredPoints, as JSON "
    "records keyed like Mahout's",
}
_RUNNING = {
    "--conf-path FILE": "an mrjob config file; put mrjob's other options after --",
    "-v --verbose": "also show what mrjob and Hadoop say",
    "-q --quiet": "show only results, notices and errors",
}


def add_paths(parser: Parser, output: bool = True, is_required: bool = True) -> None:
    group = parser.add_argument_group("paths")
    inputs = "files, folders or globs, on this machine, hdfs:// or s3://; - is standard input"
    flags.add(group, {"-i --input PATH": inputs}, required=True, nargs="+", action="extend")
    if output:
        flags.add(group, {"-o --output DIR": "the folder for the result"}, required=is_required)
        flags.add(
            group,
            {"-ow --overwrite": "replace an earlier result there, once the new one is complete"},
        )


def k_flags(purpose: str) -> dict[str, str]:
    return {
        "-k --k --numClusters N": purpose,
        "-rs --seed --randomSeed N": SEED,
    }


def add_assignment(parser: Parser, more: dict[str, str]) -> None:
    note = "Without --table or -cl, only the clusters are written."
    parser.section("each row's cluster", TABLE | _RECORDS | more | flags.OUTLIERS, note)


def add_reading_and_running(parser: Parser, reading: dict[str, str] = flags.POINTS) -> None:
    parser.section("reading the input", reading)
    group = add_running(parser)
    runner = (
        "where to run (default: local, which uses every core of this machine; but hadoop for "
        "an input on hdfs:// of more than two splits)"
    )
    group.add_argument("-r", "--runner", choices=RUNNER_NAMES, help=runner)
    queue = "the YARN queue; give any other Hadoop setting as -Dkey=value"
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
