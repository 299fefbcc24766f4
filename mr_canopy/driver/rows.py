"""Reads back what a result says of each point, from its table or its records."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mr_canopy.driver.options import PathLike, Result
from mr_canopy.driver.session import Session, started
from mr_canopy.errors import DataError, UsageError, naming
from mr_canopy.formats.block import Block
from mr_canopy.formats.fields import Columns
from mr_canopy.formats.json_values import checked_vector, size_of
from mr_canopy.formats.layout import Row, points_of
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.results.assignments import ROW, StoredTable
from mr_canopy.formats.results.clustered_points import CLUSTER, DISTANCE, WEIGHT
from mr_canopy.formats.results.manifest import MANIFEST_NAME
from mr_canopy.formats.results.records import record_rows
from mr_canopy.formats.results.table_files import table_file
from mr_canopy.formats.splits import InputFile, Split, decompressed
from mr_canopy.inputs.dataset import first_layout
from mr_canopy.inputs.reading import Reader
from mr_canopy.results.parts import (
    ASSIGNMENTS,
    CLUSTERED_POINTS,
    RECORDS_FILE,
    SCORED_POINTS,
    TABLE_FILE,
)
from mr_canopy.storage import join


@dataclass(frozen=True, kw_only=True)
class RowsResult(Result):
    points_folder: str | None  # the table or the records; None unless the points were assigned
    _index: Any = field(default=None, repr=False, compare=False)  # of a DataFrame that was given

    @cached_property
    def assignments(self) -> Any:
        """A pandas DataFrame with a row for each point. It has the index of one that was given."""
        if self.points_folder is None:
            raise UsageError("this result has no assignments; pass table='parquet' for them")
        try:
            import pandas
        except ModuleNotFoundError:
            raise UsageError("assignments need pandas: pip install pandas") from None
        with started(self.points_folder, None, {}) as session:
            table, files = stored_rows(session, self.points_folder)
            if table is None:
                return pandas.DataFrame([row for file in files for row in _record_rows(file)])
            parts = [Path(file.path) for file in files]
            frame = table_file(table.format).frame(parts, table.columns)
        if self._index is None:
            return frame
        stand_ins = [*self._index.names, *([ROW] if table.ids == [ROW] else [])]
        return frame.drop(columns=stand_ins, errors="ignore").set_axis(self._index)


def points_part(session: Session, place: PathLike) -> str | None:
    """The folder within a result that has something for each point."""
    storage, path = session.store.locate(place)
    held = storage.names(path)
    parts = (ASSIGNMENTS, CLUSTERED_POINTS, SCORED_POINTS)
    return next((join(path, name) for name in parts if name in held), None)


def stored_rows(session: Session, path: str) -> tuple[StoredTable | None, list[InputFile]]:
    """The manifest, if this is a table; and its files, on this machine."""
    files = [
        InputFile(entry.path, entry.size, entry.path)
        for entry in session.store.files(path) or ()
        if RECORDS_FILE.fullmatch(entry.name) or TABLE_FILE.fullmatch(entry.name)
    ]
    session.store.spare(file.path for file in files)
    files = [file for file in files or session.list_input([path]).files if file.size]
    table = None
    if files and TABLE_FILE.fullmatch(files[0].path.rpartition("/")[2]):
        manifest = join(files[0].path.rpartition("/")[0], MANIFEST_NAME)
        with naming(manifest):
            table = StoredTable.decode(session.store.read(manifest))
    copies = zip(files, session.site.fetch(files), strict=True)
    return table, [file._replace(path=str(copy)) for file, copy in copies]


def clustered_blocks(session: Session, place: PathLike, width: int) -> Iterator[Block]:
    """With each point's cluster and distance as labels.

    A table's points have no dimensions if it lacks them, or if the `width` that is wanted is 0.
    """
    table, files = stored_rows(
        session, points_part(session, place) or str(session.store.locate(place)[1])
    )
    if table is None:
        if layout := first_layout(session.site.storages, files, ReadOptions(clustered=True)):
            yield from Reader(layout, list(map(Split, files))).blocks()
        return
    if CLUSTER not in table.columns or DISTANCE not in table.columns:
        session.notice(
            f"The table in {place} is not read, since it has no clusters with distances."
        )
        return
    table = table if width else table._replace(features=[], vector=None)
    wanted = [*table.ids, *table.features, *filter(None, [table.vector]), CLUSTER, DISTANCE]
    kinds = {name: table.columns[name] for name in wanted}
    for file in files:
        try:
            for columns in table_file(table.format).read(Path(file.path), kinds):
                yield _block(table, columns, width)
        except (ValueError, TypeError, KeyError, StopIteration) as error:
            raise DataError(f"{file.label} is not as it was written ({error!s:.80})") from None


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


def _record_rows(file: InputFile) -> Iterator[dict[str, Any]]:
    with open(file.path, "rb") as raw, decompressed(raw, file) as content:
        yield from record_rows(content)
