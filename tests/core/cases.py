"""Seeded, awkward data for the property tests."""

import numpy as np
from scipy import sparse

KINDS = ["blobs", "lattice", "shifted", "far apart", "tiny"]


def awkward_points(kind, rng, rows, dimensions):
    """Rows with duplicates and many zeros, but none that is all zero."""
    if kind == "lattice":  # distances tie with each other and with thresholds
        points = rng.integers(-2, 3, (rows, dimensions)).astype(float)
    else:
        centers = rng.normal(scale=5, size=(6, dimensions))
        points = centers[rng.integers(6, size=rows)] + rng.normal(size=(rows, dimensions))
        points *= rng.random(points.shape) < 0.7
    points[~points.any(axis=1), 0] = 1
    if kind == "shifted":
        points += 1e9
    elif kind == "far apart":
        points[::2] += 1e9
    elif kind == "tiny":
        points *= 1e-30
    points[rng.integers(rows, size=rows // 5)] = points[rng.integers(rows, size=rows // 5)]
    return points


def spelled(points, spelling):
    """`wide` adds unused dimensions, enough that no strategy may spell the points out."""
    if spelling == "dense":
        return points
    block = sparse.csr_array(points)
    if spelling == "wide":
        block.resize((len(points), 2**31 - 1))
    return block


def first_columns(points, dimensions):
    if isinstance(points, np.ndarray):
        return points
    entries = (points.data, points.indices, points.indptr)
    return sparse.csr_array(entries, shape=(points.shape[0], dimensions)).toarray()


def thresholds_on_distances(points, distance, rng):
    """T1 and T2 that some pairs are exactly at, among them pairs with the first seed."""
    found = sorted({distance(points[0], point) for point in points} - {0.0}) or [1.0]
    t2, t1 = sorted(found[int(rng.uniform(0.05, 0.45) * len(found))] for _ in range(2))
    return t1, t2
