"""The manifest that stands beside a folder's clusters."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import orjson

from mr_canopy.core.clusters import Clusters
from mr_canopy.core.measures import Measure, stored_measure
from mr_canopy.errors import CanopyError, DataError
from mr_canopy.formats.layout import Layout
from mr_canopy.formats.libsvm import Libsvm
from mr_canopy.formats.options import REMEMBERED, ReadOptions

FORMAT_VERSION = 1
MANIFEST_NAME = "_manifest.json"
_SOURCES = re.compile(rb'\{"formatVersion":\d+,"derivedFrom":\[([^]]*)')


@dataclass(frozen=True)
class Manifest:
    """What later commands need to know about a folder of clusters."""

    measure: Measure | None  # None only when clusters came without a manifest
    dimensions: int
    columns: Sequence[str] | None = None
    thresholds: dict[str, float] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    terms: Sequence[str] | None = None  # what each dimension stands for, if the points are texts

    @classmethod
    def of(
        cls,
        measure: Measure,
        clusters: Clusters,
        layout: Layout,
        thresholds: dict[str, float],
        *,
        terms: Sequence[str] | None = None,
        **settings: Any,
    ) -> "Manifest":
        settings |= reading_settings(layout)
        return cls(measure, clusters.centers.shape[1], layout.columns, thresholds, settings, terms)

    def read_options(self, given: ReadOptions) -> ReadOptions:
        """`given`, with what the user left out taken from the run that made the clusters."""
        zero_based = (
            self.settings.get("zeroBased") if given.zero_based is None else given.zero_based
        )
        dimensions = given.dimensions or (None if zero_based is None else self.dimensions)
        stored = self.settings.get("read", {})
        if not isinstance(stored, dict) or any(
            type(value) is not REMEMBERED.get(name) for name, value in stored.items()
        ):
            raise DataError("the stored settings for reading the input are damaged")
        means = self.settings.get("means")
        if not (means is None or (type(means) is list and set(map(type, means)) <= {int, float})):
            raise DataError("the stored means for missing values are damaged")
        remembered = {name: stored[name] for name in stored if name not in given.as_remembered()}
        return replace(
            given,
            known_columns=self.columns,
            known_dimensions=self.dimensions,
            known_means=means,
            missing=given.missing or ("mean" if means else None),
            remembered=remembered,
            dimensions=dimensions,
            zero_based=zero_based,
        )

    def encode(self, sources: Sequence[str] = ()) -> bytes:
        content = {
            "measure": self.measure and self.measure.settings(),
            "thresholds": self.thresholds,
            "dimensions": self.dimensions,
            "columns": self.columns,
            "settings": self.settings,
        }
        return versioned(content | ({"terms": self.terms} if self.terms else {}), sources)

    @classmethod
    def decode(cls, text: bytes) -> "Manifest":
        try:
            content = orjson.loads(text)
            check_version(content["formatVersion"])
            columns = content["columns"]
            return cls(
                stored_measure(**content["measure"]),
                int(content["dimensions"]),
                None if columns is None else list(map(str, columns)),
                dict(content["thresholds"]),
                dict(content["settings"]),
                list(map(str, content.get("terms", ()))) or None,
            )
        except CanopyError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError):
            raise DataError("the manifest is damaged") from None


def reading_settings(layout: Layout) -> dict[str, Any]:
    """What a result remembers of how its input was read."""
    settings: dict[str, Any] = {}
    if isinstance(layout, Libsvm):
        settings["zeroBased"] = layout.first_index == 0
    if layout.means is not None:
        settings["means"] = layout.means
    if flags := layout.options.as_remembered():
        settings["read"] = flags
    return settings


def versioned(content: dict[str, Any], sources: Sequence[str]) -> bytes:
    """`sources` are the kinds of result in the same folder that this one was made from."""
    head = {"formatVersion": FORMAT_VERSION} | ({"derivedFrom": sources} if sources else {})
    return orjson.dumps(head | content, option=orjson.OPT_APPEND_NEWLINE)


def sources_in(start: bytes) -> list[str]:
    """The `sources` of a `versioned` file that starts with these bytes."""
    found = _SOURCES.match(start)
    return re.findall(r"\w+", found[1].decode(errors="replace")) if found else []


def check_version(version: Any) -> None:
    if version != FORMAT_VERSION:
        raise DataError(f"it has format version {version}, and needs a newer mr_canopy")
