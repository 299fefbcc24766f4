"""`mr-canopy clusterdump`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Unpack

import numpy as np

from mr_canopy.core.assignment import check_same_dimensions
from mr_canopy.core.clusters import Clusters
from mr_canopy.driver import plotting
from mr_canopy.driver.dump_members import Closest, Listed, Plotted
from mr_canopy.driver.options import Options, PathLike, Result, TextSink, command
from mr_canopy.driver.rows import clustered_blocks, points_part
from mr_canopy.driver.session import Session, started
from mr_canopy.errors import UsageError
from mr_canopy.formats.results.clustered_points import CLUSTER
from mr_canopy.formats.results.dumps import DUMPS
from mr_canopy.formats.results.profile import profiles
from mr_canopy.results.parts import SCORED_POINTS

_MEMBERS_SHOWN = 3
_READ_UNASKED_BYTES = 64 << 20


@dataclass(frozen=True, kw_only=True)
class DumpResult(Result):
    clusters: Clusters


@command
def clusterdump(
    input: PathLike,
    output: PathLike | TextSink | None = None,
    *,
    points: PathLike | None = None,
    dictionary: PathLike | None = None,
    output_format: str | None = None,
    num_words: int = 10,
    sample_points: int | None = None,
    substring: int | None = None,
    plot: PathLike | None = None,
    **options: Unpack[Options],
) -> DumpResult:
    """Describe clusters, ours or Mahout's, to a file, a stream or stdout.

    By default it says what sets each apart, and names the `sample_points` members nearest to its
    centre. An `output_format` of TEXT, CSV or JSON gives Mahout's forms, in which `points` adds
    each cluster's members, or its first `sample_points`. `dictionary` names the dimensions and adds
    the top `num_words` terms. `plot` names a picture to draw as well.
    """
    form = (output_format or ("" if substring is None else "TEXT")).upper()
    if form and form not in DUMPS:
        raise UsageError(
            f"the output format must be TEXT, CSV or JSON, not {output_format!r}; "
            "for a picture, use --plot"
        )
    if min(num_words, sample_points or 0, substring or 0) < 0:
        raise UsageError("--numWords, --samplePoints and --substring cannot be negative")
    pictures = plot and plotting.prepare(plot)
    with started(input, None, options) as session:
        clusters, manifest = session.store.clusters(input)
        terms = session.store.dictionary(dictionary) if dictionary else None
        if terms is None and manifest.terms and not form:
            terms = dict(enumerate(manifest.terms))
        width = clusters.centers.shape[1]
        if terms and max(terms) >= width:
            raise UsageError(
                f"the dictionary has more terms than the clusters' {width:,} dimensions"
            )
        plotted = Plotted(clusters.centers)
        takers: list[Closest | Listed | Plotted] = [plotted] if plot else []
        if form:
            dump = DUMPS[form](terms, num_words, substring)
            listed = Listed(dump, len(clusters), sample_points, session.site.new_folder())
            total = _gather(session, points, clusters, [listed, *takers])
            if points is None and form == "CSV":
                session.notice(
                    "CSV lists each cluster's points, so it needs -p to show more than the ids."
                )
            pieces = dump.pieces(clusters, listed.by_cluster() if points else None)
        else:
            closest = Closest(
                len(clusters), _MEMBERS_SHOWN if sample_points is None else sample_points
            )
            total = _gather(
                session, points or _own_points(session, input), clusters, [closest, *takers]
            )
            headings = terms or dict(enumerate(manifest.columns or ()))
            by = f", by {manifest.measure} distance" if manifest.measure else ""
            title = f"{len(clusters):,} clusters of {clusters.counts.sum():,} points{by}\n"
            words = num_words if terms else None
            pieces = chain([title], profiles(clusters, headings, words, closest.names()))
        with _opened(session, output) as sink:
            for piece in pieces:
                sink.write(piece)
        if pictures and plot:
            picture = pictures.clusters_picture(
                clusters, manifest, plotted.points, plotted.positions
            )
            plotting.save(session, picture, plot)
        return DumpResult(
            clusters=clusters,
            output=os.fspath(output) if isinstance(output, str | os.PathLike) else None,
            points=total,
            notices=session.notices,
        )


def _own_points(session: Session, result: PathLike) -> str | None:
    """Those beside the clusters, if they are quick to read."""
    part = points_part(session, result)
    if part is None or part.endswith(SCORED_POINTS):
        return None
    if sum(file.size for file in session.store.files(part) or ()) <= _READ_UNASKED_BYTES:
        return part
    session.notice(f"To name each cluster's nearest members too, pass -p {part}")
    return None


def _gather(
    session: Session,
    points: PathLike | None,
    clusters: Clusters,
    takers: list[Closest | Listed | Plotted],
) -> int:
    """Show each block of the clustered points to each taker. Gives the number of points."""
    total = unplaced = 0
    width = 0 if all(isinstance(taker, Closest) for taker in takers) else clusters.centers.shape[1]
    for block in clustered_blocks(session, points, width) if points else ():
        if block.points.shape[1]:
            check_same_dimensions(block.points.shape[1], clusters.centers)
        ids = np.array(block.labels[CLUSTER], dtype=np.int64)
        positions = np.where(np.isin(ids, clusters.ids), np.searchsorted(clusters.ids, ids), -1)
        total, unplaced = total + len(block), unplaced + int((positions < 0).sum())
        for taker in takers:
            taker.add(block, positions)
    if unplaced:
        session.notice(f"{unplaced:,} point(s) are in none of these clusters, and are not shown.")
    return total


@contextmanager
def _opened(session: Session, output: PathLike | TextSink | None) -> Iterator[TextSink]:
    if isinstance(output, str | os.PathLike):
        with (
            session.store.single_file(output) as draft,
            draft.open("w", encoding="utf-8", newline="") as file,
        ):
            yield file
    else:
        yield output or sys.stdout
