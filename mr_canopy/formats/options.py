"""What a user can say about how to read the input."""

import codecs
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict

from mr_canopy.core.points import MAX_DIMENSIONS
from mr_canopy.errors import UsageError

FORMATS = ("json", "table", "arff", "libsvm", "npy", "parquet", "seqfile", "text")
_OTHER_NAMES = {"csv": "table", "tsv": "table", "jsonl": "json", "seq": "seqfile",
                "sequencefile": "seqfile", "svmlight": "libsvm"}  # fmt: skip
# The options that a result remembers beside its columns, and their types.
REMEMBERED = {
    **dict.fromkeys(
        ("format", "encoding", "id_column", "vector_field", "delimiter", "decimal"), str
    ),
    **dict.fromkeys(("header", "multiline"), bool),
}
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
    delimiter: str | None
    decimal: str | None
    header: bool | None
    multiline: bool
    dimensions: int | None
    zero_based: bool | None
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
    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    multiline: bool = False  # quoted fields may hold line breaks
    dimensions: int | None = None  # of libsvm input
    zero_based: bool | None = None  # whether libsvm indices count from 0
    skip_bad_records: bool = False

    # Set by commands:
    known_columns: Sequence[str] | None = None  # those of the clusters that the points will meet
    known_dimensions: int | None = None
    remembered: Mapping[str, Any] = field(default_factory=dict)  # to be used where they fit
    cluster_column: str | None = None
    allows_missing: bool = False  # as NaN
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
        if isinstance(self.columns, str) or isinstance(self.ignore_columns, str):
            raise UsageError("columns and ignore_columns take a list of names, not one string")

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
