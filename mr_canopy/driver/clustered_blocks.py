"""Reads a result's points back for `clusterdump`, from its table or from `clusteredPoints`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mr_canopy.driver.options import PathLike
from mr_canopy.driver.rows import points_part, stored_rows
from mr_canopy.driver.session import Session
from mr_canopy.errors import DataError
from mr_canopy.formats.block import Block
from mr_canopy.formats.fields import FLOAT, PLAIN_KINDS, Columns
from mr_canopy.formats.json_values import checked_vector, size_of
from mr_canopy.formats.layout import Row, points_of
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.results.assignments import StoredTable
from mr_canopy.formats.results.clustered_points import CLUSTER, DISTANCE, WEIGHT, ClusteredJson
from mr_canopy.formats.results.table_files import table_file
from mr_canopy.formats.splits import Split
from mr_canopy.inputs.dataset import first_layout
from mr_canopy.inputs.reading import Reader

_MOST_OTHER_COLUMNS = 100


def clustered_blocks(
    session: Session, place: PathLike, width: int, with_cells: bool
) -> Iterator[Block]:
    """Each point has its cluster and distance as labels, and any other columns as cells.

    A table's points have no dimensions if it lacks them, or if the `width` that is wanted is 0.
    """
    path = points_part(session, place) or session.store.locate(place)[1]
    table, files = stored_rows(session, path)
    if table is None:
        if layout := first_layout(session.site.storages, files, ReadOptions(clustered=True)):
            layout.keeps_cells = with_cells and isinstance(layout, ClusteredJson)
            yield from Reader(layout, list(map(Split, files))).blocks()
        return
    if CLUSTER not in table.columns or DISTANCE not in table.columns:
        session.notice(
            f"The table in {place} is not read, since it has no clusters with distances."
        )
        return
    others = _other_columns(table) if with_cells else []
    table = table if width else table._replace(features=[], vector=None)
    wanted = [*table.ids, *table.features, *filter(None, [table.vector]), CLUSTER, DISTANCE]
    kinds = {name: table.columns[name] for name in (*wanted, *others)}
    for file in files:
        try:
            for columns in table_file(table.format).read(Path(file.path), kinds):
                block = _block(table, columns, width)
                block.cells = {name: columns[name] for name in others}
                yield block
        except (ValueError, TypeError, KeyError, StopIteration) as error:
            raise DataError(f"{file.label} is not as it was written ({error!s:.80})") from None


def _other_columns(table: StoredTable) -> list[str]:
    """Those of the input that were not clustered, and could be labels."""
    used = {*table.ids, *table.features, CLUSTER, DISTANCE}
    scalars = [name for name, kind in table.columns.items() if kind in set(PLAIN_KINDS) - {FLOAT}]
    return [name for name in scalars if name not in used][:_MOST_OTHER_COLUMNS]


def _block(table: StoredTable, columns: Columns, width: int) -> Block:
    count = len(columns[CLUSTER])
    if table.vector:
        vectors = columns[table.vector]
        rows = [Row(*checked_vector(v, size_of(v), True)) if v else Row((), ()) for v in vectors]
        size = max(map(size_of, vectors)) or width
        points = points_of(rows, size, any(isinstance(vector, dict) for vector in vectors))
    else:
        values = np.array([columns[name] for name in table.features], dtype=float)
        points = np.nan_to_num(values).reshape(-1, count).T
    *files, ids = (columns[name] for name in table.ids)
    names = [None if own is None else str(own) for own in ids]
    names = list(map("{}:{}".format, *files, names)) if files else names
    labels: Columns = {name: list(map(str, columns[name])) for name in (CLUSTER, DISTANCE)}
    return Block(points, names, labels | {WEIGHT: ["1.0"] * count})
