"""A command's summary: lines for a person, or one JSON object for a program."""

import argparse
from dataclasses import fields, is_dataclass
from typing import Any

import orjson

from mr_canopy.core.clusters import Clusters
from mr_canopy.core.density import DensityModel
from mr_canopy.core.measures import Measure
from mr_canopy.driver.assignment import ClusteringResult
from mr_canopy.driver.options import Result
from mr_canopy.formats.results.cluster_records import display_names


def show(given: argparse.Namespace, result: Result, lines: dict[str, object], *more: str) -> None:
    if given.json:
        print(orjson.dumps(_plain(result), option=orjson.OPT_SERIALIZE_NUMPY).decode())
        return
    for name, value in lines.items():
        if value is not None:
            print(f"{name + ':':<16}{value}")
    for line in more:
        print(line)


def input_lines(result: Result) -> dict[str, object]:
    return {
        "Measure": getattr(result, "measure", None),
        "Files": f"{result.files:,}",
        "Points": points_read(result),
    }


def points_read(result: Result) -> str:
    if not result.skipped:
        return f"{result.points:,}"
    records = "record" if result.skipped == 1 else "records"
    return f"{result.points:,} ({result.skipped:,} bad {records} skipped)"


def clustering_lines(result: ClusteringResult) -> dict[str, object]:
    clusters = result.clusters
    largest = (-clusters.counts).argsort(kind="stable")[:5]
    sizes = zip(display_names(clusters[largest]), clusters.counts[largest].tolist(), strict=True)
    unplaced = {"zero vectors": result.zero_vectors, "outliers": result.rejected}
    silhouette = (
        f"{result.silhouette or 0:.2f} (near 1, clusters stand apart; near 0, they overlap)"
    )
    return {
        "Largest": ", ".join(f"{name} ({size:,})" for name, size in sizes) or None,
        "In no cluster": ", ".join(f"{n:,} {why}" for why, n in unplaced.items() if n) or None,
        "Cost": f"{result.cost:,.6g}" if len(clusters) else None,
        "Silhouette": None if result.silhouette is None else silhouette,
        "Output": ", ".join(filter(None, [result.clusters_folder, result.points_folder])),
    }


def _plain(value: Any) -> Any:
    """A result's fields go by their names in Python. Clusters are only counted."""
    if isinstance(value, str):  # a path's name need not be UTF-8
        return value.encode(errors="backslashreplace").decode()
    if isinstance(value, Measure):
        return value.name
    if isinstance(value, Clusters):
        return len(value)
    if isinstance(value, DensityModel):
        return {"clusters": len(value.clusters)}
    if is_dataclass(value):
        return {f.name: _plain(getattr(value, f.name)) for f in fields(value) if f.repr}
    if hasattr(value, "_asdict"):
        return {name: _plain(own) for name, own in value._asdict().items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value
