"""The flags that the command line shares with jobs that run alone.

A flag is declared as its help shows it: its spellings, and then the name of any value.
"""

import argparse
import re
from collections.abc import Callable
from typing import Any

from mr_canopy.core.measures import MEASURES
from mr_canopy.formats.options import FORMATS, ReadArguments

HIDDEN = argparse.SUPPRESS
_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}

THRESHOLDS = {
    "-t1 --t1 D": "a point joins every canopy whose seed is nearer than this",
    "-t2 --t2 D": "a point seeds a canopy unless some seed is nearer than this; it matters most",
    "-t3 --t3 D": "T1 for merging the mappers' canopies (default: T1, or less if that joins most)",
    "-t4 --t4 D": "T2 for merging them (default: T2, or less likewise)",
    "-cf --clusterFilter --cluster-filter N": "keep only the canopies with more than N points",
    "--max-canopies N": "stop at more canopies than this (default: 200,000, or what fits in 1 GB)",
}
OUTLIERS = {
    "-outlierThreshold --outlierThreshold --outlier-threshold SHARE": "give the key -1 to a point "
    "whose best score is a smaller share of all its scores",
}
MEASURE = {
    "-dm --measure --distanceMeasure --distance-measure NAME": f"{', '.join(MEASURES)}; a Mahout "
    "class name; or your own function as module:name (default: that of any stored clusters, else "
    "squaredeuclidean)",
    "--exponent P": "for minkowski (default: 3)",
    "--weights FILE": "one number a dimension, for the weighted measures",
    "--inverse-covariance FILE": "a row a line, for mahalanobis",
}
SCALE = {
    "--scale NAME": "standard, to measure each column in standard deviations, or none (default: "
    "standard if a table's units differ greatly and no measure or threshold is given)",
}
_ANY_INPUT = {
    "--format NAME": f"{', '.join(FORMATS)} (default: recognised from the file)",
    "--encoding NAME": "of text input (default: utf-8)",
    "--id-column --id-field NAME": "names the points (default: a key, such as id or user_id)",
    "--skip-bad-records": "skip and count them; by default the first stops the run",
}
_DELIMITED = {
    "--[no-]header": "whether a table has one (default: recognised)",
    "--delimiter CHAR": "a character, tab or space (default: recognised)",
    "--multiline": "quoted fields may span lines, so files are not split",
}
DOCUMENTS = (
    _ANY_INPUT
    | _DELIMITED
    | {
        "--text-column A,B": "a table's columns of text (default: the only one, or `text`)",
        "--text-field NAME": "in JSON lines (default: text)",
    }
)
POINTS = (
    _ANY_INPUT
    | _DELIMITED
    | {
        "--columns A,B": "the features, by name or number, such as 2-5 (default: the measurements)",
        "--ignore-columns A,B": "columns that ride along as labels",
        "--vector-field NAME": "the field or column that holds the vector",
        "--missing NAME": "refuse (the default), or mean: a missing value takes its column's mean",
        "--decimal MARK": ". or , (default: recognised)",
        "--dimensions N": "of libsvm input, which saves a pass over it",
        "--[no-]zero-based": "whether libsvm indices count from 0 (default: if any is 0)",
    }
)
TASKS = {
    "--split-size BYTES": "of a mapper's input, such as 64M (default: 128M)",
    "--env-archive FILE": "dependencies for nodes that lack them, from scripts/pack-env",
}


def add(parser: Any, table: dict[str, str], **settings: Any) -> None:
    """The first long spelling, in snake case, names the setting. One not given is None."""
    for declaration, purpose in table.items():
        *spellings, last = declaration.split()
        own: dict[str, Any] = {"metavar": last, "type": _TYPES.get(last, str)}
        if last.startswith("-"):
            spellings.append(last.replace("[no-]", ""))
            action = argparse.BooleanOptionalAction if "[no-]" in last else "store_true"
            own = {"action": action, "default": None}
        name = next(flag[2:] for flag in spellings if flag.startswith("--")).replace("-", "_")
        name = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()
        parser.add_argument(*spellings, **{"dest": name, "help": purpose} | own | settings)


def read_arguments(options: argparse.Namespace) -> ReadArguments:
    given = {name: getattr(options, name, None) for name in ReadArguments.__annotations__}
    return {name: value for name, value in given.items() if value is not None}  # type: ignore[return-value]


def _byte_count(text: str) -> int:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmg]?)(?:i?b)?", text.lower())
    if not found:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size, such as 1000000 or 64M")
    return int(float(found[1]) * _UNITS[found[2]])


_TYPES: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("D", "P", "SHARE", "X"), float),
    "N": int,
    "BYTES": _byte_count,
    "A,B": lambda text: [name for name in text.split(",") if name],
    "CHAR": lambda text: {"tab": "\t", "\\t": "\t", "space": " ", "^A": "\x01"}.get(text, text),
}
