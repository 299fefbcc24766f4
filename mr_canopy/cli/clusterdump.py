import argparse

from mr_canopy import flags
from mr_canopy.cli import arguments
from mr_canopy.cli.parser import Parser
from mr_canopy.driver.clusterdump import clusterdump

_SHOWN = {
    "-o --output FILE": "default: standard output",
    "-of --outputFormat NAME": "TEXT (the default), CSV or JSON",
    "-p --points --pointsDir DIR": "clusteredPoints, to list the members",
    "-sp --samplePoints N": "list only the first N of each cluster",
    "-d --dictionary FILE": "names the dimensions, and adds the top terms",
    "-n --numWords N": "how many top terms (default: 10)",
    "-b --substring N": "cut each cluster's first line to N characters",
    "--plot FILE": "also draw the clusters, as .png, .svg or .pdf",
}


def add_flags(parser: Parser) -> None:
    clusters = "a folder of clusters, ours or Mahout's, or the result that holds it"
    flags.add(parser.add_argument_group("paths"), {"-i --input DIR": clusters}, required=True)
    parser.section("what to show", _SHOWN)
    arguments.add_running(parser)
    # The dictionary's type is recognised, a measure serves only Mahout's -e, and no job runs.
    arguments.accept(parser, "-dt --dictionaryType -dm --distanceMeasure -r --runner NAME")
    instead = "`mr-canopy density` gives a clustering's log likelihood"
    parser.refuse("-e", "--evaluate", instead=instead)


def run(given: argparse.Namespace) -> None:
    clusterdump(**arguments.arguments_of(given))
