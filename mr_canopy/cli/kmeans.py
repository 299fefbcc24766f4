"""Make a given number of clusters, or tighten earlier ones.

K-means gives each point to its nearest centre, moves each centre to the mean of
its points, and repeats until the centres settle. It starts from the clusters of
-c, or from -k centres. With neither, their number is estimated from a sample.

examples:
  mr-canopy kmeans -i embeddings.npy -k 2000 -dm cosine -o topics --table parquet
  mr-canopy kmeans -i customers.csv -c groups -o refined --table csv
"""

import argparse
import logging
import shlex

from mr_canopy import flags
from mr_canopy.cli import arguments, summary
from mr_canopy.cli.parser import Parser
from mr_canopy.driver.kmeans import KMeansResult, Unfinished, kmeans
from mr_canopy.driver.kmeans_iterations import MOST_ITERATIONS

log = logging.getLogger(__name__)
_STARTING_FLAGS = ("-c", "--clusters", "-k", "--k", "--numClusters", "-x", "--maxIter")
_KMEANS = {
    "-c --clusters DIR": "start from the clusters of this result, mr-canopy's or Mahout's",
    **arguments.k_flags("make N clusters, starting from centres picked as by `canopy -k`"),
    "-x --maxIter N": f"stop after N iterations (default: {MOST_ITERATIONS})",
    "-cd --convergenceDelta D": "stop when no centre moves farther than this "
    "(default: 1%% of the usual distance from a point to its centre)",
}


def add_flags(parser: Parser) -> None:
    arguments.add_paths(parser)
    parser.section("k-means", _KMEANS)
    flags.add(parser, dict.fromkeys(arguments.METHOD, flags.HIDDEN))  # both give one result
    arguments.add_assignment(parser, {})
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
    lines = {
        **summary.input_lines(result),
        "Clusters": f"{len(result.clusters):,}",
        "Iterations": f"{result.iterations}, {_state(result)}",
        **summary.clustering_lines(result),
    }
    summary.show(given, result, lines)


def _state(result: KMeansResult) -> str:
    if result.approximate:
        return f"approximate; the cost {'has settled' if result.converged else 'is still falling'}"
    state = "converged" if result.converged else "not yet converged"
    return f"{state} to within {result.convergence_delta:.3g}"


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
