"""Clusters as a person would describe them: size, centre, what stands out, and a few members."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mr_canopy.core.clusters import Clusters
from mr_canopy.core.points import Floats, Ints, distinct, from_rows, is_sparse, squares, to_dense
from mr_canopy.formats.results.cluster_records import display_names

_WIDEST_CENTER = 12
_FEATURES_SHOWN = 4
_SLIGHT = 0.25  # of a standard deviation


def profiles(
    clusters: Clusters,
    headings: Mapping[int, str],
    words: int | None,
    members: Sequence[Sequence[str]],
) -> Iterator[str]:
    """`headings` name the dimensions. With a number of `words`, they are terms."""
    total, contrast = max(int(clusters.counts.sum()), 1), _Contrast(clusters)

    def heading(dimension: int) -> str:
        return shown(headings.get(dimension, f"dimension {dimension}"))

    for at, (name, count) in enumerate(zip(display_names(clusters), clusters.counts, strict=True)):
        dimensions, own, rest, deviations = contrast.of(at)
        lines = {}
        if words is None and clusters.centers.shape[1] <= _WIDEST_CENTER:
            center = to_dense(clusters.centers[at : at + 1])[0]
            lines["centre"] = [f"{heading(at)} {_number(value)}" for at, value in enumerate(center)]
        if words is None:
            gaps = abs(own - rest) / np.where(deviations > 0, deviations, np.inf)
            lines["stands out"] = [
                f"{heading(dimensions[at])} is {'high' if own[at] > rest[at] else 'low'} "
                f"({_number(own[at])} against {_number(rest[at])})"
                for at in _largest(gaps, _FEATURES_SHOWN, _SLIGHT)
                if count < total
            ]
        else:
            lines["terms"] = [heading(dimensions[at]) for at in _largest(own - rest, words, 0)]
        if clusters.seed_names is not None and clusters.seed_names[at] is not None:
            lines["seed"] = [shown(clusters.seed_names[at])]
        lines["nearest"] = list(map(shown, members[at]))

        yield f"\n{name}: {count:,} {'point' if count == 1 else 'points'} ({count / total:.1%})\n"
        for title, items in lines.items():
            between = ",\n" + " " * 14 if title == "stands out" else ", "
            yield f"  {title + ':':<12}{between.join(items)}\n" if items else ""


def shown(text: str) -> str:
    """A user's text, with nothing in it that a terminal would obey."""
    return text if text.isprintable() else repr(text)


class _Contrast:
    """Each cluster beside all the others, worked out from counts, centres and radii."""

    def __init__(self, clusters: Clusters) -> None:
        centers, radii = clusters.centers, clusters.radii
        self._dimensions = np.arange(0 if is_sparse(centers) else centers.shape[1])
        if is_sparse(centers):  # whose width may be far beyond what memory holds
            self._dimensions, columns = distinct(np.concatenate([centers.indices, radii.indices]))
            centers, radii = (
                from_rows(part.data, own, part.indptr, len(self._dimensions))
                for part, own in zip(
                    (centers, radii), np.split(columns, [centers.nnz]), strict=True
                )
            )
        self._centers, self._shares = centers, clusters.counts / max(clusters.counts.sum(), 1)
        self._means = self._shares @ centers
        spreads = self._shares @ (squares(centers) + squares(radii)) - self._means**2
        if not is_sparse(centers):  # about the mean, so that an offset costs no digits
            spreads = self._shares @ (squares(centers - self._means) + squares(radii))
        self._deviations = np.sqrt(np.maximum(spreads, 0))

    def of(self, at: int) -> tuple[Ints, Floats, Floats, Floats]:
        """Dimensions, with the cluster's value, the others' mean and the deviation of all."""
        row, share = self._centers[at : at + 1], self._shares[at]
        columns, own = (row.indices, row.data) if is_sparse(row) else (slice(None), row[0])
        rest = (self._means[columns] - share * own) / (1 - share) if share < 1 else own * 0
        return self._dimensions[columns], own, rest, self._deviations[columns]


def _largest(values: Floats, most: int, floor: float) -> list[int]:
    order = np.argsort(-values, kind="stable")[:most]
    return [int(at) for at in order[values[order] > floor]]


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
