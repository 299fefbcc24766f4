import argparse
import sys

from mr_canopy import flags
from mr_canopy.cli import arguments, summary
from mr_canopy.cli.parser import Parser
from mr_canopy.driver.canopy import CanopyResult, canopy

_CANOPIES = {
    **flags.THRESHOLDS,
    **arguments.k_flags("exactly N canopies, in place of thresholds"),
    "-c --clusters DIR": "keep these clusters, and add canopies only for what they do not cover",
    "--algorithm NAME": "mahout (the default), or classic, which splits cannot change",
    "--order NAME": "in which classic takes points: hash (the default) or input",
    "--membership NAME": "a point goes to the nearest centre (nearest, the default), to all its "
    "canopies (all), or to the nearest seed, which is always within T2 (seed)",
    **arguments.ASSIGNMENT,
}


def add_flags(parser: Parser) -> None:
    arguments.add_paths(parser)
    note = "One threshold gives the other. With neither, a sample shows the number of clusters."
    trace = {"--trace": "explain each step, on a small input"}
    flags.add(
        parser.section("canopies", _CANOPIES, note), trace, action="store_const", const=sys.stdout
    )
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
    summary.show(
        given,
        result,
        {
            "Measure": result.measure,
            "Thresholds": thresholds or f"none; picked {result.found:,} centres",
            "Files": f"{result.files:,}",
            "Points": summary.points_read(result),
            "Canopies": f"{len(result.clusters):,}{_history(result)}",
            "Of which new": f"{len(result.clusters) - result.old:,}" if result.old else None,
            "Filtered out": f"{filtered:,} with {given.cluster_filter} points or fewer"
            if given.cluster_filter
            else None,
            **summary.clustering_fields(result),
        },
    )


def _history(result: CanopyResult) -> str:
    if result.old:
        return ""
    if result.rounds:
        return f" (classic, in {result.rounds} rounds)"
    if result.splits:
        splits = f"{result.splits:,} split" + "s" * (result.splits != 1)
        return (
            f" ({result.mapper_canopies:,} from {splits} before the merge, {result.found:,} after)"
        )
    return ""
