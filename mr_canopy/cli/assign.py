import argparse

from mr_canopy import flags
from mr_canopy.cli import arguments, summary
from mr_canopy.cli.parser import Parser
from mr_canopy.driver.assign import assign

_ASSIGNING = {
    "--max-distance D": "a point farther than this from every cluster gets the cluster -1",
    "--membership NAME": "a point goes to the nearest centre (nearest, the default) or seed (seed)",
    **arguments.TABLE,
    **flags.OUTLIERS,
}


def add_flags(parser: Parser) -> None:
    arguments.add_paths(parser)
    clusters = {"-c --clusters DIR": "the clusters, ours or Mahout's; they are not changed"}
    flags.add(parser.section("assigning", _ASSIGNING), clusters, required=True)
    parser.section("distance", flags.MEASURE, "The clusters bring their measure and scale.")
    arguments.add_reading_and_running(parser)
    arguments.accept(parser, "-cl --clustering")


def run(given: argparse.Namespace) -> None:
    result = assign(**arguments.arguments_of(given))
    lines = {
        "Measure": result.measure,
        "Files": f"{result.files:,}",
        "Points": summary.points_read(result),
        "Clusters": f"{len(result.clusters):,}",
        **summary.clustering_fields(result),
        "Output": result.points_folder,
    }
    summary.show(given, result, lines)
