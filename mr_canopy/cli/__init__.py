"""`mr-canopy`: parses and prints. Imports little, so that it hears Ctrl-C from the start."""

import os
import sys
from collections.abc import Sequence
from functools import partial
from typing import NoReturn

from mr_canopy import process

COMMANDS = {
    "canopy": "group rows into clusters, without knowing how many there are",
    "kmeans": "make a given number of clusters, or tighten earlier ones",
    "suggest": "estimate the number of clusters, and thresholds that find them",
    "clusterdump": "describe or draw the clusters of a result",
    "assign": "give new rows to the clusters of an earlier result",
    "dedupe": "find rows that nearly repeat an earlier row",
    "vectorize": "turn texts into vectors that can be clustered (Mahout's seq2sparse)",
    "density": "score how likely each row is, to find the unusual ones",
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
