"""An array, a sparse matrix or a DataFrame as input. It becomes a file, for any runner."""

import os
from collections.abc import Collection
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import sparse

from mr_canopy.core.points import blocks_of, canonical
from mr_canopy.errors import DataError, UsageError
from mr_canopy.formats.block import Block
from mr_canopy.formats.results.records import vector_records
from mr_canopy.formats.splits import InputFile
from mr_canopy.formats.tables.columns import distinct_names


def paths_in(given: Any) -> list[str] | None:
    """The paths that were given, or None if the data itself was."""
    paths: Any = [given] if isinstance(given, str | os.PathLike) else given
    if not isinstance(paths, Collection) or hasattr(paths, "shape") or is_frame(paths):
        return None
    are_paths = all(isinstance(path, str | os.PathLike) for path in paths)
    return list(map(os.fspath, paths)) if are_paths else None


def is_frame(data: Any) -> bool:
    return (
        hasattr(data, "to_parquet")
        or hasattr(data, "to_frame")
        or hasattr(data, "__arrow_c_stream__")
    )


def index_of(data: Any) -> Any:
    """The index of a pandas DataFrame or Series, and None for anything else."""
    return data.index if hasattr(data, "reset_index") else None


def index_columns(data: Any) -> list[str]:
    """The levels of its index that have names of their own, which ride along as labels."""
    index = index_of(data)
    names = [] if index is None else index.names
    return [
        str(name) for name in names if name is not None and name not in getattr(data, "columns", ())
    ]


def saved(data: Any, folder: Path) -> InputFile:
    """Write the data to a file. That has no `name`, since it is no file that the user knows."""
    path = folder / "data"
    with path.open("wb") as file:
        if is_frame(data):
            label = "the DataFrame"
            _write_parquet(data, file)
        elif sparse.issparse(data):
            label = "the matrix"
            file.writelines(vector_records(Block(part)) for part in blocks_of(canonical(data)))
        else:
            label = "the array"
            # Given the file itself, numpy would not say why a write failed, as on a full disk.
            np.save(SimpleNamespace(write=file.write), as_array(data))
    return InputFile(str(path), path.stat().st_size, label)


def as_array(data: Any) -> np.ndarray:
    try:
        array = np.asarray(data)
        if array.dtype.kind == "c":
            raise TypeError("its numbers are complex")
        return array if array.dtype.kind in "biuf" else array.astype(float)
    except (ValueError, TypeError) as error:
        raise DataError(f"the input is neither paths nor a matrix of numbers: {error}") from None


def _write_parquet(frame: Any, file: Any) -> None:
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ModuleNotFoundError:
        raise UsageError("reading a DataFrame needs pyarrow: pip install pyarrow") from None

    def column(values: Any) -> Any:
        """Values that Parquet cannot hold, such as a mixture of types, become text."""
        is_sparse = hasattr(values.dtype, "fill_value")
        try:
            array = pa.array(np.asarray(values) if is_sparse else values, from_pandas=True)
            if values.dtype.kind == "O":  # Arrow has types that Parquet lacks, as for `pandas.cut`
                pq.write_table(pa.table({"": array[:1]}), pa.MockOutputStream())
        except UnicodeEncodeError as error:
            raise DataError(f"the column {values.name!r} is not valid text: {error}") from None
        except (pa.ArrowException, OverflowError):
            return pa.array(values.astype(object).map(str, na_action="ignore"), from_pandas=True)
        return array

    frame = frame.to_frame() if hasattr(frame, "to_frame") else frame
    if index_of(frame) is not None:
        levels, index = index_columns(frame), frame.index
        pairs = [
            (name, index.get_level_values(at))
            for at, name in enumerate(map(str, index.names))
            if name in levels
        ]
        pairs += [(str(name), values) for name, values in frame.items()]
        names = distinct_names([name for name, _ in pairs])
        frame = pa.table([column(values) for _, values in pairs], names=names)
    pq.write_table(pa.table(frame), file, compression="none", use_dictionary=False)
