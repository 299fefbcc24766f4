"""From a command line to the module of its command, which has `add_flags` and `run`."""

import argparse
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from mr_canopy.cli import COMMANDS
from mr_canopy.cli.parser import Parser
from mr_canopy.errors import UsageError

_INSTEAD = {
    "seqdirectory": "pass the folder of text straight to `mr-canopy vectorize`",
    "arff.vector": "pass the ARFF file straight to -i",
    "seqdumper": "results are JSON lines; for Mahout's clusters, use `mr-canopy clusterdump`",
    "vectordump": "our vectors are JSON lines that any pager shows",
    "fkmeans": "`mr-canopy density --per-cluster` gives each point's share in each cluster",
    "streamingkmeans": "use `mr-canopy kmeans -k`",
    "clusterpp": "`mr-canopy clusterdump -p` lists the points of each cluster",
}


def dispatch(arguments: list[str]) -> None:
    name = {"seq2sparse": "vectorize"}.get(arguments[0], arguments[0]) if arguments else None
    if name in ("-h", "--help", "help"):
        listed = "".join(f"  {command:<12} {purpose}\n" for command, purpose in COMMANDS.items())
        print("usage: mr-canopy COMMAND [FLAGS]", listed, sep="\n\n")
        print("`mr-canopy COMMAND --help` lists a command's flags.")
    elif name == "--version":
        print(f"mr-canopy {import_module('importlib.metadata').version('mr_canopy')}")
    elif name in _INSTEAD:
        raise UsageError(f"there is no {name} command here; {_INSTEAD[name]}")
    elif name not in COMMANDS:
        problem = (
            "name a command"
            if name is None
            else f"there is no {name!r} command; Mahout's other tools need Mahout"
        )
        raise UsageError(f"{problem}. The commands are {', '.join(COMMANDS)}")
    else:
        command = import_module(f"mr_canopy.cli.{name}")
        parser = Parser(arguments[0], COMMANDS[name])
        command.add_flags(parser)
        given = parser.parse_command(arguments[1:])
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
