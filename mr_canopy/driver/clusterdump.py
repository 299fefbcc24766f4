"""`mr-canopy clusterdump`."""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Unpack

import numpy as np

from mr_canopy.core.assignment import check_same_dimensions
from mr_canopy.core.clusters import Clusters
from mr_canopy.core.points import Ints, Points, stack, take
from mr_canopy.driver import plotting
from mr_canopy.driver.options import Options, PathLike, Result, TextSink, command
from mr_canopy.driver.session import Session, started
from mr_canopy.errors import UsageError
from mr_canopy.execution.sorting import sorted_lines
from mr_canopy.formats.block import Block
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.results.clustered_points import CLUSTER
from mr_canopy.formats.results.dumps import DUMPS, Dump
from mr_canopy.formats.splits import Split
from mr_canopy.inputs.dataset import first_layout
from mr_canopy.inputs.reading import Reader
from mr_canopy.results.parts import CLUSTERED_POINTS
from mr_canopy.storage import join

_PLOTTED_POINTS, _PLOTTED_VALUES = 5_000, 4_000_000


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
    output_format: str = "TEXT",
    num_words: int = 10,
    sample_points: int | None = None,
    substring: int | None = None,
    plot: PathLike | None = None,
    **options: Unpack[Options],
) -> DumpResult:
    """Write clusters, ours or Mahout's, as TEXT, CSV or JSON to a file, a stream or stdout.

    `points` adds each cluster's members, or its first `sample_points`. `dictionary` names the
    dimensions and adds the top `num_words` terms. `plot` names a picture to draw as well.
    """
    form = DUMPS.get(output_format.upper())
    if form is None:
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
        width = clusters.centers.shape[1]
        if terms and max(terms) >= width:
            raise UsageError(
                f"the dictionary has more terms than the clusters' {width:,} dimensions"
            )
        dump = form(terms, num_words, substring)
        members = _Members(session, clusters, dump, sample_points, bool(plot))
        for block in _clustered_blocks(session, points) if points else ():
            members.add(block)
        if unplaced := members.total - members.placed:
            session.notice(
                f"{unplaced:,} point(s) are in none of these clusters, and are not listed."
            )
        if points is None and output_format.upper() == "CSV":
            session.notice(
                "CSV lists each cluster's points, so it needs -p to show more than the ids."
            )
        with _opened(session, output) as sink:
            for piece in dump.pieces(clusters, members.by_cluster() if points else None):
                sink.write(piece)
        if pictures and plot:
            plotting.save(
                session, pictures.clusters_picture(clusters, manifest, *members.sample()), plot
            )
        return DumpResult(
            clusters=clusters,
            output=os.fspath(output) if isinstance(output, str | os.PathLike) else None,
            points=members.total,
            notices=session.notices,
        )


def _clustered_blocks(session: Session, place: PathLike) -> Iterator[Block]:
    (storage, path), site = session.store.locate(place), session.site
    if CLUSTERED_POINTS in storage.names(path):
        path = join(path, CLUSTERED_POINTS)
    files = [file for file in session.list_input([path]).files if file.size]
    copies = site.fetch(files)
    files = [file._replace(path=str(copy)) for file, copy in zip(files, copies, strict=True)]
    if layout := first_layout(site.storages, files, ReadOptions(clustered=True)):
        yield from Reader(layout, list(map(Split, files))).blocks()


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


class _Members:
    """The entries of the clustered points, regrouped by cluster on disk, and a sample to plot."""

    def __init__(
        self, session: Session, clusters: Clusters, dump: Dump, most: int | None, samples: bool
    ) -> None:
        self.total = self.placed = 0
        self._clusters, self._dump, self._most = clusters, dump, most
        self._listed: Counter[int] = Counter()
        self._entries = session.site.new_folder() / "entries"
        self._entries.touch()
        self._random = np.random.default_rng(0) if samples else None
        self._sample: tuple[Points, ...] = (
            np.empty(0),
            clusters.centers[:0],
            np.empty(0, dtype=np.int64),
        )

    def add(self, block: Block) -> None:
        known = self._clusters.ids
        check_same_dimensions(block.points.shape[1], self._clusters.centers)
        ids = np.array(block.labels[CLUSTER], dtype=np.int64)
        positions = np.where(np.isin(ids, known), np.searchsorted(known, ids), -1)
        rows = np.flatnonzero(positions >= 0)
        self.placed += len(rows)
        if self._most is not None:
            rows = rows[np.fromiter(map(self._has_room, positions[rows].tolist()), bool)]
        places = positions[rows].tolist(), (rows + self.total).tolist()
        entries = zip(*places, self._dump.entries(block, rows), strict=True)
        with self._entries.open("ab") as file:
            file.writelines(b"%08x%012x%b\n" % entry for entry in entries)
        self.total += len(block)
        if self._random:
            self._keep_sample(self._random.random(len(block)), block.points, positions)

    def by_cluster(self) -> Iterator[Iterator[bytes]]:
        """For each cluster in turn, its entries in input order."""
        with self._entries.open("rb") as file:
            groups = groupby(
                sorted_lines(file, self._entries.parent), key=lambda line: int(line[:8], 16)
            )
            position, lines = next(groups, (None, iter(())))
            for wanted in range(len(self._clusters)):
                yield (line[20:-1] for line in (lines if position == wanted else ()))
                if position == wanted:
                    position, lines = next(groups, (None, iter(())))

    def sample(self) -> tuple[Points, Ints]:
        return self._sample[1], np.asarray(self._sample[2])

    def _has_room(self, position: int) -> bool:
        self._listed[position] += 1
        return self._listed[position] <= (self._most or 0)

    def _keep_sample(self, *new: Any) -> None:
        keys, points, positions = (
            stack([old, more]) for old, more in zip(self._sample, new, strict=True)
        )
        room = min(_PLOTTED_POINTS, _PLOTTED_VALUES * len(keys) // max(points.size, 1) + 1)
        kept = np.argsort(keys)[:room]
        self._sample = keys[kept], take(points, kept), positions[kept]
