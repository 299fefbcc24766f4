"""Give new rows to the clusters of an earlier result.

Each row goes to the cluster with the nearest centre. The rows are read and
measured as the clusters' own were, and the clusters are not changed.

examples:
  mr-canopy assign -i february.csv -c groups -o february --table csv
"""

import argparse

from mr_canopy import flags
from mr_canopy.cli import arguments, summary
from mr_canopy.cli.parser import Parser
from mr_canopy.driver.assign import assign

_ASSIGNING = {
    "--max-distance D": "give the cluster -1 to a point farther than this from every cluster",
    "--membership NAME": "nearest (the default) gives a point to the nearest centre; seed, to the "
    "nearest seed",
    **arguments.TABLE,
    **flags.OUTLIERS,
}


def add_flags(parser: Parser) -> None:
    arguments.add_paths(parser)
    clusters = {"-c --clusters DIR": "the earlier result, written by mr-canopy or by Mahout"}
    flags.add(parser.section("assigning", _ASSIGNING), clusters, required=True)
    parser.section(
        "distance",
        flags.MEASURE,
        "The clusters remember their measure, so these are seldom needed.",
    )
    arguments.add_reading_and_running(parser)
    arguments.accept(parser, "-cl --clustering")


def run(given: argparse.Namespace) -> None:
    result = assign(**arguments.arguments_of(given))
    lines = {
        **summary.input_lines(result),
        "Clusters": f"{len(result.clusters):,}",
        **summary.clustering_lines(result),
        "Output": result.points_folder,
    }
    summary.show(given, result, lines)
