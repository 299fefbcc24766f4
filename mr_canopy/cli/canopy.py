"""Group rows into clusters, without knowing how many there are.

Each row is a point. A canopy is the group of points within a distance T1 of one
point, its seed. A point that is not within T2 of any seed starts a new canopy,
so a smaller T2 gives more canopies. If you give neither threshold, the number
of clusters is estimated from a sample.

examples:
  mr-canopy canopy -i customers.csv -o groups --table csv
  mr-canopy canopy -i towns.csv -o regions -dm haversine -t2 50 --table csv
  mr-canopy canopy -i hdfs:///points -o hdfs:///out -dm euclidean -t1 5 -t2 4 -cl
"""

import argparse
import sys

from mr_canopy import flags
from mr_canopy.cli import arguments, summary
from mr_canopy.cli.parser import Parser
from mr_canopy.driver.canopy import CanopyResult, canopy

_CANOPIES = {
    **flags.THRESHOLDS,
    **arguments.k_flags("make exactly N canopies, with no thresholds"),
    "-c --clusters DIR": "keep the clusters of this earlier result, and add canopies only for the "
    "points that they do not cover",
    "--algorithm NAME": "mahout (the default) gives Mahout's answer; classic gives one that does "
    "not depend on the order of the rows or on how the input is split",
    "--order NAME": "the order in which classic takes the points: hash (the default) or input",
}
_MEMBERSHIP = {
    "--membership NAME": "nearest (the default) gives a point to the nearest centre; all, to every "
    "canopy that it is in; seed, to the nearest seed, which is always within T2",
}


def add_flags(parser: Parser) -> None:
    arguments.add_paths(parser)
    note = "If you give one of T1 and T2, the other follows from it."
    canopies = parser.section("canopies", _CANOPIES | arguments.METHOD, note)
    trace = {"--trace": "explain what happens to each point of a small input"}
    flags.add(canopies, trace, action="store_const", const=sys.stdout)
    arguments.add_assignment(parser, _MEMBERSHIP)
    parser.section("distance", flags.MEASURE | flags.SCALE)
    arguments.add_reading_and_running(parser)


def run(given: argparse.Namespace) -> None:
    if given.trace and given.json:
        given.trace = sys.stderr
    result = canopy(**arguments.arguments_of(given))
    thresholds = ", ".join(
        f"{name.upper()} {value:.12g}" for name, value in result.thresholds.items()
    )
    filtered = result.old + result.found - len(result.clusters)
    lines = {
        **summary.input_lines(result),
        "Thresholds": thresholds or "none, since the centres were picked directly",
        "Canopies": f"{len(result.clusters):,}{_history(result)}",
        "Of which new": f"{len(result.clusters) - result.old:,}" if result.old else None,
    }
    if given.cluster_filter:
        lines["Filtered out"] = f"{filtered:,} with {given.cluster_filter} points or fewer"
    summary.show(given, result, lines | summary.clustering_lines(result))


def _history(result: CanopyResult) -> str:
    if result.old:
        return ""
    if result.rounds:
        return f" (classic, in {result.rounds} rounds)"
    if result.splits:
        splits = "1 split" if result.splits == 1 else f"{result.splits:,} splits"
        return (
            f" ({result.mapper_canopies:,} from {splits} before the merge, {result.found:,} after)"
        )
    return ""
