"""`mr-canopy`: parses and prints. Imports little, so that it hears Ctrl-C from the start."""

import os
import sys
from collections.abc import Sequence
from functools import partial
from typing import NoReturn

from mr_canopy import process

COMMANDS = {
    "canopy": "find canopies, and with -cl assign the points",
    "suggest": "propose T1 and T2",
    "kmeans": "refine canopies by k-means",
    "assign": "give new points to stored clusters",
    "dedupe": "find near-duplicate rows",
    "density": "fit a density model to a clustering, and score points",
    "vectorize": "turn text into TF-IDF vectors (also: seq2sparse)",
    "clusterdump": "describe the clusters of a result, or draw them",
    "export": "write points or a result as Mahout's SequenceFiles",
}


def run() -> NoReturn:
    """The program's entry point."""
    status = process.status_of_program("mr-canopy", partial(_dispatch, sys.argv[1:]))
    os._exit(status)  # all is closed by now, and tearing numpy and scipy down takes a while


def main(arguments: Sequence[str]) -> int:
    """Run one command, and give its exit status."""
    return process.status_of("mr-canopy", partial(_dispatch, arguments))


def _dispatch(arguments: Sequence[str]) -> None:
    from mr_canopy.cli.dispatch import dispatch

    dispatch(list(arguments))
