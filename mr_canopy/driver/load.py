"""`mr_canopy.load`."""

import os
import re
from typing import Unpack

from mr_canopy.driver.assignment import Clustering, measure_of_clusters
from mr_canopy.driver.options import MeasureChoice, MeasureOptions, PathLike
from mr_canopy.driver.rows import RowsResult, points_part
from mr_canopy.driver.session import started
from mr_canopy.results.parts import CLUSTERS


def load(
    folder: PathLike, *, measure: MeasureChoice | None = None, **options: Unpack[MeasureOptions]
) -> Clustering | RowsResult:
    """Open a stored result, ours or Mahout's, for its `clusters`, `assignments` and `predict`.

    That of a command that makes no clusters has only `assignments`. A `measure` of your own must
    be named again, since it is code.
    """
    with started(folder, folder, options) as session:
        rows = points_part(session, folder)
        storage, path = session.store.locate(folder)
        if rows and not any(re.fullmatch(CLUSTERS, name) for name in storage.names(path)):
            return RowsResult(points_folder=rows, **session.outcome())
        clusters, manifest = session.store.clusters(folder)
        return Clustering(
            measure=measure_of_clusters(session, measure, manifest),
            clusters=clusters,
            clusters_folder=os.fspath(folder),
            points_folder=rows,
            **session.outcome(),
        )
