import argparse

from mr_canopy import flags
from mr_canopy.cli import arguments, summary
from mr_canopy.cli.parser import Parser
from mr_canopy.driver.density import density
from mr_canopy.formats.results.density_model import MODEL_NAME
from mr_canopy.storage import join

_MODEL = {
    "-c --clusters DIR": "each point is in the nearest of these clusters",
    "--cluster-column NAME": "this column or field gives each point's cluster",
    **arguments.k_flags("find N clusters by k-means"),
    "--model DIR": "only score, by the model in this earlier result",
    "--min-std-dev X": "the smallest deviation of an attribute (default: 1e-6)",
    "--per-cluster": "also write each point's density and share in every cluster",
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
            "Measure": result.measure,
            "Files": f"{result.files:,}",
            "Points": summary.points_read(result),
            "Clusters": f"{len(result.model.clusters):,}",
            "Log likelihood": f"{result.log_likelihood:.6g}",
            "Output": f"{join(given.output, MODEL_NAME)}, {result.points_folder}",
        },
        "\nThe least likely points, as outliers (log density, place in the input, name):",
        *(
            f"{log_density:>14.6g}  point {position + 1:,}"
            + ("" if name is None else f"  {name!r}")
            for log_density, position, name in result.least_likely
        ),
    )
