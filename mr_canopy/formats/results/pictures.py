"""The plots. Needs matplotlib, the `plot` extra."""

import math

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from mr_canopy.core.clusters import Clusters
from mr_canopy.core.measures import Cosine, Haversine, Measure, Tanimoto
from mr_canopy.core.points import Floats, Ints, Points, stack, to_dense
from mr_canopy.core.projection import principal_components
from mr_canopy.core.suggestion import Suggestion
from mr_canopy.formats.results.cluster_records import display_names
from mr_canopy.formats.results.manifest import Manifest

_MOST_BARS, _MOST_RINGS, _MOST_LABELS = 25, 60, 25
_GREY = "0.6"  # for points in no cluster
_GREYS = 7  # where tab20 has its own


def threshold_curve(found: Suggestion, measure: Measure) -> Figure:
    figure = Figure(figsize=(7, 5.5), layout="constrained")
    counts, shares = figure.subplots(2, sharex=True, height_ratios=[2, 1])
    t2 = [level.t2 for level in found.levels]
    counts.loglog(t2, [level.canopies for level in found.levels], marker=".")
    way = f"T1 {found.t1:g}, T2 {found.t2:g}: about " if found.thresholds_suffice else ""
    counts.set(ylabel="expected canopies", title=f"{way}{found.canopies:,} canopies")
    for at, count in enumerate(found.counts, 1):
        label = f"{count.clusters:,} clusters, score {count.score:.2f}"
        style = "-" if count.is_clear else ":"
        counts.axhline(count.clusters, color=f"C{at}", linestyle=style, linewidth=1, label=label)
    if found.counts:
        counts.legend(fontsize="small")
    shares.plot(
        t2,
        [100 * level.overlap for level in found.levels],
        marker=".",
        label="points in several canopies",
    )
    shares.plot(
        t2,
        [100 * level.singletons for level in found.levels],
        marker=".",
        label="canopies of one point",
    )
    shares.set(xlabel=f"T2 ({measure})", ylabel="%", ylim=(-5, 105))
    shares.legend(fontsize="small")
    for axes in (counts, shares):
        axes.axvline(found.t2, color="crimson", linestyle="--", linewidth=1)
        axes.grid(alpha=0.3)
    for axis in (counts.xaxis, counts.yaxis):
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    return figure


def clusters_picture(
    clusters: Clusters, manifest: Manifest, points: Points, positions: Ints
) -> Figure:
    """`points` are a sample; `positions` say which cluster each is in, with -1 for none."""
    figure = Figure(figsize=(10, 5.6), layout="constrained")
    plane, sizes = figure.subplots(1, 2, width_ratios=[3, 1])
    colours = _colours(clusters)
    flat_points, flat_centers = _flattened(plane, manifest, points, clusters.centers)
    placed = positions >= 0
    plane.scatter(
        *flat_points[placed].T, c=colours[positions[placed]], s=9, alpha=0.6, linewidths=0
    )
    if not placed.all():
        plane.scatter(
            *flat_points[~placed].T,
            color=_GREY,
            s=12,
            marker="x",
            linewidths=0.6,
            label="no cluster",
        )
    size = 70 if len(clusters) <= _MOST_RINGS else 8
    plane.scatter(
        *flat_centers.T,
        c=colours,
        s=size,
        marker="X",
        edgecolors="black",
        linewidths=size / 90,
        label="centre",
        zorder=3,
    )
    names = display_names(clusters)
    for name, center in zip(names, flat_centers, strict=True) if len(names) <= _MOST_LABELS else ():
        plane.annotate(name, center, xytext=(6, 6), textcoords="offset points", fontsize="small")
    _draw_rings(plane, clusters, manifest, colours)
    figure.legend(fontsize="small", loc="outside lower center", ncols=4, frameon=False)
    measured = f" by {manifest.measure} distance" if manifest.measure else ""
    shown = f", {len(positions):,} points shown" if len(positions) else ""
    plane.set_title(f"{len(clusters):,} clusters{measured}{shown}")
    _draw_sizes(sizes, clusters, colours)
    return figure


