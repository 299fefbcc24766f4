"""Clusters as a person would describe them: size, centre, what stands out, and a few members."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mr_canopy.core.clusters import Clusters
from mr_canopy.core.contrast import CommonValue, Contrast
from mr_canopy.core.measures import Custom, Haversine
from mr_canopy.core.points import is_sparse, take, to_dense
from mr_canopy.formats.results.cluster_records import display_names
from mr_canopy.formats.results.manifest import Manifest

WIDEST_SHOWN = 12  # the most numbers that are listed for a centre or a point
_WIDEST_UNNAMED = 32  # with more dimensions that have no names, no single one means anything
_FEATURES_SHOWN, _LABELS_SHOWN, _LONGEST_CAPTION = 4, 3, 70
_INDENT = " " * 14
_LISTS = {"centre", "terms"}  # their items stand on one line


class Member(NamedTuple):
    name: str | None
    caption: str  # some text from its row, such as a title; it may be empty


class Membership(NamedTuple):
    """What the points of one cluster show."""

    nearest: Sequence[Member]
    labels: Mapping[str, CommonValue]  # by column


class Description:
    def __init__(
        self, clusters: Clusters, manifest: Manifest, terms: Mapping[int, str] | None, words: int
    ) -> None:
        self._clusters, self._measure, self._words = clusters, manifest.measure, words
        self._names, self._contrast = display_names(clusters), Contrast(clusters)
        self._headings = terms or dict(enumerate(manifest.columns or ()))
        self._is_text, self._total = bool(terms), int(clusters.counts.sum())
        self.is_embedding = (
            not is_sparse(clusters.centers)
            and clusters.centers.shape[1] > _WIDEST_UNNAMED
            and all(map(str.isdigit, self._headings.values()))
        )

    def pieces(self, members: Mapping[int, Membership]) -> Iterator[str]:
        """It describes the clusters at the positions that `members` has, in that order."""
        counts = self._clusters.counts
        by = f", by {self._measure} distance" if self._measure else ""
        yield f"{_counted(len(counts), 'cluster')} of {_counted(self._total, 'point')}{by}\n"
        for position, membership in members.items():
            yield f"\n{self._names[position]}: {self._size(counts[position])}\n"
            for title, items in (self._of_center(position) | _of_members(membership)).items():
                between = ", " if title in _LISTS else ",\n" + _INDENT
                if items:
                    yield f"  {title + ':':<12}{between.join(items)}\n"
        if others := len(counts) - len(members):
            size = self._size(self._total - counts[list(members)].sum())
            yield (
                f"\nNot shown: {_counted(others, 'more cluster')} with {size}. "
                f"--top {len(counts)} shows all.\n"
            )

    def _size(self, count: int) -> str:
        share = count / max(self._total, 1)
        return f"{_counted(count, 'point')} ({'<0.1%' if 0 < share < 0.001 else f'{share:.1%}'})"

    def _of_center(self, position: int) -> dict[str, list[str]]:
        if self._is_text:
            terms = self._contrast.top_terms(position, self._words)
            lines = {"terms": list(map(self._heading, terms))}
        elif isinstance(self._measure, Haversine):
            lines = {"centre": self._center(position), "spread": self._spread(position)}
        elif self.is_embedding:
            lines = {"most like": self._neighbour(position)}
        else:
            lines = {"centre": self._center(position), "stands out": self._differences(position)}
        seeds = self._clusters.seed_names
        if seeds is not None and seeds[position] is not None:
            lines["seed"] = [shown(seeds[position])]
        return lines

    def _center(self, position: int) -> list[str]:
        if self._clusters.centers.shape[1] > WIDEST_SHOWN:
            return []
        [center] = to_dense(self._clusters.centers[position : position + 1])
        spelled = "{:.4f}".format if isinstance(self._measure, Haversine) else _number
        return [f"{self._heading(at)} {spelled(value)}" for at, value in enumerate(center)]

    def _differences(self, position: int) -> list[str]:
        return [
            f"{self._heading(dimension)} is {'high' if own > rest else 'low'} "
            f"({_number(own)} against {_number(rest)})"
            for dimension, own, rest in self._contrast.differences(position, _FEATURES_SHOWN)
        ]

    def _spread(self, position: int) -> list[str]:
        """Both radii of places are in degrees of a great circle."""
        km = math.radians(math.hypot(*self._clusters.radii[position])) * Haversine.RADIUS
        return (
            [f"its points are about {_number(float(f'{km:.2g}'))} km from the centre"] if km else []
        )

    def _neighbour(self, position: int) -> list[str]:
        measure, centers = self._measure, self._clusters.centers
        if measure is None or isinstance(measure, Custom) or len(self._names) == 1:
            return []
        others = np.delete(np.arange(len(self._names)), position)
        distances = measure.between(take(centers, others), centers[[position] * len(others)])
        at = np.argsort(distances)[0]
        return [f"{self._names[others[at]]}, whose centre is {_number(distances[at])} away"]

    def _heading(self, dimension: int) -> str:
        return shown(self._headings.get(dimension, f"dimension {dimension}"))


def _of_members(membership: Membership) -> dict[str, list[str]]:
    ranked = sorted(membership.labels.items(), key=lambda item: item[1].rest - item[1].own)
    labels = [
        f"{shown(column)} is {_clipped(value) or 'empty'} ({own:.0%} against {rest:.0%})"
        for column, (value, own, rest) in ranked[:_LABELS_SHOWN]
    ]
    nearest = list(map(_member, membership.nearest))
    if nearest and not any(member.caption for member in membership.nearest):
        nearest = [", ".join(nearest)]
    return {"labels": labels, "nearest": nearest}


def _member(member: Member) -> str:
    name, caption = shown(member.name or ""), _clipped(member.caption)
    return f"{caption} ({name})" if name and caption else name or caption


def _clipped(text: str) -> str:
    line = " ".join(text.split())
    return shown(line if len(line) <= _LONGEST_CAPTION else line[: _LONGEST_CAPTION - 3] + "...")


def shown(text: str) -> str:
    """A user's text, with nothing in it that a terminal would obey."""
    return text if text.isprintable() else repr(text)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun if count == 1 else noun + 's'}"


def _number(value: float) -> str:
    """A number of four digits gets no comma, since it may be a year."""
    return f"{value:,.0f}" if 9999.5 <= abs(value) < 1e15 else f"{value:.4g}"
