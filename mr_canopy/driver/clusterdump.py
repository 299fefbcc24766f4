"""`mr-canopy clusterdump`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Unpack

import numpy as np

from mr_canopy.core.assignment import check_same_dimensions
from mr_canopy.core.clusters import Clusters
from mr_canopy.driver import plotting
from mr_canopy.driver.clustered_blocks import clustered_blocks
from mr_canopy.driver.dump_members import Closest, Labelled, Listed, Plotted
from mr_canopy.driver.options import Options, PathLike, Result, TextSink, command
from mr_canopy.driver.rows import points_part
from mr_canopy.driver.session import Session, started
from mr_canopy.errors import UsageError
from mr_canopy.formats.results.clustered_points import CLUSTER
from mr_canopy.formats.results.dumps import DUMPS, CsvDump, Dump
from mr_canopy.formats.results.manifest import Manifest
from mr_canopy.formats.results.profile import Description, Membership
from mr_canopy.results.parts import SCORED_POINTS

CLUSTERS_SHOWN, MEMBERS_SHOWN = 40, 3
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
    top: int | None = None,
    num_words: int = 10,
    sample_points: int | None = None,
    substring: int | None = None,
    plot: PathLike | None = None,
    **options: Unpack[Options],
) -> DumpResult:
    """Describe clusters, ours or Mahout's, to a file, a stream or stdout.

    By default it says what sets each of the `top` largest apart, and names the `sample_points`
    members nearest to its centre. Clusters of text are described by their top `num_words` terms.

    An `output_format` of TEXT, CSV or JSON gives Mahout's forms instead. In those, `points` adds
    each cluster's members, or its first `sample_points`, and `dictionary` adds the top terms.
    `plot` names a picture to draw as well.
    """
    form = (output_format or ("" if substring is None else "TEXT")).upper()
    if form and form not in DUMPS:
        raise UsageError(
            f"the output format must be TEXT, CSV or JSON, not {output_format!r}; "
            "for a picture, use --plot"
        )
    if min(num_words, sample_points or 0, substring or 0, top or 0) < 0:
        raise UsageError("--top, --numWords, --samplePoints and --substring cannot be negative")
    if form and top is not None:
        raise UsageError(f"{form} always lists every cluster; drop --top")
    pictures = plot and plotting.prepare(plot)
    with started(input, None, options) as session:
        watch = session.store.watch(input)
        clusters, manifest = session.store.clusters(input)
        terms = _given_terms(session, dictionary, manifest) if dictionary else None
        members = _Members(session, clusters, Plotted(clusters.centers) if plot else None)
        if form:
            pieces = _dumped(
                members, DUMPS[form](terms, num_words, substring), points, sample_points
            )
        else:
            terms = terms or dict(enumerate(manifest.terms or ()))
            description = Description(clusters, manifest, terms, num_words)
            source = points or _own_points(session, input, description.is_embedding)
            pieces = description.pieces(_memberships(members, source, top, sample_points))
        with _opened(session, output) as sink:
            for piece in pieces:
                sink.write(piece)
            watch.check()
        if pictures and plot and (plotted := members.plotted):
            picture = pictures.clusters_picture(
                clusters, manifest, plotted.points, plotted.positions
            )
            plotting.save(session, picture, plot)
        return DumpResult(
            clusters=clusters,
            output=os.fspath(output) if isinstance(output, str | os.PathLike) else None,
            points=members.total,
            notices=session.notices,
        )


@dataclass
class _Members:
    """The clustered points, which are read once for both the text and any picture."""

    session: Session
    clusters: Clusters
    plotted: Plotted | None
    total: int = 0

    def read(self, place: PathLike | None, *takers: Closest | Labelled | Listed) -> None:
        """Show each block to each taker."""
        clusters, unplaced = self.clusters, 0
        is_dump = any(isinstance(taker, Listed) for taker in takers)
        width = clusters.centers.shape[1] if is_dump or self.plotted else 0
        for block in clustered_blocks(self.session, place, width, not is_dump) if place else ():
            if block.points.shape[1]:
                check_same_dimensions(block.points.shape[1], clusters.centers)
            ids = np.array(block.labels[CLUSTER], dtype=np.int64)
            positions = np.where(np.isin(ids, clusters.ids), np.searchsorted(clusters.ids, ids), -1)
            self.total += len(block)
            unplaced += int((positions < 0).sum())
            for taker in takers:
                taker.add(block, positions)
            if self.plotted:
                self.plotted.add(block, positions)
        if unplaced:
            self.session.notice(
                f"{unplaced:,} point(s) are in none of these clusters, and are not shown."
            )


def _dumped(
    members: _Members, dump: Dump, points: PathLike | None, most: int | None
) -> Iterator[str]:
    session, clusters = members.session, members.clusters
    members.read(points, listed := Listed(dump, len(clusters), most, session.site.new_folder()))
    if points is None and isinstance(dump, CsvDump):
        session.notice("CSV lists each cluster's points, so it needs -p to show more than the ids.")
    return dump.pieces(clusters, listed.by_cluster() if points else None)


def _memberships(
    members: _Members, points: PathLike | None, top: int | None, most: int | None
) -> dict[int, Membership]:
    """Those of the `top` largest clusters, by position, with the largest first."""
    counts = members.clusters.counts
    largest = np.argsort(-counts, kind="stable")[: CLUSTERS_SHOWN if top is None else top].tolist()
    closest = Closest(len(counts), largest, MEMBERS_SHOWN if most is None else most)
    members.read(points, closest, labelled := Labelled(largest))
    return {at: Membership(closest.of(at), labelled.of(at)) for at in largest}


def _given_terms(session: Session, dictionary: PathLike, manifest: Manifest) -> dict[int, str]:
    terms = session.store.dictionary(dictionary)
    if terms and max(terms) >= manifest.dimensions:
        raise UsageError(
            f"the dictionary has more terms than the clusters have dimensions "
            f"({manifest.dimensions:,}); give the one of the vectors that were clustered"
        )
    if manifest.terms and terms != dict(enumerate(manifest.terms)):
        session.notice(
            f"The clusters were made with a different dictionary from {os.fspath(dictionary)}, "
            "so the terms that are shown may be the wrong ones."
        )
    return terms


def _own_points(session: Session, result: PathLike, are_needed: bool) -> str | None:
    """Those beside the clusters, if they are quick to read."""
    part = points_part(session, result)
    if part is None and are_needed:
        session.notice(
            "The dimensions have no names, so only a cluster's members can show what it is. "
            "To see some, cluster with --table, or pass a table of assignments as -p."
        )
    if part is None or part.endswith(SCORED_POINTS):
        return None
    if sum(file.size for file in session.store.files(part) or ()) <= _READ_UNASKED_BYTES:
        return part
    session.notice(
        f"The members are not shown, since they take a while to read; -p {part} reads them."
    )
    return None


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
