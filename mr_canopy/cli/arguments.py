"""The flags that commands share, and the keyword arguments that they become."""

import argparse
from typing import Any

from mr_canopy import flags
from mr_canopy.cli.parser import Parser
from mr_canopy.execution.mrjob_hooks import RUNNER_NAMES

_NOT_ARGUMENTS = ("verbose", "quiet", "queue", "temp_dir", "no_effect")
_MAHOUT_SETTINGS = {"weightsFile": "weights", "inverseCovarianceFile": "inverse_covariance"}


def add_paths(parser: Parser, output: bool = True) -> Any:
    group = parser.add_argument_group("paths")
    group.add_argument(
        "-i", "--input", required=True, nargs="+", action="extend", metavar="PATH",
        help="files, folders or globs, here or on hdfs:// or s3://; - is standard input",
    )  # fmt: skip
    if output:
        group.add_argument(
            "-o", "--output", required=True, metavar="DIR", help="the folder for the result"
        )
        group.add_argument(
            "-ow",
            "--overwrite",
            action="store_true",
            help="replace the result in it, once the new one is complete",
        )
    return group


def add_assignment_flags(group: Any) -> None:
    group.add_argument(
        "-cl",
        "--clustering",
        action="store_true",
        help="also write each point with its cluster, to clusteredPoints",
    )
    flags.add_outlier_flag(group)
    group.add_argument(
        "-xm", "-method", "--method", metavar="NAME", help="mapreduce (the default) or sequential"
    )


def add_k_flags(group: Any, purpose: str) -> None:
    group.add_argument("-k", "--numClusters", dest="k", type=int, metavar="N", help=purpose)
    group.add_argument(
        "-rs",
        "--randomSeed",
        "--seed",
        dest="seed",
        type=int,
        metavar="N",
        help="of the sample (default: 0)",
    )


def add_reading_and_running(parser: Parser, documents: bool = False) -> None:
    flags.add_input_flags(parser.add_argument_group("reading the input"), documents)
    group = add_running(parser)
    group.add_argument(
        "-r", "--runner", choices=RUNNER_NAMES,
        help="default: hadoop for hdfs:// paths, else local, on all the cores of this machine",
    )  # fmt: skip
    flags.add_cluster_flags(group)
    group.add_argument(
        "--queue",
        metavar="NAME",
        help="the YARN queue; other Hadoop settings are given as -Dkey=value",
    )


def add_running(parser: Parser) -> Any:
    group = parser.add_argument_group("running")
    group.add_argument(
        "--conf-path", metavar="FILE", help="an mrjob config; mrjob's other options follow --"
    )
    group.add_argument(
        "-v", "--verbose", action="store_true", help="also show what mrjob and Hadoop say"
    )
    group.add_argument(
        "-q", "--quiet", action="store_true", help="show only results, notices and errors"
    )
    group.add_argument(
        "--tempDir", dest="temp_dir", help=argparse.SUPPRESS
    )  # Mahout's; we clean up our own
    return group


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
