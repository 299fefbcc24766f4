"""Reads back what a result says of each point, from its table or its records."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from mr_canopy.driver.options import PathLike, Result
from mr_canopy.driver.session import Session, started
from mr_canopy.errors import DataError, UsageError, naming
from mr_canopy.formats.results.assignments import ROW, StoredTable
from mr_canopy.formats.results.manifest import MANIFEST_NAME
from mr_canopy.formats.results.records import record_rows
from mr_canopy.formats.results.table_files import table_file
from mr_canopy.formats.splits import InputFile, decompressed
from mr_canopy.results.parts import (
    ASSIGNMENTS,
    CLUSTERED_POINTS,
    RECORDS_FILE,
    SCORED_POINTS,
    TABLE_FILE,
)
from mr_canopy.storage import join
from mr_canopy.storage.watch import Watch


@dataclass(frozen=True, kw_only=True)
class RowsResult(Result):
    points_folder: str | None  # the table or the records; None unless the points were assigned
    _index: Any = field(default=None, repr=False, compare=False)  # of a DataFrame that was given

    def __post_init__(self) -> None:
        vars(self)["_watch"] = Watch.of_parts(*self._folders())

    def _folders(self) -> list[str | None]:
        """Those that are read only when they are first needed."""
        return [self.points_folder]

    def _check_is_still_stored(self) -> None:
        if path := vars(self)["_watch"].changed():
            raise DataError(
                f"{path} has since been replaced or removed, so this result can no longer be read. "
                "Give each run a folder of its own, or none"
            )

    @cached_property
    def assignments(self) -> Any:
        """A pandas DataFrame with a row for each point. It has the index of one that was given."""
        if self.points_folder is None:
            raise UsageError("this result has no assignments; pass table='parquet' for them")
        try:
            import pandas
        except ModuleNotFoundError:
            raise UsageError("assignments need pandas: pip install pandas") from None
        self._check_is_still_stored()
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


def _record_rows(file: InputFile) -> Iterator[dict[str, Any]]:
    with open(file.path, "rb") as raw, decompressed(raw, file) as content:
        yield from record_rows(content)
