"""The weights or matrix of a measure: rows of numbers, as text, JSON or .npy."""

import io
import re

import numpy as np

from mr_canopy.core.points import Floats, to_dense
from mr_canopy.errors import DataError
from mr_canopy.formats import npy
from mr_canopy.formats.json_values import checked_vector, parsed_record, size_of
from mr_canopy.formats.layout import Row, points_of
from mr_canopy.formats.tables.cells import is_number

_KEY = re.compile(r'^"[^"]*"\t', re.M)


def read_numbers(content: bytes) -> Floats:
    try:
        if content.startswith(npy.MAGIC):
            return np.load(io.BytesIO(content), allow_pickle=False).astype(float)
        text = content.decode("utf-8-sig").strip()
        return _sparse_vector(text) if text.endswith("}") else _rows(_KEY.sub("", text))
    except (ValueError, EOFError) as error:
        raise DataError(f"expected rows of numbers, all of one length ({error!s:.80})") from None


def _sparse_vector(text: str) -> Floats:
    _, vector = parsed_record(text.encode())
    row = Row(*checked_vector(vector, size_of(vector)))
    return to_dense(points_of([row], size_of(vector), sparse=False))


def _rows(text: str) -> Floats:
    """Between semicolons, a comma is a decimal mark. A first row of words is a header."""
    text = text.replace(",", ".") if ";" in text else text
    rows = [re.findall(r'[^\s\[,;"]+', line) for line in re.split(r"[\r\n\]]", text)]
    rows = list(filter(None, rows))
    has_header = bool(rows) and not any(map(is_number, rows[0]))
    return np.array([list(map(float, row)) for row in rows[has_header:]])
