"""Say what each cluster of a result is, or draw the clusters.

For each of the largest clusters it gives the size, and the columns or words
that set it apart from the others. If the result has a row for each point, as
--table and -cl write, it also shows the most typical members, and any label
that is much more common in the cluster than outside it.

examples:
  mr-canopy clusterdump -i groups
  mr-canopy clusterdump -i topics --top 5 -n 20
  mr-canopy clusterdump -i groups --plot groups.png
"""

import argparse
import logging

from mr_canopy import flags
from mr_canopy.cli import arguments
from mr_canopy.cli.parser import Parser
from mr_canopy.driver.clusterdump import CLUSTERS_SHOWN, MEMBERS_SHOWN, clusterdump

log = logging.getLogger(__name__)

_SHOWN = {
    "-o --output FILE": "write to this file, and not to standard output",
    "--top N": f"describe the N largest clusters (default: {CLUSTERS_SHOWN})",
    "-sp --samplePoints N": "show N members of each cluster (default: the "
    f"{MEMBERS_SHOWN} nearest to its centre; with -of, all)",
    "-n --numWords N": "show N terms for each cluster of texts (default: 10)",
    "-p --points --pointsDir DIR": "read the members from this result, or from its assignments or "
    "clusteredPoints (default: the clusters' own result, if it is small and -of is not given)",
    "-d --dictionary FILE": "the term that each dimension stands for; this is needed only with "
    "-of, or for clusters that Mahout or release 1 made",
    "--plot FILE": "also draw the clusters, in a .png, .svg or .pdf file",
}
_MAHOUTS = {
    "-of --outputFormat NAME": "print every cluster in Mahout's TEXT, CSV or JSON form, in place "
    "of the description",
    "-b --substring N": "print TEXT, with the first line of each cluster cut to N characters",
}


def add_flags(parser: Parser) -> None:
    clusters = "the output folder of canopy or kmeans, or a folder of clusters, ours or Mahout's"
    flags.add(parser.add_argument_group("paths"), {"-i --input DIR": clusters}, required=True)
    parser.section("what to show", _SHOWN)
    parser.section("Mahout's forms", _MAHOUTS)
    arguments.add_running(parser)
    # Mahout needs these, but here a dictionary's type is recognised, and nothing is computed.
    arguments.accept(parser, "-dt --dictionaryType -dm --distanceMeasure -r --runner NAME")
    flags.add(parser, {"-e --evaluate": flags.HIDDEN})


def run(given: argparse.Namespace) -> None:
    settings = arguments.arguments_of(given)
    if settings.pop("evaluate", False):
        log.warning(
            "--evaluate has no effect. The summaries of canopy, kmeans and assign give a "
            "clustering's cost and silhouette."
        )
    clusterdump(**settings)
