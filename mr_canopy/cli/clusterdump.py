import argparse

from mr_canopy.cli import arguments
from mr_canopy.cli.parser import Parser
from mr_canopy.driver.clusterdump import clusterdump


def add_flags(parser: Parser) -> None:
    group = parser.add_argument_group("what to show")
    group.add_argument(
        "-i",
        "--input",
        required=True,
        metavar="DIR",
        help="a folder of clusters, ours or Mahout's, or the result that holds it",
    )
    group.add_argument("-o", "--output", metavar="FILE", help="default: standard output")
    group.add_argument(
        "-of",
        "--outputFormat",
        dest="output_format",
        metavar="NAME",
        help="TEXT (the default), CSV or JSON",
    )
    group.add_argument(
        "-p",
        "--pointsDir",
        dest="points",
        metavar="DIR",
        help="clusteredPoints, to list the members",
    )
    group.add_argument(
        "-sp",
        "--samplePoints",
        dest="sample_points",
        type=int,
        metavar="N",
        help="list only the first N of each cluster",
    )
    group.add_argument(
        "-d", "--dictionary", metavar="FILE", help="names the dimensions, and adds the top terms"
    )
    group.add_argument(
        "-n",
        "--numWords",
        dest="num_words",
        type=int,
        metavar="N",
        help="how many top terms (default: 10)",
    )
    group.add_argument(
        "-b",
        "--substring",
        type=int,
        metavar="N",
        help="cut each cluster's first line to N characters",
    )
    group.add_argument(
        "--plot", metavar="FILE", help="also draw the clusters, as .png, .svg or .pdf"
    )
    arguments.add_running(parser)

    # The dictionary's type is recognised, a measure serves only Mahout's -e, and no job runs.
    parser.add_argument(
        "-dt",
        "--dictionaryType",
        "-dm",
        "--distanceMeasure",
        "-r",
        "--runner",
        dest="no_effect",
        help=argparse.SUPPRESS,
    )
    parser.refuse(
        "-e", "--evaluate", instead="`mr-canopy density` gives a clustering's log likelihood"
    )


def run(given: argparse.Namespace) -> None:
    clusterdump(**arguments.arguments_of(given))
