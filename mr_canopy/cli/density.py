import argparse

from mr_canopy import flags
from mr_canopy.cli import arguments, summary
from mr_canopy.cli.parser import Parser
from mr_canopy.driver.density import density
from mr_canopy.formats.results.density_model import MODEL_NAME
from mr_canopy.results.parts import SCORED_POINTS
from mr_canopy.storage import join


def add_flags(parser: Parser) -> None:
    arguments.add_paths(parser)
    group = parser.add_argument_group(
        "the model", "Give one of -c, --cluster-column, -k and --model."
    )
    group.add_argument(
        "-c", "--clusters", metavar="DIR", help="each point is in the nearest of these clusters"
    )
    group.add_argument(
        "--cluster-column", metavar="NAME", help="this column or field gives each point's cluster"
    )
    arguments.add_k_flags(group, "find N clusters by k-means")
    group.add_argument(
        "--model", metavar="DIR", help="only score, by the model in this earlier result"
    )
    group.add_argument(
        "--min-std-dev",
        type=float,
        metavar="X",
        help="the smallest deviation of an attribute (default: 1e-6)",
    )
    group.add_argument(
        "--per-cluster",
        action="store_true",
        help="also write each point's density and share in every cluster",
    )
    flags.add_measure_flags(
        parser.add_argument_group("distance"), "that of the clusters, else squaredeuclidean"
    )
    arguments.add_reading_and_running(parser)


def run(given: argparse.Namespace) -> None:
    result = density(**arguments.arguments_of(given))
    summary.print_fields(
        {
            "Measure": result.measure,
            "Files": f"{result.files:,}",
            "Points": summary.points_read(result),
            "Clusters": f"{len(result.model.clusters):,}",
            "Log likelihood": f"{result.log_likelihood:.6g}",
            "Output": f"{join(given.output, MODEL_NAME)}, {join(given.output, SCORED_POINTS)}",
        }
    )
    print("\nThe least likely points, as outliers (log density, place in the input, name):")
    for log_density, position, name in result.least_likely:
        print(
            f"{log_density:>14.6g}  point {position + 1:,}"
            + ("" if name is None else f"  {name!r}")
        )
