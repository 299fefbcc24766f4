"""Estimate the number of clusters, and thresholds that find them.

It reads a sample of the input, and shows how many canopies each T2 would give
and which numbers of clusters fit best. It writes no result.

examples:
  mr-canopy suggest -i customers.csv
  mr-canopy suggest -i embeddings.npy -dm cosine -k 500
"""

import argparse
import math
from collections.abc import Iterator

from mr_canopy import flags
from mr_canopy.cli import arguments, summary
from mr_canopy.cli.parser import Parser
from mr_canopy.driver.suggest import SuggestResult, suggest

_MOST_LEVELS_SHOWN = 16
_SUGGESTION = {
    **arguments.k_flags("find thresholds for about N canopies, however many clusters there are"),
    "--plot FILE": "draw the number of canopies against T2, as .png, .svg or .pdf",
}


def add_flags(parser: Parser) -> None:
    arguments.add_paths(parser, output=False)
    parser.section("suggestion", _SUGGESTION)
    parser.section("distance", flags.MEASURE | flags.SCALE)
    arguments.add_reading_and_running(parser)


def run(given: argparse.Namespace) -> None:
    result = suggest(**arguments.arguments_of(given))
    lines = summary.input_lines(result) | {"Sampled": f"{result.sampled:,}"}
    summary.show(given, result, lines, *_levels(result), *_counts(result), *_advice(result))


def _levels(result: SuggestResult) -> Iterator[str]:
    yield "\nWhat each T2 would give. Overlap is the share of points in several canopies,"
    yield "and singletons the share of canopies with one point."
    yield f"{'T2':>10} {'canopies':>10} {'overlap':>8} {'singletons':>11}"
    step = math.ceil(len(result.levels) / _MOST_LEVELS_SHOWN)
    for at, level in enumerate(result.levels):
        if at % step == 0 or level.t2 == result.t2:
            shares = f"{level.overlap:>8.0%} {level.singletons:>11.0%}"
            mark = "  <-" if level.t2 == result.t2 and result.thresholds_suffice else ""
            yield f"{level.t2:>10g} {level.canopies:>10,} {shares}{mark}"


def _counts(result: SuggestResult) -> Iterator[str]:
    if result.counts:
        yield "\nThe numbers of clusters that fit best. A score near 1 means that they stand"
        yield "apart, and they are parted clearly if the points thin out between them."
        yield f"{'clusters':>10} {'score':>10} {'parted':>8}  flags"
    for count in result.counts:
        parted = "clearly" if count.is_clear else "no"
        yield f"{count.clusters:>10,} {count.score:>10.2f} {parted:>8}  -k {count.clusters}"


def _advice(result: SuggestResult) -> Iterator[str]:
    if result.thresholds_suffice:
        advice = f"-t1 {result.t1:g} -t2 {result.t2:g} (about {result.canopies:,} canopies)"
    else:
        advice = f"no thresholds, or -k {result.canopies} ({result.canopies:,} clusters)"
    yield f"\nRecommended: {advice}"
    yield f"Why: {result.reason}"
