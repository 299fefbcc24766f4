"""The suites for many clusters, many files and long texts."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import inputs
import numpy as np
import pandas as pd
from measuring import HERE, Bench, Timing, ratio

Table = Iterator[list[object]]


def cells(bench: Bench) -> Table:
    yield ["2,000 clusters of `cells`", "time", "inertia", "times as fast as FAISS"]
    source, labels = _embeddings(bench, "cells"), bench.folder / "labels.npy"
    faiss = None
    for name, peer in (("FAISS, 10 iterations", "faiss-kmeans"), ("SuperKMeans", "superkmeans")):
        theirs = bench.peer("many_canopies.py", peer, source, 2000, labels)
        faiss = faiss or theirs
        yield [name, theirs, _inertia(source, np.load(labels).ravel()), ratio(faiss, theirs)]
    for flags in ([], ["-x", 1], ["-cd", 0, "-x", 10]):
        ours = bench.product("kmeans", source, "-k", 2000, "--table", "parquet", *flags)
        found = pd.read_parquet(bench.out / "assignments").cluster.to_numpy()
        name = " ".join(map(str, ["kmeans -k 2000", *flags]))
        yield [f"`{name}`", ours, _inertia(source, found), ratio(faiss, ours)]


def copies(bench: Bench) -> Table:
    """The true pairs are those of `--recall 1`. The last two rows are single runs."""
    yield ["close pairs of `copies`", "time", "recall", "its estimate", "times as fast as FAISS"]
    source, found = _embeddings(bench, "copies"), bench.folder / "pairs.npy"
    flags = ["-dm", "cosine", "--within", 0.1, "--json"]

    def dedupe(path: Path, *more: object, runs: int | None = None) -> tuple[Timing, dict]:
        timing = bench.product("dedupe", path, *flags, *more, runs=runs)
        return timing, json.loads((bench.folder / "stdout").read_text())

    exact, truth = dedupe(source, "--pairs", "--recall", 1, runs=1)
    faiss = bench.peer("many_canopies.py", "faiss-pairs", source, 0.1, 2, found)
    yield ["FAISS IVF, 2 probes", faiss, f"{len(np.load(found)) / truth['pairs']:.4f}", "", "1.0"]
    ours, summary = dedupe(source, "--pairs")
    recall = f"{summary['pairs'] / truth['pairs']:.4f}"
    yield ["`dedupe --pairs`", ours, recall, summary["recall"], ratio(faiss, ours)]
    yield ["with `--recall 1`", exact, 1, 1, ratio(faiss, exact)]

    ours, summary = dedupe(_embeddings(bench, "copies", 10), "--pairs", runs=1)
    yield ["ten times the rows", ours, "", summary["recall"], ""]


def many(bench: Bench) -> Table:
    yield ["case", "mr-canopy", "times as long as the first of its kind"]
    flags, first = ["-dm", "euclidean", "-t1", 12, "-t2", 11, "-cl"], None
    for count in (1_000, 10_000, 100_000):
        source = _around(bench, count)
        ours = bench.product("canopy", source, *flags)
        found, first = bench.check(len(np.load(source, "r")), "euclidean"), first or ours
        yield [f"`canopy -cl`, {found:,} canopies", ours, ratio(ours, first)]
    source, first = bench.workload("blobs", 0.1)[0], None
    for name, path in (
        ("one file", source),
        ("10,000 files", inputs.small_files(source, bench.folder / "small", 10_000)),
    ):
        ours = bench.product("canopy", path, *flags)
        first = first or ours
        yield [f"`canopy -cl`, 100,000 points in {name}", ours, ratio(ours, first)]


def heavy(bench: Bench) -> Table:
    """One run of each."""
    yield ["case", "mr-canopy"]
    texts = inputs.long_documents(bench.folder / "long", round(3000 * bench.scale), bench.seed)
    yield ["`vectorize`, 3,000 texts of 10,000 words", bench.product("vectorize", texts, runs=1)]
    vectors = bench.out.rename(bench.folder / "long-vectors")
    cases = {
        "`canopy -cl` with no thresholds, on those": ("canopy", vectors, "-dm", "cosine", "-cl"),
        "`vectorize`, one Chinese text of 60 MB": (
            "vectorize",
            inputs.chinese(bench.folder / "chinese", bench.seed),
        ),
        "`kmeans -k 20000`, 1,000,000 of 16 dimensions": (
            "kmeans",
            _around(bench, 20_000),
            "-k",
            20_000,
        ),
        "`kmeans -k 20000` on `cells`": ("kmeans", _embeddings(bench, "cells"), "-k", 20_000),
        "`kmeans -k 50` on text": ("kmeans", bench.workload("text")[0], "-k", 50, "-dm", "cosine"),
    }
    for name, command in cases.items():
        yield [name, bench.product(*command, runs=1)]


def scaling(bench: Bench) -> Table:
    """One run of each."""
    sizes = {
        "rows": (1_000_000, 16, 30),
        "dimensions": (100_000, 160, 30),
        "clusters": (100_000, 16, 300),
    }
    yield ["command", "100,000 of 16, in 30 clusters", *(f"ten times the {name}" for name in sizes)]
    rows: dict[str, list[object]] = {}
    for count, width, clusters in ((100_000, 16, 30), *sizes.values()):
        source, known = (
            _around(bench, clusters, count, width),
            bench.folder / f"{count}-{width}-{clusters}",
        )
        thresholds = ["-dm", "euclidean", "-t2", 3 * width**0.5, "--table", "csv"]
        timings = {"canopy --table": bench.product("canopy", source, *thresholds, runs=1)}
        bench.out.rename(known)
        for name, flags in {
            "canopy": [],
            "kmeans -k": ["-k", clusters],
            "assign": ["-c", known, "--table", "csv"],
            "density": ["-c", known, "--table", "csv"],
            "export": [],
        }.items():
            timings[name] = bench.product(name.split()[0], source, *flags, runs=1)
        timings["clusterdump"] = bench.time(
            "mr-canopy", "clusterdump", "-i", known, "-p", known, runs=1
        )
        for name, timing in timings.items():
            rows.setdefault(name, [f"`{name}`"]).append(timing)
    yield from rows.values()


def _embeddings(bench: Bench, name: str, times: float = 1) -> Path:
    path, rows = bench.folder / f"{name}-{times}.npy", round(300_000 * bench.scale * times)
    if not path.exists():
        command = [
            HERE / "many_canopies.py",
            "write",
            name,
            path,
            f"--rows={rows}",
            f"--seed={bench.seed}",
        ]
        subprocess.run([sys.executable, *command], check=True)
    return path


def _around(bench: Bench, clusters: int, rows: int = 1_000_000, width: int = 16) -> Path:
    rng, rows = np.random.default_rng(bench.seed), round(rows * bench.scale)
    centers = rng.uniform(-20, 20, (clusters, width))
    np.save(
        path := bench.folder / "around.npy",
        centers[rng.integers(clusters, size=rows)] + rng.normal(size=(rows, width)),
    )
    return path


def _inertia(source: Path, labels: np.ndarray) -> str:
    """The mean squared distance to the mean of one's own cluster."""
    points = np.load(source)
    groups = pd.DataFrame(points, copy=False).groupby(labels)
    between = (groups.sum().astype(float) ** 2).sum(axis=1) / groups.size()
    return f"{(np.vecdot(points, points).sum(dtype=float) - between.sum()) / len(points):.4f}"
