"""What tests share: where the data is, and small readers and writers of records."""

import json
import tracemalloc
import zlib
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "sample_input"
CONFORMANCE = ROOT / "tests" / "data" / "conformance"
CASES = ROOT / "tests" / "data" / "cases"
SHARED = ROOT.parent / "shared"  # data that may not be redistributed

needs_shared = pytest.mark.skipif(not (SHARED / "data").is_dir(), reason="needs ../shared")


def parsed(lines):
    return [tuple(map(json.loads, line.split(b"\t"))) for line in lines.splitlines()]


def records(folder):
    """The keys and values in a folder's parts, in order of name."""
    return parsed(b"".join(map(content_of, sorted(Path(folder).glob("part-*")))))


def content_of(part):
    return zlib.decompress(part.read_bytes()) if part.suffix == ".deflate" else part.read_bytes()


def clusters_in(result):
    [folder] = Path(result).glob("clusters-*-final")
    return [value for _, value in records(folder)]


def points_in(result):
    return records(Path(result, "clusteredPoints"))


def write_points(path, points, names=True):
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = points.tolist() if isinstance(points, np.ndarray) else points
    keys = (f'"p{row}"\t' if names else "" for row in range(len(rows)))
    path.write_text(
        "".join(f"{key}{json.dumps(row)}\n" for key, row in zip(keys, rows, strict=True))
    )
    return path


def dense(vector):
    if isinstance(vector, list):
        return np.array(vector, dtype=float)
    values = np.zeros(vector["size"])
    values[vector["indices"]] = vector["values"]
    return values


def blobs(clusters, size, dimensions, seed=0, box=100):
    """Shuffled points with a deviation of 1 about centres in a box."""
    rng = np.random.default_rng(seed)
    centers = rng.uniform(-box, box, (clusters, dimensions))
    points = np.repeat(centers, size, axis=0) + rng.normal(size=(clusters * size, dimensions))
    return rng.permutation(points).round(4)


def snapshot(folder):
    """Every file below a folder, with its content."""
    files = filter(Path.is_file, Path(folder).rglob("*"))
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


def with_copies(rows, width, seed=0, spread=0.25):
    """Like embeddings: a falling spectrum, no gaps, and a fifth of the rows near others."""
    rng = np.random.default_rng(seed)
    scale = (1 + np.arange(width) / 5) ** -0.9
    points = rng.normal(size=(rows, width)) * scale / np.linalg.norm(scale)
    moves = rng.normal(size=(rows // 5, width)) * scale / np.linalg.norm(scale)
    points[: rows // 5] = points[-(rows // 5) :] + moves * rng.uniform(0, spread, (rows // 5, 1))
    return rng.permutation(points).astype(np.float32).astype(float)


def with_peak_memory(work):
    """What `work` returns, and the most bytes that it held at once."""
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
