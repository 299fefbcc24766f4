import argparse
import sys

from mr_canopy import flags
from mr_canopy.cli import arguments, summary
from mr_canopy.cli.parser import Parser
from mr_canopy.driver.canopy import CanopyResult, canopy


def add_flags(parser: Parser) -> None:
    arguments.add_paths(parser)
    group = parser.add_argument_group(
        "canopies", "Thresholds that are not given come from a sample, or from each other."
    )
    flags.add_threshold_flags(group)
    arguments.add_k_flags(group, "exactly N canopies, in place of thresholds")
    group.add_argument(
        "--algorithm",
        metavar="NAME",
        help="mahout (the default), or classic, which splits cannot change",
    )
    group.add_argument(
        "--order", metavar="NAME", help="in which classic takes points: hash (the default) or input"
    )
    group.add_argument(
        "--membership",
        metavar="NAME",
        help="with -cl: nearest (the default), or all the canopies of a point",
    )
    arguments.add_assignment_flags(group)
    group.add_argument(
        "--trace",
        action="store_const",
        const=sys.stdout,
        help="explain each step, on a small input",
    )
    flags.add_measure_flags(parser.add_argument_group("distance"))
    arguments.add_reading_and_running(parser)


def run(given: argparse.Namespace) -> None:
    result = canopy(**arguments.arguments_of(given))
    thresholds = ", ".join(
        f"{name.upper()} {value:.12g}" for name, value in result.thresholds.items()
    )
    filtered = result.found - len(result.clusters)
    summary.print_fields(
        {
            "Measure": result.measure,
            "Thresholds": thresholds or f"none; picked for -k {given.k}",
            "Files": f"{result.files:,}",
            "Points": summary.points_read(result),
            "Canopies": f"{len(result.clusters):,}{_history(result)}",
            "Filtered out": f"{filtered:,} with {given.cluster_filter} points or fewer"
            if given.cluster_filter
            else None,
            **summary.clustering_fields(result),
        }
    )


def _history(result: CanopyResult) -> str:
    if result.rounds:
        return f" (classic, in {result.rounds} rounds)"
    if result.splits:
        splits = f"{result.splits:,} split" + "s" * (result.splits != 1)
        return (
            f" ({result.mapper_canopies:,} from {splits} before the merge, {result.found:,} after)"
        )
    return ""
