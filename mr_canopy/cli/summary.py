"""The lines that the commands' summaries share."""

from mr_canopy.driver.assignment import ClusteringResult
from mr_canopy.driver.options import Result
from mr_canopy.formats.results.cluster_records import display_names


def print_fields(fields: dict[str, object]) -> None:
    for name, value in fields.items():
        if value is not None:
            print(f"{name + ':':<16}{value}")


def points_read(result: Result) -> str:
    return f"{result.points:,}" + (
        f" ({result.skipped:,} bad records skipped)" if result.skipped else ""
    )


def clustering_fields(result: ClusteringResult) -> dict[str, object]:
    clusters = result.clusters
    largest = (-clusters.counts).argsort(kind="stable")[:5]
    sizes = zip(display_names(clusters[largest]), clusters.counts[largest].tolist(), strict=True)
    unplaced = [
        f"{count:,} {kind}"
        for count, kind in (
            (result.zero_vectors, "zero vectors"),
            (result.rejected, "rejected as outliers"),
        )
        if count
    ]
    return {
        "Largest": ", ".join(f"{name} ({size:,})" for name, size in sizes) or None,
        "In no cluster": ", ".join(unplaced) or None,
        "Output": ", ".join(filter(None, [result.clusters_folder, result.points_folder])),
    }
