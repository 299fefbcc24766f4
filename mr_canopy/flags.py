"""The flags that the command line shares with jobs that run alone."""

import argparse
import re
from typing import Any

from mr_canopy.core.measures import MEASURES
from mr_canopy.formats.options import FORMATS, ReadArguments

_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}


def add_threshold_flags(group: Any) -> None:
    helps = {
        "t1": "a point joins every canopy whose seed is nearer than this",
        "t2": "a point seeds a canopy unless some seed is nearer than this; it matters most",
        "t3": "T1 for merging the mappers' canopies (default: T1)",
        "t4": "T2 for merging the mappers' canopies (default: T2)",
    }
    for name, text in helps.items():
        group.add_argument(f"-{name}", f"--{name}", type=float, metavar="D", help=text)
    group.add_argument(
        "-cf", "--clusterFilter", "--cluster-filter", dest="cluster_filter", type=int, metavar="N",
        help="keep only the canopies with more than N points (default: 0)",
    )  # fmt: skip
    group.add_argument(
        "--max-canopies", type=int, metavar="N",
        help="stop at more canopies than this (default: 200,000, or as many as fit in 1 GB)",
    )  # fmt: skip


def add_outlier_flag(group: Any) -> None:
    group.add_argument(
        "-outlierThreshold", "--outlierThreshold", "--outlier-threshold", dest="outlier_threshold",
        type=float, metavar="SHARE",
        help="give the key -1 to a point whose best score is a smaller share of all its scores",
    )  # fmt: skip


def add_measure_flags(group: Any, default: str = "squaredeuclidean") -> None:
    group.add_argument(
        "-dm", "--distanceMeasure", "--distance-measure", "--measure",
        dest="measure", metavar="NAME",
        help=f"{', '.join(MEASURES)}; a Mahout class name; or your own function as module:name "
        f"(default: {default})",
    )  # fmt: skip
    group.add_argument("--exponent", type=float, metavar="P", help="for minkowski (default: 3)")
    group.add_argument(
        "--weights", metavar="FILE", help="one number a dimension, for the weighted measures"
    )
    group.add_argument("--inverse-covariance", metavar="FILE", help="a row a line, for mahalanobis")


def add_input_flags(group: Any, documents: bool = False) -> None:
    group.add_argument(
        "--format", metavar="NAME", help=f"{', '.join(FORMATS)} (default: recognised from the file)"
    )
    group.add_argument("--encoding", metavar="NAME", help="of text input (default: utf-8)")
    group.add_argument(
        "--id-column", "--id-field", metavar="NAME", help="names the points (default: id)"
    )
    group.add_argument(
        "--skip-bad-records",
        action="store_true",
        default=None,
        help="skip and count them; by default the first stops the run",
    )
    if documents:
        group.add_argument("--text-field", metavar="NAME", help="in JSON lines (default: text)")
        return
    group.add_argument(
        "--columns",
        type=_names,
        metavar="A,B",
        help="the features, by name or number, such as 2-5 (default: all numeric columns)",
    )
    group.add_argument(
        "--ignore-columns", type=_names, metavar="A,B", help="columns that ride along as labels"
    )
    group.add_argument(
        "--vector-field",
        metavar="NAME",
        help="the JSON field or Parquet column that holds the vector",
    )
    group.add_argument(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether a table has one (default: recognised)",
    )
    group.add_argument(
        "--delimiter",
        type=_delimiter,
        metavar="CHAR",
        help="a character, tab or space (default: recognised)",
    )
    group.add_argument("--decimal", metavar="MARK", help=". or , (default: recognised)")
    group.add_argument(
        "--multiline",
        action="store_true",
        default=None,
        help="quoted fields may span lines, so files are not split",
    )
    group.add_argument(
        "--dimensions", type=int, metavar="N", help="of libsvm input, which saves a pass over it"
    )
    group.add_argument(
        "--zero-based",
        action=argparse.BooleanOptionalAction,
        help="whether libsvm indices count from 0 (default: if any is 0)",
    )


def add_cluster_flags(group: Any) -> None:
    group.add_argument(
        "--split-size",
        type=byte_count,
        metavar="BYTES",
        help="of a mapper's input, such as 64M (default: 128M)",
    )
    group.add_argument(
        "--env-archive",
        metavar="FILE",
        help="dependencies for nodes that lack them, from scripts/pack-env",
    )


def read_arguments(options: argparse.Namespace) -> ReadArguments:
    given = {name: getattr(options, name, None) for name in ReadArguments.__annotations__}
    return {name: value for name, value in given.items() if value is not None}  # type: ignore[return-value]


def byte_count(text: str) -> int:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmg]?)(?:i?b)?", text.lower())
    if not found:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size, such as 1000000 or 64M")
    return int(float(found[1]) * _UNITS[found[2]])


def _names(text: str) -> list[str]:
    return [name for name in text.split(",") if name]


def _delimiter(text: str) -> str:
    return {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
