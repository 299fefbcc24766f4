"""The flags that the command line shares with jobs that run alone.

A flag is declared as its help shows it: its spellings, and then the name of any value.
"""

import argparse
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from mr_canopy.core.measures import MEASURES
from mr_canopy.formats.options import FORMATS, ReadArguments

HIDDEN = argparse.SUPPRESS
_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}

THRESHOLDS = {
    "-t1 --t1 D": "a point joins every canopy whose seed is nearer than this",
    "-t2 --t2 D": "a point starts a new canopy unless some seed is nearer than this, so it sets "
    "the number of canopies",
    "-t3 --t3 D": "T1 for the step that merges the canopies of all the splits (default: T1, "
    "lowered if the merge would join most of them)",
    "-t4 --t4 D": "T2 for that step (default: T2, lowered in the same way)",
    "-cf --clusterFilter --cluster-filter N": "keep only the canopies with more than N points",
    "--max-canopies N": "stop if there are more canopies than this (default: 200,000, or as many "
    "as fit in 1 GB)",
}
OUTLIERS = {
    "-outlierThreshold --outlierThreshold --outlier-threshold SHARE": "Mahout's test for outliers: "
    "a point scores 1 / (1 + distance) for each centre, and gets the cluster -1 if its best score "
    "is less than this share of their sum",
}
MEASURE = {
    "-dm --measure --distanceMeasure --distance-measure NAME": "how distance is measured: "
    f"{', '.join(MEASURES)}, one of Mahout's class names, or your own function as module:name "
    "(default: the measure of stored clusters; cosine for the output of vectorize, unless you "
    "give a threshold; and otherwise squaredeuclidean)",
    "--exponent P": "the exponent of minkowski (default: 3)",
    "--weights FILE": "for the weighted measures, a file with a weight for each dimension",
    "--inverse-covariance FILE": "for mahalanobis, a file with a row of the matrix on each line",
}
SCALE = {
    "--scale NAME": "standard measures each column in standard deviations, and none in its own "
    "units (default: standard if the columns' units differ greatly and you give no measure or "
    "threshold)",
}
_ANY_INPUT = {
    "--format NAME": f"{', '.join(FORMATS)} (default: recognised from the file)",
    "--encoding NAME": "the encoding of text files (default: utf-8)",
    "--id-column --id-field NAME": "the column that names each row (default: one such as id or "
    "user_id)",
    "--skip-bad-records": "skip and count the records that cannot be read; by default the first "
    "of them stops the run",
}
_DELIMITED = {
    "--[no-]header": "whether a table's first row names its columns (default: recognised)",
    "--delimiter CHAR": "what separates a table's cells: a character, tab or space (default: "
    "recognised)",
    "--multiline": "quoted cells may contain line breaks, so each file is read in one piece",
}
DOCUMENTS = (
    _ANY_INPUT
    | _DELIMITED
    | {
        "--text-column A,B": "the columns of a table that hold the text (default: the only column "
        "of text, or the one called text)",
        "--text-field NAME": "the field of JSON lines that holds the text (default: text)",
    }
)
POINTS = (
    _ANY_INPUT
    | _DELIMITED
    | {
        "--columns A,B": "the columns to measure distance by, as names or as numbers such as 2-5 "
        "(default: the columns of numbers, except ids and classes)",
        "--ignore-columns A,B": "columns to keep with each row, but not to measure by",
        "--vector-field NAME": "the field or column that holds a whole vector",
        "--missing NAME": "refuse (the default) treats a missing value as a bad record; mean fills "
        "it with the mean of its column",
        "--decimal MARK": "the decimal mark, . or , (default: recognised)",
        "--dimensions N": "the number of dimensions of libsvm input, which saves a pass over it",
        "--[no-]zero-based": "whether libsvm indices count from 0 (default: only if one is 0)",
    }
)
TASKS = {
    "--split-size BYTES": "how much of the input each task reads, such as 64M (default: 128M)",
    "--env-archive FILE": "Python packages for nodes that lack them, as packed by "
    "`python -m mr_canopy.pack_env`",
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


def _number(kind: type[float], wanted: str, text: str) -> float:
    try:
        return kind(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not {wanted}") from None


_TYPES: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(
        ("D", "P", "SHARE", "X"), partial(_number, float, "a plain number, such as 2.5")
    ),
    "N": partial(_number, int, "a whole number, such as 1000"),
    "BYTES": _byte_count,
    "A,B": lambda text: [name for name in text.split(",") if name],
    "CHAR": lambda text: {"tab": "\t", "\\t": "\t", "space": " ", "^A": "\x01"}.get(text, text),
}
