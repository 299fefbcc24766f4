import argparse

from mr_canopy.cli import common
from mr_canopy.cli.parser import Parser
from mr_canopy.driver.export import export


def add_flags(parser: Parser) -> None:
    common.add_paths(parser)
    common.add_reading_and_running(parser)


def run(given: argparse.Namespace) -> None:
    result = export(**common.arguments_of(given))
    common.print_fields(
        {
            "Files": f"{result.files:,}" if result.points else None,
            "Points": common.points_read(result) if result.points else None,
            "Output": ", ".join(result.written),
        }
    )
