"""Runs a command for its time and memory, and checks what a clustering wrote."""

import os
import shutil
import statistics
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson
from sklearn.metrics import pairwise_distances
from workloads import WORKLOADS
from yardstick import as_matrix

HERE = Path(__file__).parent

# A process inherits the peak memory of the one that starts it, so a small one stands between.
_STOPWATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[2:], stdout=open(sys.argv[1], "wb")).returncode
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, status)
"""


class Timing(NamedTuple):
    seconds: float
    megabytes: float  # of the largest process

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


@dataclass
class Bench:
    folder: Path
    scale: float
    seed: int
    runs: int

    @property
    def out(self) -> Path:
        return self.folder / "out"

    def workload(self, name: str, times: float = 1) -> tuple[Path, list[str]]:
        """Its file, and the flags to cluster it with."""
        path = self.folder / f"{name}-{times}.jsonl"
        if not path.exists():
            sizes = [f"--scale={self.scale * times}", f"--seed={self.seed}"]
            subprocess.run(
                [sys.executable, HERE / "workloads.py", name, path, *sizes],
                check=True,
                capture_output=True,
            )
        return path, WORKLOADS[name][2].split()

    def time(self, *command: object, runs: int | None = None, fails: bool = False) -> Timing:
        timings = []
        for _ in range(runs or self.runs):
            shutil.rmtree(self.out, ignore_errors=True)
            os.sync()  # so that no run pays for writing back the last one's output
            watch = [sys.executable, "-c", _STOPWATCH, self.folder / "stdout", *map(str, command)]
            done = subprocess.run(watch, capture_output=True, text=True, check=True)
            seconds, peak, status = map(float, done.stdout.split())
            if bool(status) != fails:
                sys.exit(
                    f"{' '.join(map(str, command))} ended with status {status:g}:\n{done.stderr}"
                )
            timings.append(Timing(seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)))
        return Timing(
            statistics.median(t.seconds for t in timings), max(t.megabytes for t in timings)
        )

    def product(
        self, command: str, source: Path, *flags: object, runs: int | None = None
    ) -> Timing:
        return self.time("mr-canopy", command, "-i", source, "-o", self.out, *flags, runs=runs)

    def peer(self, script: str, *arguments: object) -> Timing:
        return self.time(sys.executable, HERE / script, *arguments)

    def check(self, rows: int, metric: str, counts_nearest: bool = True) -> int:
        """Check the counts, and the nearest centres of a sample. Gives the number of clusters."""
        [part] = self.out.glob("clusters-*-final/part-*")
        clusters = [
            orjson.loads(line.partition(b"\t")[2]) for line in part.read_bytes().splitlines()
        ]
        sizes, sample, step = Counter[int](), [], rows // 500 + 1
        for path in sorted(self.out.glob("clusteredPoints/part-*")):
            with path.open("rb") as lines:
                for number, line in enumerate(lines):
                    key, _, value = line.partition(b"\t")
                    sizes[int(key)] += 1
                    if number % step == 0:
                        sample.append((int(key), orjson.loads(value)))
        assert sizes.total() == rows, f"{sizes.total()} points came out of {rows}"
        assert not counts_nearest or all(
            sizes[cluster["id"]] == cluster["n"] for cluster in clusters
        )
        points = as_matrix([value["vector"] for _, value in sample])
        table = _distances(points, as_matrix([cluster["center"] for cluster in clusters]), metric)
        own = table[np.arange(len(sample)), [key for key, _ in sample]]
        np.testing.assert_allclose(own, table.min(axis=1), atol=1e-6)
        np.testing.assert_allclose(own, [value["distance"] for _, value in sample], atol=1e-6)
        return len(clusters)


def ratio(first: Timing, second: Timing) -> str:
    return f"{first.seconds / second.seconds:.1f}"


def count_lines(path: Path) -> int:
    with path.open("rb") as file:
        return sum(1 for _ in file)


def _distances(points: np.ndarray, centers: np.ndarray, metric: str) -> np.ndarray:
    if metric != "tanimoto":
        return pairwise_distances(points, centers, metric=metric)
    shared = points @ centers.T
    return 1 - shared / ((points**2).sum(axis=1)[:, None] + (centers**2).sum(axis=1) - shared)
