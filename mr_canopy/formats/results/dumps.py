"""The three forms of Mahout's clusterdump."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np
import orjson

from mr_canopy.core.clusters import Clusters
from mr_canopy.core.points import Ints, Points, Sparse, is_sparse, take, to_dense, to_sparse
from mr_canopy.formats import numbers
from mr_canopy.formats.block import Block
from mr_canopy.formats.results import spreadsheet
from mr_canopy.formats.results.cluster_records import display_names
from mr_canopy.formats.results.clustered_points import DISTANCE, WEIGHT


class Dump:
    """It shows `words` top terms if there are `terms`, and cuts a long first line to `width`."""

    def __init__(self, terms: Mapping[int, str] | None, words: int, width: int | None) -> None:
        self._terms, self._words, self._width = terms, words, width

    def entries(self, block: Block, rows: Ints) -> list[bytes]:
        """One line for each of these clustered points, to be handed back to `pieces`."""
        raise NotImplementedError

    def pieces(
        self, clusters: Clusters, members: Iterator[Iterator[bytes]] | None
    ) -> Iterator[str]:
        """`members` gives the entries of each cluster in turn."""
        for position in range(len(clusters)):
            entries = next(members) if members else iter(())
            yield from self._cluster(clusters[position : position + 1], entries)

    def _cluster(self, cluster: Clusters, entries: Iterator[bytes]) -> Iterator[str]:
        raise NotImplementedError

    def _head(self, cluster: Clusters) -> str:
        [name], count = display_names(cluster), cluster.counts[0]
        radius, center = (
            self._vectors(part)[0].decode() for part in (cluster.radii, cluster.centers)
        )
        return f'{{"identifier":"{name}","r":{radius},"c":{center},"n":{count}}}'

    def _vectors(self, points: Points) -> list[bytes]:
        """As Mahout spells them, to three decimals.

        If a vector has a zero, or there is a dictionary, its other values are listed by name.
        """
        if is_sparse(points):
            return list(map(self._listed, _rows(points)))
        points = to_dense(points)
        spelled = [b"[%b]" % row for row in numbers.spelled(_rounded(points))]
        for row in np.flatnonzero((points == 0).any(axis=1) | (self._terms is not None)).tolist():
            indices = np.flatnonzero(points[row])
            spelled[row] = self._listed((indices.tolist(), _rounded(points[row, indices]).tolist()))
        return spelled

    def _names(self, block: Block, rows: Ints) -> list[str]:
        """A point with no name goes by its vector."""
        names = [block.names[row] if block.names else None for row in rows.tolist()]
        if None not in names:
            return list(map(str, names))
        vectors = self._vectors(take(block.points, rows))
        return [
            vector.decode() if name is None else name
            for name, vector in zip(names, vectors, strict=True)
        ]

    def _listed(self, row: tuple[list[int], list[float]]) -> bytes:
        return orjson.dumps([{self._term(index): value} for index, value in zip(*row, strict=True)])

    def _top_terms(self, cluster: Clusters) -> list[tuple[str, float]]:
        if self._terms is None:
            return []
        center = to_sparse(cluster.centers)
        heaviest = np.argsort(-center.data, kind="stable")[: self._words]
        return list(
            zip(
                map(self._term, center.indices[heaviest].tolist()),
                center.data[heaviest].tolist(),
                strict=True,
            )
        )

    def _term(self, index: int) -> str:
        return (self._terms or {}).get(index) or str(index)


class TextDump(Dump):
    def entries(self, block: Block, rows: Ints) -> list[bytes]:
        weights, distances = block.labels[WEIGHT], block.labels[DISTANCE]
        vectors = self._vectors(take(block.points, rows))
        if block.points.shape[1] == 0:  # as in a table without vectors
            vectors = list(map(orjson.dumps, self._names(block, rows)))
        return [
            b"\t%b : [distance=%b]: %b" % (weights[row].encode(), distances[row].encode(), vector)
            for row, vector in zip(rows.tolist(), vectors, strict=True)
        ]

    def _cluster(self, cluster: Clusters, entries: Iterator[bytes]) -> Iterator[str]:
        head = self._head(cluster)
        is_cut = self._width is not None and len(head) > self._width
        yield f":{head[: self._width]}\n" if is_cut else f"{head}\n"
        if self._terms is not None:
            yield "\tTop Terms: \n"
            yield from (
                f"\t\t{term:<40}=>{weight!r:>20}\n" for term, weight in self._top_terms(cluster)
            )
        for number, entry in enumerate(entries):
            if number == 0:
                yield "\tWeight : [props - optional]:  Point:\n"
            yield entry.decode() + "\n"


class CsvDump(Dump):
    def entries(self, block: Block, rows: Ints) -> list[bytes]:
        return [orjson.dumps(name) for name in self._names(block, rows)]

    def _cluster(self, cluster: Clusters, entries: Iterator[bytes]) -> Iterator[str]:
        yield str(cluster.ids[0])
        yield from ("," + spreadsheet.field(orjson.loads(entry)) for entry in entries)
        yield "\n"


class JsonDump(Dump):
    def entries(self, block: Block, rows: Ints) -> list[bytes]:
        parts = zip(
            rows.tolist(),
            self._names(block, rows),
            self._vectors(take(block.points, rows)),
            strict=True,
        )
        weights = block.labels[WEIGHT]
        return [
            b'{"weight":%b,"vector_name":%b,"point":%b}'
            % (orjson.dumps(weights[row]), orjson.dumps(name), vector)
            for row, name, vector in parts
        ]

    def _cluster(self, cluster: Clusters, entries: Iterator[bytes]) -> Iterator[str]:
        terms = orjson.dumps([{term: weight} for term, weight in self._top_terms(cluster)]).decode()
        yield f'{{"top_terms":{terms},"cluster":{self._head(cluster)},'
        yield f'"cluster_id":{cluster.ids[0]},"points":['
        for number, entry in enumerate(entries):
            yield ("," if number else "") + entry.decode()
        yield "]}\n"


DUMPS: dict[str, type[Dump]] = {"TEXT": TextDump, "CSV": CsvDump, "JSON": JsonDump}


def _rounded(values: np.ndarray) -> np.ndarray:
    """Half up, as Java rounds."""
    return np.where(abs(values) < 1e12, np.floor(values * 1000 + 0.5) / 1000, values)


def _rows(points: Sparse) -> Iterator[tuple[list[int], list[float]]]:
    indices, values, starts = (
        points.indices.tolist(),
        _rounded(points.data).tolist(),
        points.indptr.tolist(),
    )
    return ((indices[start:stop], values[start:stop]) for start, stop in pairwise(starts))
