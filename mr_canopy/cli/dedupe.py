import argparse

from mr_canopy import flags
from mr_canopy.cli import arguments, summary
from mr_canopy.cli.parser import Parser
from mr_canopy.driver.dedupe import DedupeResult, dedupe
from mr_canopy.driver.distances import DistancesResult
from mr_canopy.errors import UsageError
from mr_canopy.formats.results.profile import shown

_DUPLICATES = {
    "--within D": "drop a row if an earlier kept row is nearer than this (default: show choices)",
    "--recall SHARE": "of the close pairs, to find (default: 0.99); 1 finds all, which may be slow",
    "--pairs": "also write every close pair, to pairs",
    "--confirm NAME": "your function of two close rows, as module:name, which must agree too",
    "--table NAME": "csv (the default), jsonl or parquet",
    "--with-vectors": "include the vectors in the table",
    "--seed N": "of the sample (default: 0)",
}


def add_flags(parser: Parser) -> None:
    arguments.add_paths(parser, is_required=False)
    parser.section("duplicates", _DUPLICATES)
    parser.section("distance", flags.MEASURE | flags.SCALE)
    arguments.add_reading_and_running(parser)


def run(given: argparse.Namespace) -> None:
    if given.within is not None and given.output is None:
        raise UsageError("--within needs -o, the folder for the result")
    result = dedupe(**arguments.arguments_of(given))
    lines: dict[str, object] = {
        "Measure": result.measure,
        "Files": f"{result.files:,}",
        "Points": summary.points_read(result),
    }
    if isinstance(result, DistancesResult):
        summary.show(given, result, lines, *_choices(result))
        raise UsageError("choose a distance, and pass it as --within")
    summary.show(given, result, lines | _findings(result))


def _findings(result: DedupeResult) -> dict[str, object]:
    saved = f"{result.comparisons_saved:.2%} saved" + (
        f" by {result.canopies:,} canopies" if result.comparisons_saved else ""
    )
    return {
        "Kept": f"{result.kept:,}",
        "Dropped": f"{result.dropped:,}, each nearer than {result.within:g} to a kept row",
        "Close pairs": None if result.pairs is None else f"{result.pairs:,}",
        "Recall": "exact" if result.exact else f"about {min(result.recall, 0.999):.3f}",
        "Comparisons": f"{result.comparisons:,} ({saved})",
        "Output": ", ".join(filter(None, [result.points_folder, result.pairs_folder])),
    }


def _choices(result: DistancesResult) -> list[str]:
    lines = [f"\n{'--within':>10} {'drops about':>12}  the farthest such pair"]
    for within, dropped, (first, second), distance in result.choices:
        lines.append(
            f"{within:>10g} {dropped:>12,}  {shown(first)} and {shown(second)} ({distance:.3g})"
        )
    return lines
