import argparse
from collections.abc import Iterator

from mr_canopy import flags
from mr_canopy.cli import arguments, summary
from mr_canopy.cli.parser import Parser
from mr_canopy.driver.suggest import SuggestResult, suggest

_ROWS = 16


_SUGGESTION = {
    **arguments.k_flags("aim for about N canopies, whatever the data's own number"),
    "--plot FILE": "draw canopies against T2, as .png, .svg or .pdf",
}


def add_flags(parser: Parser) -> None:
    arguments.add_paths(parser, output=False)
    parser.section("suggestion", _SUGGESTION)
    parser.section("distance", flags.MEASURE | flags.SCALE)
    arguments.add_reading_and_running(parser)


def run(given: argparse.Namespace) -> None:
    result = suggest(**arguments.arguments_of(given))
    summary.show(
        given,
        result,
        {
            "Measure": result.measure,
            "Files": f"{result.files:,}",
            "Points": f"{summary.points_read(result)}, of which {result.sampled:,} sampled",
        },
        *_advice(result),
    )


def _advice(result: SuggestResult) -> Iterator[str]:
    yield f"\n{'T2':>10} {'canopies':>10} {'overlap':>8} {'singletons':>11}"
    step = -(-len(result.levels) // _ROWS)
    for at, level in enumerate(result.levels):
        if at % step == 0 or level.t2 == result.t2:
            shares = f"{level.overlap:>8.0%} {level.singletons:>11.0%}"
            mark = "  <-" if level.t2 == result.t2 and result.thresholds_suffice else ""
            yield f"{level.t2:>10g} {level.canopies:>10,} {shares}{mark}"
    if result.counts:
        yield f"\n{'clusters':>10} {'score':>10} {'parted':>8}  flags"
    for count in result.counts:
        parted = "clearly" if count.is_clear else "no"
        yield f"{count.clusters:>10,} {count.score:>10.2f} {parted:>8}  -k {count.clusters}"
    if result.thresholds_suffice:
        advice = f"-t1 {result.t1:g} -t2 {result.t2:g} (about {result.canopies:,} canopies)"
    else:
        advice = f"no thresholds, or -k {result.canopies} ({result.canopies:,} clusters)"
    yield f"\nRecommended: {advice}"
    yield f"Why: {result.reason}."
