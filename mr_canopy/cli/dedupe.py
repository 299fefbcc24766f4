"""Find rows that nearly repeat an earlier row.

A row is dropped if an earlier row that was kept is nearer than --within. The
result is a table that marks each row as kept or dropped. Without --within, the
command shows what a few distances would drop. Run `vectorize` on text first.

examples:
  mr-canopy dedupe -i embeddings.npy -dm cosine
  mr-canopy dedupe -i embeddings.npy -dm cosine --within 0.05 -o clean
"""

import argparse
from collections.abc import Iterator

from mr_canopy import flags
from mr_canopy.cli import arguments, summary
from mr_canopy.cli.parser import Parser
from mr_canopy.driver.dedupe import DedupeResult, dedupe
from mr_canopy.driver.distances import DistancesResult
from mr_canopy.errors import UsageError
from mr_canopy.formats.results.profile import shown

_DUPLICATES = {
    "--within D": "drop a row if an earlier row that was kept is nearer than this",
    "--recall SHARE": "the share of the close pairs to find (default: 0.99); 1 finds them all, "
    "which can be slow",
    "--pairs": "also list every close pair, in OUT/pairs",
    "--confirm NAME": "your own function of two rows, as module:name; a close pair counts only if "
    "it returns true",
    **arguments.TABLE,
    "--table NAME": "the form of OUT/assignments: csv (the default), jsonl or parquet",
    "--seed N": arguments.SEED,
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
    lines = summary.input_lines(result)
    if isinstance(result, DistancesResult):
        summary.show(given, result, lines, *_choices(result))
        raise UsageError("nothing was written. Choose a distance above, and pass it as --within")
    summary.show(given, result, lines | _findings(result))


def _findings(result: DedupeResult) -> dict[str, object]:
    saved = f"{result.comparisons_saved:.2%} saved"
    if result.comparisons_saved:
        saved += f" by {result.canopies:,} canopies"
    return {
        "Kept": f"{result.kept:,}",
        "Dropped": f"{result.dropped:,}, each nearer than {result.within:g} to a kept row",
        "Close pairs": None if result.pairs is None else f"{result.pairs:,}",
        "Recall": "exact" if result.exact else f"about {min(result.recall, 0.999):.3f}",
        "Comparisons": f"{result.comparisons:,} ({saved})",
        "Output": ", ".join(filter(None, [result.points_folder, result.pairs_folder])),
    }


def _choices(result: DistancesResult) -> Iterator[str]:
    yield f"\n{'--within':>10} {'drops about':>12}  the farthest such pair"
    for within, dropped, (first, second), distance, texts in result.choices:
        yield f"{within:>10g} {dropped:>12,}  {shown(first)} and {shown(second)} ({distance:.3g})"
        yield from (f"{'':27}{shown(text)}" for text in texts if text)