def _draw_sizes(sizes: Axes, clusters: Clusters, colours: Floats) -> None:
    names = display_names(clusters)
    largest = np.argsort(-clusters.counts, kind="stable")[:_MOST_BARS][::-1]
    sizes.barh([names[at] for at in largest], clusters.counts[largest], color=colours[largest])
    sizes.set(
        xlabel="points",
        title="Sizes" if len(largest) == len(clusters) else f"The {len(largest)} largest",
    )
    sizes.xaxis.set_major_locator(MaxNLocator(4, integer=True))


def _colours(clusters: Clusters) -> Floats:
    """The largest clusters get the most distinct colours."""
    pairs = colormaps["tab20"](np.arange(20)).reshape(10, 2, 4)  # each hue dark, then light
    palette = np.delete(pairs, _GREYS, axis=0).swapaxes(0, 1).reshape(-1, 4)
    ranks = np.argsort(np.argsort(-clusters.counts, kind="stable"))
    return palette[ranks % len(palette)]


def _flattened(
    axes: Axes, manifest: Manifest, points: Points, centers: Points
) -> tuple[Floats, Floats]:
    both, width, count = stack([points, centers]), centers.shape[1], points.shape[0]
    titles = list(manifest.columns or [f"dimension {at}" for at in range(min(width, 2))])
    if width > 2:
        # Under cosine only directions count, so those are what the picture should spread out.
        directions = manifest.measure.embed(both) if isinstance(manifest.measure, Cosine) else both
        flat, shares = principal_components(directions, 2)
        titles = [
            f"principal component {at + 1} ({share:.0%} of the variance)"
            for at, share in enumerate(shares)
        ]
    elif isinstance(manifest.measure, Haversine):
        flat, titles = _as_on_a_map(to_dense(both)), ["longitude", "latitude"]
    else:
        flat = np.pad(to_dense(both), ((0, 0), (0, 2 - width)))
    axes.set_xlabel(titles[0], parse_math=False)
    axes.set_ylabel(titles[1] if width > 1 else "", parse_math=False)
    return flat[:count], flat[count:]


def _as_on_a_map(places: Floats) -> Floats:
    """Longitude runs across. It goes on past 180 if that keeps the places much closer together."""
    latitudes, longitudes = places.T
    if np.ptp(longitudes % 360) < np.ptp(longitudes) / 2:
        longitudes = longitudes % 360
    return np.column_stack([longitudes, latitudes])


def _draw_rings(axes: Axes, clusters: Clusters, manifest: Manifest, colours: Floats) -> None:
    """Only in the plane itself: a projection shortens distances, so a ring there would mislead."""
    measure = manifest.measure
    if (
        measure is None
        or measure.order is None
        or isinstance(measure, Cosine | Haversine | Tanimoto)
    ):
        return
    if (
        clusters.centers.shape[1] != 2
        or len(clusters) > _MOST_RINGS
        or "t1" not in manifest.thresholds
    ):
        return
    angles = np.linspace(0, 2 * math.pi, 241)
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    lengths = measure.length(measure.between(directions, np.zeros_like(directions)))
    if lengths.min() < 1e-6 * lengths.max():
        return
    middles, what = (
        (clusters.centers, "centre") if clusters.seeds is None else (clusters.seeds, "seed")
    )
    for name, style in (("t1", "dashed"), ("t2", "solid")):
        threshold = manifest.thresholds[name]
        ring = directions * (measure.length(threshold) / lengths)[:, None]
        rings = list(to_dense(middles)[:, None] + ring)
        axes.add_collection(LineCollection(rings, colors=colours, linestyles=style, linewidths=0.9))
        axes.plot(
            [],
            [],
            color=_GREY,
            linestyle=style,
            label=f"{name.upper()} = {threshold:g} from the {what}",
        )
    axes.autoscale_view()
    axes.set_aspect("equal", adjustable="datalim")
