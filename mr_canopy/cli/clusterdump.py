import argparse

from mr_canopy import flags
from mr_canopy.cli import arguments
from mr_canopy.cli.parser import Parser
from mr_canopy.driver.clusterdump import clusterdump

_SHOWN = {
    "-o --output FILE": "default: standard output",
    "-of --outputFormat NAME": "TEXT, CSV or JSON: Mahout's forms, in place of a description",
    "-p --points --pointsDir DIR": "clusteredPoints or assignments, for the members",
    "-sp --samplePoints N": "how many members to show (default: 3; with -of, all)",
    "-d --dictionary FILE": "names the dimensions, and adds the top terms",
    "-n --numWords N": "how many top terms (default: 10)",
    "-b --substring N": "write TEXT, with each cluster's first line cut to N characters",
    "--plot FILE": "also draw the clusters, as .png, .svg or .pdf",
}


def add_flags(parser: Parser) -> None:
    clusters = "a folder of clusters, ours or Mahout's, or the result that holds it"
    flags.add(parser.add_argument_group("paths"), {"-i --input DIR": clusters}, required=True)
    parser.section("what to show", _SHOWN)
    arguments.add_running(parser)
    # The dictionary's type is recognised, a measure serves only Mahout's -e, and no job runs.
    arguments.accept(parser, "-dt --dictionaryType -dm --distanceMeasure -r --runner NAME")
    instead = "`mr-canopy assign` gives a clustering's cost and silhouette"
    parser.refuse("-e", "--evaluate", instead=instead)


def run(given: argparse.Namespace) -> None:
    clusterdump(**arguments.arguments_of(given))
