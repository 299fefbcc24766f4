"""Scores the number of clusters that is found with no thresholds, beside two other methods.

    python scripts/bench/counting.py FOLDER

The folder holds NAME.data.gz and NAME.labelsN.gz, as in Gagolewski's clustering benchmarks.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_score

import mr_canopy

_MOST_FOR_HDBSCAN = 20_000


def silhouette_sweep(points: np.ndarray) -> np.ndarray:
    found = (KMeans(k, n_init=1, random_state=0).fit_predict(points) for k in range(2, 31))
    return max(found, key=lambda y: silhouette_score(points, y, sample_size=1500, random_state=0))


def hdbscan(points: np.ndarray) -> np.ndarray | None:
    if len(points) > _MOST_FOR_HDBSCAN:
        return None
    return HDBSCAN(min_cluster_size=max(len(points) // 200, 5), copy=True).fit_predict(points)


def main(folder: Path) -> None:
    methods = {
        "mr-canopy": mr_canopy.Canopy().fit_predict,
        "HDBSCAN": hdbscan,
        "silhouette sweep": silhouette_sweep,
    }
    scores: dict[str, list[float]] = {name: [] for name in methods}
    for path in sorted(folder.glob("*.data.gz")):
        points = np.loadtxt(path)
        truths = list(map(np.loadtxt, folder.glob(path.name.replace(".data.gz", ".labels*"))))
        for name, method in methods.items():
            if (found := method(points)) is not None:
                scores[name].append(
                    max(adjusted_rand_score(y[y > 0], found[y > 0]) for y in truths)
                )
    for name, some in scores.items():
        print(f"{name}: mean ARI {np.mean(some):.3f} on {len(some)} sets")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
