"""`mr-canopy`: parses and prints. Each command is a module with `add_flags` and `run`."""

import argparse
import logging
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import NoReturn

from mr_canopy.cli.parser import Parser
from mr_canopy.errors import CanopyError, UsageError
from mr_canopy.runners import process

COMMANDS = {
    "canopy": "find canopies, and with -cl assign the points",
    "suggest": "propose T1 and T2",
    "kmeans": "refine canopies by k-means",
    "density": "fit a density model to a clustering, and score points",
    "vectorize": "turn text into TF-IDF vectors (also: seq2sparse)",
    "clusterdump": "read a result as text, CSV, JSON or a picture",
    "export": "write points or a result as Mahout's SequenceFiles",
}
_INSTEAD = {
    "seqdirectory": "pass the folder of text straight to `mr-canopy vectorize`",
    "arff.vector": "pass the ARFF file straight to -i",
    "seqdumper": "results are JSON lines; for Mahout's clusters, use `mr-canopy clusterdump`",
    "vectordump": "our vectors are JSON lines that any pager shows",
    "fkmeans": "`mr-canopy density --per-cluster` gives each point's share in each cluster",
    "streamingkmeans": "use `mr-canopy kmeans -k`",
    "clusterpp": "`mr-canopy clusterdump -p` lists the points of each cluster",
}


def run() -> NoReturn:
    """The program's entry point."""
    process.tune()
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    status = main(sys.argv[1:])
    sys.stderr.flush()
    os._exit(status)  # all is closed by now, and tearing numpy and scipy down takes a while


def main(arguments: Sequence[str]) -> int:
    """Run one command, and give its exit status."""
    try:
        _dispatch(list(arguments))
        sys.stdout.flush()
    except CanopyError as error:
        return _failed(str(error), 2 if isinstance(error, UsageError) else 1)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        return _failed(
            f"{error.filename}: {error.strerror}"
            if error.filename
            else error.strerror or str(error),
            1,
        )
    except MemoryError:
        return _failed("out of memory; raise T2 for fewer canopies, or lower --max-canopies", 1)
    except KeyboardInterrupt:
        return _failed("interrupted", 130)
    return 0


def _dispatch(arguments: list[str]) -> None:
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
        command = import_module(f"{__name__}.{name}")
        parser = Parser(name, COMMANDS[name])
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


def _failed(message: str, status: int) -> int:
    with suppress(OSError):
        sys.stdout.flush()
    print(f"mr-canopy: error: {message}", file=sys.stderr)
    return status
