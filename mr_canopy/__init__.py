"""Canopy clustering on Hadoop Streaming.

Each command of `mr-canopy` is a function here. Names are imported when first used, so that a
task loads only what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mr_canopy.driver.assign import assign
    from mr_canopy.driver.canopy import canopy
    from mr_canopy.driver.clusterdump import clusterdump
    from mr_canopy.driver.dedupe import dedupe
    from mr_canopy.driver.density import density
    from mr_canopy.driver.export import export
    from mr_canopy.driver.kmeans import kmeans
    from mr_canopy.driver.load import load
    from mr_canopy.driver.suggest import suggest
    from mr_canopy.driver.vectorize import vectorize
    from mr_canopy.errors import CanopyError
    from mr_canopy.estimator import Canopy as Canopy
    from mr_canopy.jobs.centroid import CentroidJob
    from mr_canopy.jobs.cluster_points import ClusterPointsJob

# Canopy is left out, since `import *` must work without scikit-learn.
__all__ = [
    "CanopyError",
    "CentroidJob",
    "ClusterPointsJob",
    "assign",
    "canopy",
    "clusterdump",
    "dedupe",
    "density",
    "export",
    "kmeans",
    "load",
    "suggest",
    "vectorize",
]

_CLASS_HOMES = {
    "Canopy": "estimator",
    "CanopyError": "errors",
    "CentroidJob": "jobs.centroid",
    "ClusterPointsJob": "jobs.cluster_points",
}


def __getattr__(name: str) -> Any:
    if name not in (*__all__, *_CLASS_HOMES):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_CLASS_HOMES.get(name, f'driver.{name}')}"), name)


def __dir__() -> list[str]:
    from importlib.util import find_spec

    return [*__all__, *(["Canopy"] if find_spec("sklearn") else [])]
