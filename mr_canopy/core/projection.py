"""The directions in which some points spread out most."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mr_canopy.core.points import (
    Floats,
    Points,
    distinct,
    from_rows,
    is_sparse,
    squared_norms,
    to_dense,
)

_SPARE_PROBES, _ROUNDS = 10, 7


def principal_components(block: Points, wanted: int) -> tuple[Floats, Floats]:
    """The points' first principal components, and the share of the variance in each.

    Subspace iteration needs only products with the points, so sparse ones stay sparse.
    """
    if is_sparse(block):
        used, columns = distinct(block.indices)
        points = from_rows(block.data, columns, block.indptr, max(len(used), 1))
    else:
        points = block - to_dense(block).mean(axis=0)
    count, mean = points.shape[0], np.asarray(points.mean(axis=0)).ravel()
    axes = np.random.default_rng(0).normal(size=(points.shape[1], wanted + _SPARE_PROBES))
    for _ in range(_ROUNDS):
        # The scores are made orthogonal, and not the axes, which may be far longer.
        scores = np.linalg.qr(points @ axes - mean @ axes)[0]
        del axes
        axes = points.T @ (scores - scores.mean(axis=0))
    sizes, turn = np.linalg.eigh(axes.T @ axes)
    is_real = sizes > 1e-14 * sizes.max()
    scores = (points @ axes - mean @ axes) @ (turn[:, is_real] / np.sqrt(sizes[is_real]))
    left, spread, _ = np.linalg.svd(scores, full_matrices=False)
    missing = max(wanted - len(spread), 0)
    flat = np.pad((left * spread)[:, :wanted], ((0, 0), (0, missing)))
    spread = np.pad(spread[:wanted], (0, missing))
    total = squared_norms(points).sum() - count * mean @ mean
    return flat, spread**2 / total if total > 0 else np.zeros(wanted)


def principal_axes(points: Floats, wanted: int) -> Floats:
    """The first few principal axes, as columns. Their directions are rough, but orthonormal."""
    centered = points - points.mean(axis=0)
    centered /= max(np.abs(centered).max(), 1e-300)
    axes = np.random.default_rng(0).normal(size=(points.shape[1], min(wanted, points.shape[1])))
    for _ in range(_ROUNDS // 2):
        axes = np.linalg.qr(centered.T @ (centered @ axes))[0]
    return axes


def principal_directions(centered: NDArray[Any]) -> NDArray[np.float32]:
    """All the principal axes of points that lie around the origin, as columns, widest first."""
    return np.linalg.eigh((centered.T @ centered).astype(float))[1][:, ::-1].astype(np.float32)
