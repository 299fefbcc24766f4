"""Write points or a result as Mahout's SequenceFiles.

The input is points in any format, or the folder of an earlier result.

examples:
  mr-canopy export -i groups -o for-mahout
"""

import argparse

from mr_canopy.cli import arguments, summary
from mr_canopy.cli.parser import Parser
from mr_canopy.driver.export import export


def add_flags(parser: Parser) -> None:
    arguments.add_paths(parser)
    arguments.add_reading_and_running(parser)


def run(given: argparse.Namespace) -> None:
    result = export(**arguments.arguments_of(given))
    summary.show(
        given,
        result,
        {
            "Files": f"{result.files:,}" if result.points else None,
            "Points": summary.points_read(result) if result.points else None,
            "Output": ", ".join(result.written),
        },
    )
