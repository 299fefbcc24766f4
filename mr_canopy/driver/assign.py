"""`mr-canopy assign`."""

import math
import os
from typing import Unpack

from mr_canopy.core.assignment import Assigner, check_outlier_threshold
from mr_canopy.driver import assignment
from mr_canopy.driver.assignment import ClusteringResult
from mr_canopy.driver.options import (
    Inputs,
    MeasureChoice,
    MeasureOptions,
    PathLike,
    command,
    one_of,
)
from mr_canopy.driver.scaling import stored_measure_kept
from mr_canopy.driver.session import started
from mr_canopy.driver.table import Delivery
from mr_canopy.errors import UsageError
from mr_canopy.results.parts import CLUSTERED_POINTS


@command
def assign(
    input: Inputs,
    output: PathLike | None = None,
    *,
    clusters: PathLike,
    max_distance: float | None = None,
    membership: str | None = None,
    outlier_threshold: float = 0,
    measure: MeasureChoice | None = None,
    table: str | None = None,
    with_vectors: bool = False,
    overwrite: bool = False,
    **options: Unpack[MeasureOptions],
) -> ClusteringResult:
    """Give each point to the nearest of stored `clusters`, ours or Mahout's. Nothing moves.

    They bring their measure, scale and columns. A point farther than `max_distance` from all of
    them gets the cluster -1. In the result, the counts and radii are those of these points.
    """
    if max_distance is not None and not max_distance >= 0:
        raise UsageError(f"--max-distance must be a number from 0 up, not {max_distance:g}")
    check_outlier_threshold(outlier_threshold)
    by_seed = one_of("--membership", membership or "nearest", "nearest", "seed") == "seed"
    delivery = Delivery.chosen(CLUSTERED_POINTS, table, with_vectors, output)
    with started(input, output, options) as session:
        known, manifest = session.store.clusters(clusters)
        targets = known.seeds if by_seed else known.centers
        if targets is None:
            raise UsageError("these clusters have no seeds; drop --membership seed")
        if manifest.settings.get("membership") == "seed" and not membership:
            session.notice(
                "These clusters were made with --membership seed. "
                "Pass it again to measure to their seeds, and not to their centres."
            )
        chosen = assignment.measure_of_clusters(session, measure, manifest)
        reach = math.inf if max_distance is None else max_distance
        assigner = Assigner(chosen, known.ids, targets, outlier_threshold, max_distance=reach)
        listing = session.list_input()
        with session.replacing(delivery.names, overwrite):
            data = session.read(listing, manifest)
            assigner.check_dimensions(data.layout.dimensions)
            stored_measure_kept(data, chosen, options.get("scale"))
            census = assignment.last_pass(data, assigner, delivery, made_with=None)
        return ClusteringResult(
            clusters=known.described_by(census.moments),
            clusters_folder=os.fspath(clusters),
            **assignment.outcome(data, census, delivery),
        )
