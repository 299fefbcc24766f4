"""Score how likely each row is, to find the unusual ones.

It fits a normal distribution to each column within each cluster, as Weka's
MakeDensityBasedClusterer does. Each row gets its most probable cluster and its
log density, which is low for a row that fits no cluster well.

examples:
  mr-canopy density -i january.csv -c groups -o model --table csv
  mr-canopy density -i february.csv --model model -o scores --table csv
"""

import argparse

from mr_canopy import flags
from mr_canopy.cli import arguments, summary
from mr_canopy.cli.parser import Parser
from mr_canopy.driver.density import density
from mr_canopy.formats.results.density_model import MODEL_NAME
from mr_canopy.passes.density import Unlikely
from mr_canopy.storage import join

_MODEL = {
    "-c --clusters DIR": "fit the model to the clusters of this earlier result",
    "--cluster-column NAME": "fit it to the clusters that this column names",
    **arguments.k_flags("fit it to N clusters, found by k-means"),
    "--model DIR": "fit nothing, and score by the model in this earlier result",
    "--min-std-dev X": "treat a standard deviation up to this as no spread (default: 1e-6)",
    "--per-cluster": "also write each point's density and probability in every cluster",
    **arguments.TABLE,
}


def add_flags(parser: Parser) -> None:
    arguments.add_paths(parser)
    parser.section("the model", _MODEL, "Give one of -c, --cluster-column, -k and --model.")
    parser.section("distance", flags.MEASURE | flags.SCALE)
    arguments.add_reading_and_running(parser)


def run(given: argparse.Namespace) -> None:
    result = density(**arguments.arguments_of(given))
    summary.show(
        given,
        result,
        {
            **summary.input_lines(result),
            "Clusters": f"{len(result.model.clusters):,}",
            "Log likelihood": f"{result.log_likelihood:.6g}",
            "Output": f"{join(given.output, MODEL_NAME)}, {result.points_folder}",
        },
        "\nThe least likely points, as outliers (log density, place in the input, name):",
        *map(_unlikely, result.least_likely),
    )


def _unlikely(point: Unlikely) -> str:
    line = f"{point.log_density:>14.6g}  point {point.position + 1:,}"
    return line if point.name is None else f"{line}  {point.name!r}"
