"""The plane in which some points spread out most, for a picture."""

import numpy as np

from mr_canopy.core.points import (
    Floats,
    Points,
    distinct,
    from_rows,
    is_sparse,
    squared_norms,
    to_dense,
)

_PROBES, _ROUNDS = 12, 10


def principal_plane(block: Points) -> tuple[Floats, Floats]:
    """The first two principal components, and the share of the variance in each.

    Subspace iteration needs only products with the points, so sparse ones stay sparse.
    """
    if is_sparse(block):
        used, columns = distinct(block.indices)
        points = from_rows(block.data, columns, block.indptr, max(len(used), 1))
    else:
        points = block - to_dense(block).mean(axis=0)
    count, mean = points.shape[0], np.asarray(points.mean(axis=0)).ravel()
    axes = np.random.default_rng(0).normal(size=(points.shape[1], _PROBES))
    for _ in range(_ROUNDS):
        axes = np.linalg.qr(points.T @ (points @ axes - mean @ axes))[0]
    left, spread, _ = np.linalg.svd(points @ axes - mean @ axes, full_matrices=False)
    missing = max(2 - len(spread), 0)
    flat, spread = (
        np.pad((left * spread)[:, :2], ((0, 0), (0, missing))),
        np.pad(spread[:2], (0, missing)),
    )
    total = squared_norms(points).sum() - count * mean @ mean
    return flat, spread**2 / total if total > 0 else np.zeros(2)
