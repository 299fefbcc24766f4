"""What a user can say about how to read the input."""

import codecs
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict

from mr_canopy.core.points import MAX_DIMENSIONS
from mr_canopy.errors import UsageError

FORMATS = ("json", "table", "arff", "libsvm", "npy", "parquet", "orc", "seqfile", "text")
_OTHER_NAMES = {"csv": "table", "tsv": "table", "jsonl": "json", "seq": "seqfile",
                "sequencefile": "seqfile", "svmlight": "libsvm"}  # fmt: skip
# The options that a result remembers beside its columns, and their types.
REMEMBERED = {
    **dict.fromkeys(
        ("format", "encoding", "id_column", "vector_field", "delimiter", "decimal"), str
    ),
    **dict.fromkeys(("header", "multiline"), bool),
    "text_field": str,
    "text_column": list,
}
# The options that only some formats have a use for.
OF_COLUMNS = frozenset({"columns", "id_column", "vector_field"})
OF_DELIMITED = frozenset({"delimiter", "decimal", "header", "multiline"})
OF_LIBSVM = frozenset({"dimensions", "zero_based"})
_DELIMITER = re.compile(r'(?!["\r\n])[\0-\x7f]')


class ReadArguments(TypedDict, total=False):
    """The keyword arguments about input that every command takes. See `ReadOptions`."""

    format: str | None
    encoding: str
    columns: Sequence[str] | None
    ignore_columns: Sequence[str]
    id_column: str | None
    vector_field: str | None
    text_field: str
    text_column: Sequence[str] | None
    delimiter: str | None
    decimal: str | None
    header: bool | None
    multiline: bool
    dimensions: int | None
    zero_based: bool | None
    missing: str | None
    skip_bad_records: bool


@dataclass(frozen=True)
class ReadOptions:
    """Whatever is None is recognised from the start of the first file."""

    format: str | None = None
    encoding: str = "utf-8"
    columns: Sequence[str] | None = None  # the features, by name or by position from 1
    ignore_columns: Sequence[str] = ()
    id_column: str | None = None  # the column or field that names a point; by default `id`
    vector_field: str | None = None
    text_field: str = "text"
    text_column: Sequence[str] | None = None  # the columns or fields that make up a document
    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    multiline: bool = False  # quoted fields may hold line breaks
    dimensions: int | None = None  # of libsvm input
    zero_based: bool | None = None  # whether libsvm indices count from 0
    missing: str | None = None  # refuse, or mean
    skip_bad_records: bool = False

    # Set by commands:
    known_columns: Sequence[str] | None = None  # those of the clusters that the points will meet
    known_dimensions: int | None = None
    remembered: Mapping[str, Any] = field(default_factory=dict)  # to be used where they fit
    cluster_column: str | None = None
    known_means: Sequence[float] | None = None  # for missing values
    wants_places: bool = False  # latitude, then longitude
    models_missing: bool = False
    allows_categories: bool = False  # columns of text may be among those that are asked for
    uses_weights: bool = False
    nominal_columns: Sequence[str] | None = None  # as a stored density model has them
    documents: bool = False
    clustered: bool = False  # the input is `clusteredPoints`

    def __post_init__(self) -> None:
        if self.format and self.format_name not in FORMATS:
            raise UsageError(f"unknown format {self.format!r}; choose from {', '.join(FORMATS)}")
        try:
            b"".decode(self.encoding), "a".encode(self.encoding)
        except (LookupError, ValueError):
            raise UsageError(f"unknown encoding {self.encoding!r}; try cp1252 or utf-16") from None
        if self.delimiter is not None and not _DELIMITER.fullmatch(self.delimiter):
            raise UsageError(
                "--delimiter takes one ASCII character other than a quote or a line break, "
                f"not {self.delimiter!r}"
            )
        if self.decimal not in (None, ".", ","):
            raise UsageError(f"--decimal takes . or , and not {self.decimal!r}")
        if self.dimensions is not None and not 0 < self.dimensions < MAX_DIMENSIONS:
            raise UsageError(f"--dimensions must be from 1 to {MAX_DIMENSIONS - 1:,}")
        if self.missing not in (None, "refuse", "mean"):
            raise UsageError(f"--missing must be refuse or mean, not {self.missing!r}")
        for name in ("columns", "ignore_columns", "text_column"):
            if isinstance(getattr(self, name), str):
                raise UsageError(f"{name} takes a list of names, not one string")

    @property
    def allows_missing(self) -> bool:
        """Whether readers give NaN for a missing value."""
        return self.missing == "mean" or (self.models_missing and not self.missing)

    @property
    def chooses_columns(self) -> bool:
        """Whether the columns to read are settled, so that a late one is no surprise."""
        return bool(self.columns or self.known_columns or self.documents)

    def given_among(self, names: Iterable[str]) -> list[str]:
        """Those of these options that were set, as flags."""
        given = (name for name in names if getattr(self, name) != getattr(ReadOptions, name))
        return sorted(map(as_flag, given))

    def as_remembered(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in REMEMBERED}
        return {
            name: value for name, value in values.items() if value != getattr(ReadOptions, name)
        }

    @property
    def format_name(self) -> str | None:
        name = self.format and self.format.lower()
        return name and _OTHER_NAMES.get(name, name)

    @property
    def is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig", "ascii")


def as_flag(name: str) -> str:
    return "--" + name.replace("_", "-")
