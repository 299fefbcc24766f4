"""From a command line to the module of its command, which has `add_flags` and `run`.

The module's docstring opens the command's help.
"""

import argparse
import difflib
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from mr_canopy.cli import COMMANDS
from mr_canopy.cli.parser import Parser
from mr_canopy.errors import UsageError

_INSTEAD = {  # of Mahout's other commands
    "seqdirectory": "Pass the folder of texts straight to `mr-canopy vectorize`.",
    "arff.vector": "Pass the ARFF file straight to -i.",
    "seqdumper": "Results are JSON lines. For Mahout's clusters, use `mr-canopy clusterdump`.",
    "vectordump": "Vectors are JSON lines here, so any pager shows them.",
    "fkmeans": "`mr-canopy density --per-cluster` gives each point's share in each cluster.",
    "streamingkmeans": "Use `mr-canopy kmeans -k`.",
    "clusterpp": "`mr-canopy clusterdump -p` lists the points of each cluster.",
}
_OVERVIEW = """\
usage: mr-canopy COMMAND [FLAGS]

Groups similar rows of a table, texts or vectors, on this machine or on a cluster.

commands:
{commands}

To start, cluster a table and read what was found:
  mr-canopy canopy -i customers.csv -o groups --table csv
  mr-canopy clusterdump -i groups

`mr-canopy COMMAND --help` explains a command and its flags."""


def dispatch(arguments: list[str]) -> None:
    match arguments:
        case []:
            raise UsageError(f"name a command: {', '.join(COMMANDS)} (see `mr-canopy --help`)")
        case ["-h" | "--help" | "help", name, *_]:
            _run(name, ["--help"])
        case ["-h" | "--help" | "help"]:
            listed = (f"  {command:<12} {purpose}" for command, purpose in COMMANDS.items())
            print(_OVERVIEW.format(commands="\n".join(listed)))
        case ["--version", *_]:
            print(f"mr-canopy {import_module('importlib.metadata').version('mr_canopy')}")
        case [name, *rest]:
            _run(name, rest)


def _run(spelling: str, arguments: list[str]) -> None:
    name = "vectorize" if spelling == "seq2sparse" else spelling
    if name not in COMMANDS:
        near = difflib.get_close_matches(name, COMMANDS, n=1, cutoff=0.7)
        cure = f"Did you mean {near[0]}?" if near else f"The commands are {', '.join(COMMANDS)}."
        raise UsageError(f"there is no {name!r} command. {_INSTEAD.get(name, cure)}")
    command = import_module(f"mr_canopy.cli.{name}")
    parser = Parser(spelling, command.__doc__)
    command.add_flags(parser)
    given = parser.parse_command(arguments)
    with _logging_to_stderr(given):
        command.run(given)


@contextmanager
def _logging_to_stderr(given: argparse.Namespace) -> Iterator[None]:
    handler = logging.StreamHandler(sys.stderr)
    is_verbose = given.verbose or not {"-v", "--verbose"}.isdisjoint(given.mrjob_args)
    levels = {
        "mr_canopy": logging.WARNING if given.quiet else logging.INFO,
        "mrjob": logging.INFO if is_verbose else logging.CRITICAL,
    }
    for name, level in levels.items():
        logging.getLogger(name).addHandler(handler)
        logging.getLogger(name).setLevel(level)
    try:
        yield
    finally:
        for name in levels:
            logging.getLogger(name).removeHandler(handler)
            logging.getLogger(name).setLevel(logging.NOTSET)
