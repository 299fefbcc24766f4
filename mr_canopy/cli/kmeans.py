import argparse
import logging
import shlex

from mr_canopy import flags
from mr_canopy.cli import arguments, summary
from mr_canopy.cli.parser import Parser
from mr_canopy.driver.kmeans import MOST_ITERATIONS, Unfinished, kmeans

log = logging.getLogger(__name__)
_STARTING_FLAGS = ("-c", "--clusters", "-k", "--k", "--numClusters", "-x", "--maxIter")
_KMEANS = {
    "-c --clusters DIR": "the clusters to start from, ours or Mahout's",
    **arguments.k_flags(
        "start from N centres, picked as `canopy -k` picks them (default: counted)"
    ),
    "-x --maxIter N": f"the most iterations (default: {MOST_ITERATIONS})",
    "-cd --convergenceDelta D": "stop when no centre moves further "
    "(default: 1%% of the usual length from a point to its centre)",
    **arguments.ASSIGNMENT,
}


def add_flags(parser: Parser) -> None:
    arguments.add_paths(parser)
    parser.section("k-means", _KMEANS)
    parser.section("distance", flags.MEASURE | flags.SCALE)
    arguments.add_reading_and_running(parser)


def run(given: argparse.Namespace) -> None:
    try:
        result = kmeans(**arguments.arguments_of(given))
    except BaseException as error:
        if unfinished := getattr(error, "unfinished", None):
            command = shlex.join(_resumed(given.words, unfinished))
            log.warning("The last finished iteration is kept. To go on from it:\n  %s", command)
        raise
    state = "converged" if result.converged else "not yet converged"
    state += f" to within {result.convergence_delta:.3g}"
    if result.approximate:
        state = "approximate; the cost " + (
            "has settled" if result.converged else "is still falling"
        )
    summary.show(
        given,
        result,
        {
            "Measure": result.measure,
            "Files": f"{result.files:,}",
            "Points": summary.points_read(result),
            "Clusters": f"{len(result.clusters):,}",
            "Iterations": f"{result.iterations}, {state}",
            **summary.clustering_fields(result),
        },
    )


def _resumed(words: list[str], unfinished: Unfinished) -> list[str]:
    kept, rest = [], iter(words)
    for word in rest:
        if word == "--":
            kept += [word, *rest]
        elif word in _STARTING_FLAGS:
            next(rest)
        elif word.partition("=")[0] not in _STARTING_FLAGS:
            kept.append(word)
    return ["mr-canopy", "kmeans", "-c", unfinished.clusters, "-x", str(unfinished.max_iter), *kept]
