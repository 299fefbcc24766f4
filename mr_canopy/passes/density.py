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
from mr_canopy.core.points import Floats, Ints, is_sparse, slices
from mr_canopy.formats.block import Block
from mr_canopy.formats.fields import FLOAT, Columns, Field, fitted
from mr_canopy.formats.layout import Layout
from mr_canopy.formats.results.clustered_points import CLUSTER
from mr_canopy.formats.results.records import scored_records
from mr_canopy.formats.tables.cells import NumberStyle
from mr_canopy.passes.table import TablePass
from mr_canopy.passes.task import Pass, Task

LEAST_LIKELY = 10
_PROBABILITY, _LOG_DENSITY = "probability", "logDensity"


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

    @classmethod
    def of(cls, block: Block, log_density: Floats) -> "ScoreSummary":
        unlikely = [
            Unlikely(float(log_density[row]), row, block.names[row] if block.names else None)
            for row in np.argsort(log_density, kind="stable")[:LEAST_LIKELY].tolist()
        ]
        return cls(len(block), float(log_density.sum()), unlikely)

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
        summary, keys = ScoreSummary(), [orjson.dumps(key) for key in self.model.clusters]
        for block in task.input.blocks():
            for part, best, scores in self._scored(block):
                task.out.write(scored_records(part, [keys[at] for at in best.tolist()], scores))
                summary.extend(ScoreSummary.of(part, scores[_LOG_DENSITY]))
        return summary

    def merge(self, summaries: Iterator[ScoreSummary]) -> ScoreSummary:
        whole = ScoreSummary()
        for summary in summaries:
            whole.extend(summary)
        return whole

    def _scored(self, block: Block) -> Iterator[tuple[Block, Ints, dict[str, Floats]]]:
        """Parts of the block, each with its points' most probable clusters and their scores."""
        for part in _parts(block, (1 << 16) // len(self.model.clusters) + 16):
            per_cluster, log_density, distribution = self.model.score(part.points, part.labels)
            best = distribution.argmax(axis=1)
            scores = {
                _PROBABILITY: distribution[np.arange(len(best)), best],
                _LOG_DENSITY: log_density,
            }
            if self.per_cluster:
                scores |= {"logDensityPerCluster": per_cluster, "distribution": distribution}
            yield part, best, scores


@dataclass(frozen=True)
class ScoreRows(TablePass[ScoreSummary], ScorePoints):
    @staticmethod
    def kinds(model: DensityModel, per_cluster: bool) -> dict[str, str]:
        names = [_PROBABILITY, _LOG_DENSITY]
        if per_cluster:
            names += [f"{name}_{key}" for name in names[::-1] for key in model.clusters]
        return {CLUSTER: Field.of(list(model.clusters)).kind} | dict.fromkeys(names, FLOAT)

    def summarise(self, task: Task) -> ScoreSummary:
        return self.merge(self.write_rows(task, self._results))

    def _results(self, block: Block) -> tuple[Columns, ScoreSummary]:
        keys, _ = fitted(list(self.model.clusters), Field())
        _, *names = self.plan.results
        clusters, tables = [], [np.empty((0, len(names)))]
        for _, best, scores in self._scored(block):
            clusters += [keys[at] for at in best.tolist()]
            tables.append(np.column_stack(list(scores.values())))
        results = dict(zip(names, np.concatenate(tables).T, strict=True))
        return {CLUSTER: clusters} | results, ScoreSummary.of(block, results[_LOG_DENSITY])
