"""Times whole processes, checks their answers, and prints a Markdown table for each suite."""

import argparse
import tempfile
from pathlib import Path

import suites
from measuring import Bench


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    names = ", ".join(suites.SUITES)
    parser.add_argument(
        "suites", nargs="*", metavar="SUITE", help=f"{names} or all (default: targets)"
    )
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of rows")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--runs", type=int, default=3, help="the median is reported (default: 3)")
    given = parser.parse_args()
    chosen = list(suites.SUITES) if given.suites == ["all"] else given.suites or ["targets"]
    if unknown := set(chosen) - set(suites.SUITES):
        parser.error(f"there is no suite {unknown.pop()}; choose from {names}")
    with tempfile.TemporaryDirectory(prefix="mr_canopy-benchmark-") as folder:
        bench = Bench(Path(folder), given.scale, given.seed, given.runs)
        for name in chosen:
            print(f"\n## {name}\n")
            for number, row in enumerate(suites.SUITES[name](bench)):
                print("|", " | ".join(map(str, row)), "|", flush=True)
                if number == 0:
                    print("|---" * len(row) + "|")


if __name__ == "__main__":
    main()
