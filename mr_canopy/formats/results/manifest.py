"""The manifest that stands beside a folder's clusters."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import orjson

from mr_canopy.core.measures import Measure, measure_named
from mr_canopy.errors import CanopyError, DataError
from mr_canopy.formats.options import ReadOptions

FORMAT_VERSION = 1
MANIFEST_NAME = "_manifest.json"


@dataclass(frozen=True)
class Manifest:
    """What later commands need to know about a folder of clusters."""

    measure: Measure | None  # None only when clusters came without a manifest
    dimensions: int
    columns: Sequence[str] | None = None
    thresholds: dict[str, float] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)

    def read_options(self, given: ReadOptions) -> ReadOptions:
        """`given`, with what the user left out taken from the run that made the clusters."""
        zero_based = (
            self.settings.get("zeroBased") if given.zero_based is None else given.zero_based
        )
        dimensions = given.dimensions or (None if zero_based is None else self.dimensions)
        return replace(
            given, known_columns=self.columns, dimensions=dimensions, zero_based=zero_based
        )

    def encode(self) -> bytes:
        content = {
            "formatVersion": FORMAT_VERSION,
            "measure": self.measure and self.measure.settings(),
            "thresholds": self.thresholds,
            "dimensions": self.dimensions,
            "columns": self.columns,
            "settings": self.settings,
        }
        return orjson.dumps(content, option=orjson.OPT_APPEND_NEWLINE)

    @classmethod
    def decode(cls, text: bytes) -> "Manifest":
        try:
            content = orjson.loads(text)
            check_version(content["formatVersion"])
            columns = content["columns"]
            return cls(
                measure_named(**content["measure"]),
                int(content["dimensions"]),
                None if columns is None else list(map(str, columns)),
                dict(content["thresholds"]),
                dict(content["settings"]),
            )
        except CanopyError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError):
            raise DataError("the manifest is damaged") from None


def check_version(version: Any) -> None:
    if version != FORMAT_VERSION:
        raise DataError(f"it has format version {version}, and needs a newer mr_canopy")
