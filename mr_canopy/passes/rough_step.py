"""One approximate step of k-means, on a lattice and within canopies. No split can change it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mr_canopy.core import lattice
from mr_canopy.core.lattice import Lattice, Snapped
from mr_canopy.core.points import (
    Floats,
    Ints,
    Mask,
    distinct,
    gathered,
    slices,
    starts_of,
    to_dense,
)
from mr_canopy.core.sampling import Sample, Sampler
from mr_canopy.formats.block import Block
from mr_canopy.passes.task import Pass, Task

_VALUES_AT_ONCE, _MOST_ROWS = 6_000_000, 1 << 16  # so that each canopy has many of the rows
_CACHED_VALUES = 1 << 16


@dataclass(eq=False)
class Routed(Block):
    """Points on the lattice, in order of canopy. Later steps read these from the cache."""

    starts: Ints = field(kw_only=True)

    def checksum(self) -> int:
        return 0


class Totals(NamedTuple):
    counts: Ints
    sums: Floats  # on the lattice
    cost: int  # likewise
    true_sums: Floats | None  # of the measure's summands, if they were asked for
    strays: Sample
    at_edge: int  # points that the lattice does not reach


@dataclass(frozen=True)
class RoughStep(Pass[Totals]):
    lattice: Lattice
    canopies: Snapped
    centers: Snapped
    lists: list[Ints]  # the centres of each canopy
    stray_cost: float | None  # a point that costs more, or lies beyond the lattice, is sampled
    sums_truly: bool  # this and `stray_cost` need the input itself, and not the cache
    title: str = "K-means"

    cache = "routed"

    def summarise(self, task: Task) -> Totals:
        total, held, rows = _Total(self), list[tuple[Floats, Snapped, Ints]](), 0
        room = min(_VALUES_AT_ONCE // self.centers.shape[1], _MOST_ROWS)
        for block in task.input.blocks():
            if isinstance(block, Routed):
                total.add_routed(block)
                continue
            points = to_dense(self.lattice.measure.measurable_rows(block.points))
            floats = (snapped := self.lattice.snapped(points)).astype(self.lattice.floats)
            held.append((points, snapped, lattice.nearest(floats, self.canopies)[0]))
            if (rows := rows + len(points)) >= room:
                self._add_input(task, total, held)
                held, rows = [], 0
        if rows:
            self._add_input(task, total, held)
        return total.totals()

    def merge(self, summaries: Iterator[Totals]) -> Totals:
        total = _Total(self)
        for part in summaries:
            total.absorb(part)
        return total.totals()

    def _add_input(
        self, task: Task, total: "_Total", held: list[tuple[Floats, Snapped, Ints]]
    ) -> None:
        parts, snapped, homes = zip(*held, strict=True)
        order = np.argsort(all_homes := np.concatenate(homes), kind="stable")
        starts = np.searchsorted(all_homes[order], np.arange(len(self.canopies) + 1))
        block = Routed(gathered(snapped, order), starts=starts)
        if task.keep:
            task.keep(block)
        best, costs, is_at_edge = total.add_routed(block)
        places = np.split(np.argsort(order), starts_of(list(map(len, parts)))[1:-1])
        for points, own in zip(parts, places, strict=True):
            if total.true_sums is not None:
                present, groups = distinct(best[own])
                summands, ones = self.lattice.measure.summands(points), np.ones(len(own))
                total.true_sums[present] += lattice.sums_by(groups, len(present), summands, ones)
            if self.stray_cost is not None:
                strays = points[(costs[own] > self.stray_cost) | is_at_edge[own]]
                total.strays.absorb(total.strays.draw(strays))


class _Total:
    def __init__(self, step: RoughStep) -> None:
        self._step, self.strays = step, Sampler(step.lattice.origin[None])
        self._counts = np.zeros(len(step.centers), np.int64)
        self._sums = np.zeros(step.centers.shape)
        self._cost = self._at_edge = 0
        self.true_sums = np.zeros(step.centers.shape) if step.sums_truly else None

    def add_routed(self, block: Routed) -> tuple[Ints, Floats, Mask]:
        """Gives each point's centre and cost, and whether it is at the lattice's edge."""
        step, total, points = self._step, len(block), to_dense(block.points)
        best, costs, is_at_edge = np.empty(total, np.int64), np.empty(total), np.empty(total, bool)
        for listed, (start, stop) in zip(step.lists, pairwise(block.starts.tolist()), strict=True):
            for part in slices(stop - start, _CACHED_VALUES // points.shape[1] + 256):
                rows = slice(start + part.start, start + part.stop)
                floats = points[rows].astype(step.lattice.floats)
                found, costs[rows] = lattice.nearest(floats, step.centers[listed])
                best[rows], is_at_edge[rows] = listed[found], step.lattice.is_at_edge(floats)
                present, groups = distinct(found)
                self._sums[listed[present]] += lattice.sums_by(groups, len(present), floats)
        self._counts += np.bincount(best, minlength=len(self._counts))
        self._cost += lattice.exact_sum(costs)
        self._at_edge += int(is_at_edge.sum())
        return best, costs, is_at_edge

    def absorb(self, part: Totals) -> None:
        self._counts += part.counts
        self._sums += part.sums
        self._cost += part.cost
        self._at_edge += part.at_edge
        self.strays.absorb(part.strays)
        if self.true_sums is not None and part.true_sums is not None:
            self.true_sums += part.true_sums

    def totals(self) -> Totals:
        strays = self.strays.of(())
        return Totals(self._counts, self._sums, self._cost, self.true_sums, strays, self._at_edge)
