"""The two passes of `density`: one gathers what the model needs, the other scores the points."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import orjson

from mr_canopy.core.assignment import Assigner
from mr_canopy.core.density import ClusterKey, DensityModel
from mr_canopy.core.density_fit import Evidence, nearest_skipping_missing
from mr_canopy.core.missing import is_missing
from mr_canopy.core.points import Ints, is_sparse, slices
from mr_canopy.formats.block import Block
from mr_canopy.formats.layout import Layout
from mr_canopy.formats.results.records import scored_records
from mr_canopy.formats.tables.cells import NumberStyle
from mr_canopy.passes.task import Pass, Task

LEAST_LIKELY = 10


@dataclass(frozen=True)
class GatherEvidence(Pass[Evidence]):
    layout: Layout
    clusters: Assigner | str  # or the name of the column that gives them
    title: str = "Fitting the model"

    def summarise(self, task: Task) -> Evidence:
        return self.merge(task.input.map(self._evidence))

    def merge(self, summaries: Iterator[Evidence]) -> Evidence:
        total = Evidence(self.layout.dimensions)
        for evidence in summaries:
            total.absorb(evidence)
        return total

    def _evidence(self, block: Block) -> Evidence:
        return self.merge(map(self._evidence_of_part, _parts(block, len(block))))

    def _evidence_of_part(self, block: Block) -> Evidence:
        nominal = {name: block.labels[name] for name in self.layout.nominal}
        return Evidence.of(block.points, block.row_weights(), *self._clusters(block), nominal)

    def _clusters(self, block: Block) -> tuple[Sequence[ClusterKey | None], Ints]:
        if isinstance(self.clusters, Assigner):
            keys = [*self.clusters.ids.tolist(), None]
            return keys, nearest_skipping_missing(self.clusters, block.points) % len(keys)
        cells = block.labels[self.clusters]
        key_of = {cell: _key(cell, self.layout.declared_clusters) for cell in dict.fromkeys(cells)}
        numbers = {key: number for number, key in enumerate(dict.fromkeys(key_of.values()))}
        return list(numbers), np.array([numbers[key_of[cell]] for cell in cells])


def _parts(block: Block, rows: int) -> Iterator[Block]:
    """Sparse points with missing values are spelled out, so only a few may go at once."""
    if is_sparse(block.points) and np.isnan(block.points.data).any():
        rows = min(rows, (1 << 20) // block.points.shape[1])
    return map(block.part, slices(len(block), rows))


def _key(cell: str, declared: Sequence[str]) -> ClusterKey | None:
    """Labels that are numbers sort as numbers, and `1` is `1.0`."""
    if is_missing(cell, declared):
        return None
    number = NumberStyle().read(cell)
    if number is None or not abs(number) < 2**53:
        return cell
    return int(number) if number.is_integer() else number


class Unlikely(NamedTuple):
    log_density: float
    position: int  # among all the points, from 0
    name: str | None


@dataclass
class ScoreSummary:
    points: int = 0
    total: float = 0  # of the log densities
    least_likely: list[Unlikely] = field(default_factory=list)

    def extend(self, later: "ScoreSummary") -> None:
        moved = [
            point._replace(position=point.position + self.points) for point in later.least_likely
        ]
        self.least_likely = heapq.nsmallest(LEAST_LIKELY, self.least_likely + moved)
        self.points += later.points
        self.total += later.total


@dataclass(frozen=True)
class ScorePoints(Pass[ScoreSummary]):
    model: DensityModel
    per_cluster: bool

    title = "Scoring points"

    def summarise(self, task: Task) -> ScoreSummary:
        model, summary = self.model, ScoreSummary()
        keys = [orjson.dumps(key) for key in model.clusters]
        for block in task.input.blocks():
            for part in _parts(block, (1 << 16) // len(keys) + 16):
                summary.extend(self._score(task, part, keys))
        return summary

    def merge(self, summaries: Iterator[ScoreSummary]) -> ScoreSummary:
        whole = ScoreSummary()
        for summary in summaries:
            whole.extend(summary)
        return whole

    def _score(self, task: Task, block: Block, keys: list[bytes]) -> ScoreSummary:
        per_cluster, log_density, distribution = self.model.score(block.points, block.labels)
        best = distribution.argmax(axis=1)
        scores = {
            "probability": distribution[np.arange(len(best)), best],
            "logDensity": log_density,
        }
        if self.per_cluster:
            scores |= {"logDensityPerCluster": per_cluster, "distribution": distribution}
        task.out.write(scored_records(block, [keys[at] for at in best.tolist()], scores))
        lowest = np.argsort(log_density, kind="stable")[:LEAST_LIKELY].tolist()
        unlikely = [
            Unlikely(float(log_density[row]), row, block.names[row] if block.names else None)
            for row in lowest
        ]
        return ScoreSummary(len(block), float(log_density.sum()), unlikely)
