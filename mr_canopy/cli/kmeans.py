import argparse

from mr_canopy import flags
from mr_canopy.cli import arguments, summary
from mr_canopy.cli.parser import Parser
from mr_canopy.driver.kmeans import MOST_ITERATIONS, kmeans


def add_flags(parser: Parser) -> None:
    arguments.add_paths(parser)
    group = parser.add_argument_group("k-means")
    group.add_argument(
        "-c", "--clusters", metavar="DIR", help="the clusters to start from, ours or Mahout's"
    )
    arguments.add_k_flags(group, "start from N centres, picked as `canopy -k` picks them")
    group.add_argument(
        "-x",
        "--maxIter",
        dest="max_iter",
        type=int,
        metavar="N",
        help=f"the most iterations (default: {MOST_ITERATIONS})",
    )
    group.add_argument(
        "-cd", "--convergenceDelta", dest="convergence_delta", type=float, metavar="D",
        help="stop when no centre moves further "
        "(default: 1%% of the usual length from a point to its centre)",
    )  # fmt: skip
    arguments.add_assignment_flags(group)
    flags.add_measure_flags(
        parser.add_argument_group("distance"), "that of the clusters, else squaredeuclidean"
    )
    arguments.add_reading_and_running(parser)


def run(given: argparse.Namespace) -> None:
    result = kmeans(**arguments.arguments_of(given))
    state = "converged" if result.converged else "not yet converged"
    summary.print_fields(
        {
            "Measure": result.measure,
            "Files": f"{result.files:,}",
            "Points": summary.points_read(result),
            "Clusters": f"{len(result.clusters):,}",
            "Iterations": f"{result.iterations}, {state} to within {result.convergence_delta:.3g}",
            **summary.clustering_fields(result),
        }
    )
