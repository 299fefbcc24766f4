"""Whole columns out of regular delimited text, with no loop over its rows."""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from mr_canopy.core.points import Floats, Ints
from mr_canopy.formats import numbers
from mr_canopy.formats.block import all_usable
from mr_canopy.formats.tables.cells import NumberStyle
from mr_canopy.formats.tables.quotes import HIVE, SPACES

_QUOTE, _NEWLINE, _SPACE = b'"\n '
_USUAL_MISSING = dict.fromkeys((b"", b"?", b"NA", b"NaN", b"\\N", b"null"), b"nan")
_CELL_END = 0x1F  # the unit separator, which text does not hold


class Grid:
    """Text in which every row has the same number of cells."""

    def __init__(
        self, raw: NDArray[np.uint8], ends: Ints, width: int, lines: int, quoted: bool
    ) -> None:
        self._raw = raw.copy()
        self._raw[ends] = _CELL_END
        self._ends = ends.reshape(-1, width)
        self._quoted = quoted
        self.lines = lines

    @classmethod
    def of(cls, text: bytes, delimiter: str, width: int) -> "Grid | None":
        if _CELL_END in text:
            return None
        raw, quoted = np.frombuffer(text, dtype=np.uint8), _QUOTE in text and delimiter != HIVE
        is_newline = raw == _NEWLINE
        lines = int(np.count_nonzero(is_newline))
        if not quoted:
            raw = _squeezed(raw) if delimiter == SPACES else raw
            raw, is_newline = _without_empty_rows(raw)
        elif delimiter == SPACES and not np.array_equal(raw, _squeezed(raw)):
            return None  # squeezing would reach inside the quotes
        ends = np.flatnonzero(is_newline | (raw == ord(delimiter)))
        if quoted:
            quotes = np.flatnonzero(raw == _QUOTE)
            if not _quotes_enclose_cells(raw, quotes, ord(delimiter)):
                return None
            ends = ends[~np.logical_xor.accumulate(raw == _QUOTE)[ends]]
        row_ends = is_newline[ends]
        rows = np.count_nonzero(row_ends)
        if not rows or len(ends) != rows * width or not row_ends[width - 1 :: width].all():
            return None
        return cls(raw, ends, width, lines, quoted)

    def numbers(
        self, columns: Sequence[int], style: NumberStyle, allow_missing: bool
    ) -> Floats | None:
        rows, ordered = len(self._ends), sorted(columns)
        if not columns:
            return np.empty((rows, 0))
        text = self._bytes_of(ordered)
        if b"," in text and style.decimal == ".":
            return None
        if b"." in text and style.decimal == "," and style.certain:
            return None
        if self._quoted:
            if b'""' in text:
                return None
            text = text.replace(b'"', b"")
        text = text.replace(b",", b".").replace(bytes([_CELL_END]), b",")
        values = numbers.flat(b"".join([b"[", memoryview(text)[:-1], b"]"]))
        if values is None:
            values = _leniently(text, allow_missing)
        if values is None or len(values) != rows * len(columns):
            return None
        if not all_usable(np.nan_to_num(values) if allow_missing else values):
            return None
        points = values.reshape(rows, len(columns))
        return points if ordered == columns else points[:, np.searchsorted(ordered, columns)].copy()

    def vectors(self, column: int, dimensions: int) -> Floats | None:
        """The points in a column of JSON arrays."""
        cut = numbers.cut_arrays(self._bytes_of([column]))
        if cut is None or len(cut.arrays) != len(self._ends):
            return None
        around, end = b"[".join(cut.shells), bytes([_CELL_END])
        is_plain = around in ((cell + end) * len(cut.arrays) for cell in (b'"["', b"["))
        return numbers.matrix(cut.arrays, dimensions) if is_plain else None

    def texts(self, columns: Collection[int]) -> dict[int, list[str]]:
        """The cells of each of these columns, all found in one pass over the text."""
        ordered = sorted(set(columns))
        joined = self._bytes_of(ordered).decode() if ordered else ""
        cells = joined.split(chr(_CELL_END))[:-1]
        if self._quoted and '"' in joined:
            cells = [cell[1:-1].replace('""', '"') if cell[:1] == '"' else cell for cell in cells]
        if " " in joined:
            cells = [cell.strip(" ") for cell in cells]
        return {column: cells[at :: len(ordered)] for at, column in enumerate(ordered)}

    def _bytes_of(self, columns: Sequence[int]) -> bytes:
        """The cells of these columns, which must ascend, each followed by its end mark."""
        rows, width = self._ends.shape
        if len(columns) == width:
            return self._raw.tobytes()
        wanted = np.isin(np.arange(width), columns)
        run_ends = np.flatnonzero(np.append(wanted[1:] != wanted[:-1], True))
        lengths = np.diff(self._ends[:, run_ends].ravel(), prepend=-1)
        return self._raw[np.repeat(np.tile(wanted[run_ends], rows), lengths)].tobytes()


def _leniently(text: bytes, allow_missing: bool) -> Floats | None:
    """Spellings that JSON lacks, such as `.5`, `+1` and `007`."""
    cells = text[:-1].split(b",")
    if allow_missing:
        cells = list(map(_USUAL_MISSING.get, cells, cells))
        text = b"".join(cell for cell in cells if cell != b"nan")
    if text.translate(None, b"0123456789+-.eE, "):
        return None
    try:
        return np.array(cells, dtype=float)
    except ValueError:
        return None


def _squeezed(raw: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """One space between cells, and none at the ends of lines."""
    raw = np.where(raw == ord("\t"), np.uint8(_SPACE), raw)
    is_gap = raw == _SPACE
    raw = raw[~(is_gap & np.insert(is_gap | (raw == _NEWLINE), 0, True)[:-1])]
    return raw[~((raw == _SPACE) & np.append(raw[1:] == _NEWLINE, True))]


def _without_empty_rows(raw: NDArray[np.uint8]) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    is_newline = raw == _NEWLINE
    is_empty = is_newline & np.insert(is_newline, 0, True)[:-1]
    return (raw[~is_empty], is_newline[~is_empty]) if is_empty.any() else (raw, is_newline)


def _quotes_enclose_cells(raw: NDArray[np.uint8], quotes: Ints, delimiter: int) -> bool:
    """False for a quote in the middle of a cell, such as an inch mark."""
    if len(quotes) % 2:
        return False
    neighbours = np.concatenate([raw[quotes[0::2] - 1], raw[quotes[1::2] + 1]])
    return bool(np.isin(neighbours, (delimiter, _NEWLINE, _QUOTE)).all())
