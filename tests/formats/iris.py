"""Iris in every format and spelling."""

import bz2
import gzip
import io
import json
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mr_canopy.formats.mahout import seqfile, writables
from tests.helpers import SAMPLES

CSV = (SAMPLES / "iris.csv").read_text()
HEADER, *ROWS = (line.split(",") for line in CSV.splitlines())
# In tenths the values are whole, so that float32 and integers can hold them too.
TENTHS = (np.array([row[:4] for row in ROWS], dtype=float) * 10).round()
POINTS = (TENTHS / 10).tolist()
NUMBERS = [row[:4] for row in ROWS]
ARFF_HEADER = (
    "% Fisher's irises\n@RELATION iris\n\n"
    + "".join(f"@ATTRIBUTE '{name} (cm)' REAL\n" for name in HEADER[:4])
    + "@attribute class {Iris-setosa, Iris-versicolor, 'Iris-virginica'}\n@DATA\n"
)


class Spelling(NamedTuple):
    content: str | bytes
    options: Mapping = MappingProxyType({})
    name: str = "input"
    scale: int = 1


def table(rows, delimiter=",", end="\n"):
    return "".join(delimiter.join(row) + end for row in rows)


def lines(spell):
    return "".join(spell(at, point) + "\n" for at, point in enumerate(POINTS))


def sparse(point):
    return {"size": 4, "indices": [0, 1, 2, 3], "values": point}


def pairs(point, template, first=0):
    return [template.format(index, value) for index, value in enumerate(point, first)]


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def parquet(columns, **options):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, **options)
    return file.getvalue()


def sequence_file(points, names=None):
    file = io.BytesIO()
    keys = (seqfile.text_bytes(name) for name in names or [""] * points.shape[0])
    records = zip(keys, writables.vector_bytes(points, names), strict=True)
    seqfile.Writer(file, seqfile.TEXT, writables.VECTOR).write(records)
    return file.getvalue()


def in_members(compress, content, count=3):
    step = len(content) // count + 1
    return [compress(content[at : at + step]) for at in range(0, len(content), step)]


def with_notes(note):
    return table([[*HEADER, "note"], *([*row, note] for row in ROWS)])


_COLUMNS = dict(zip(HEADER[:4], np.array(POINTS).T, strict=True))
_INDEXED = [[str(at), *row] for at, row in enumerate(ROWS)]
_R_ROWS = [[f'"{at + 1}"', *row[:4], f'"{row[4]}"'] for at, row in enumerate(ROWS)]
_R_HEADER = [f'"{name}"' for name in HEADER]

SPELLINGS = {
    "json keyed": Spelling(lines(lambda at, point: f'"p{at}"\t{point}')),
    "json unkeyed": Spelling(lines(lambda _, point: str(point))),
    "json sparse": Spelling(lines(lambda at, point: f"{at}\t{json.dumps(sparse(point))}")),
    "json objects": Spelling(lines(lambda at, point: json.dumps({"id": at, "vector": point}))),
    "json chosen field": Spelling(
        lines(lambda _, point: json.dumps({"vector": [0], "cm": point})), {"vector_field": "cm"}
    ),
    "commas": Spelling(CSV),
    "no header": Spelling(table(ROWS)),
    "no last line end": Spelling(CSV.rstrip()),
    "tabs": Spelling(table([HEADER, *ROWS], "\t")),
    "runs of spaces": Spelling(table((["", *row] for row in NUMBERS), "   ", " \n")),
    "spaces and a header": Spelling(table([HEADER, *ROWS], " ")),
    "bom": Spelling("\ufeff" + table(NUMBERS)),
    "crlf": Spelling(table([HEADER, *ROWS], end="\r\n")),
    "lone cr": Spelling(table([HEADER, *ROWS], end="\r")),
    "decimal commas": Spelling(table([HEADER, *ROWS], ";").replace(".", ",")),
    "all quoted": Spelling(table([f'"{cell}"' for cell in row] for row in [HEADER, *ROWS])),
    "quoted delimiters": Spelling(with_notes('"wet, ""very""; 2,5"')),
    "quoted line breaks": Spelling(with_notes('"seen\n1,2,3,4,5,6\ntwice"')),
    "inch marks": Spelling(with_notes('3" pot')),
    "empty rows": Spelling(table([[], HEADER, [""] * 5, *ROWS[:70], [], [""] * 5, *ROWS[70:], []])),
    "title": Spelling("Irises of the Gaspé, 1935\n\n" + CSV),
    "padded title": Spelling("Irises,,,,\nYear,1935,,,\n,,,,\n" + CSV),
    "title and no header": Spelling("Irises\n" + table(NUMBERS)),
    "joined files": Spelling(
        "".join("\ufeff" + table([HEADER, *ROWS[at : at + 50]]) for at in (0, 50, 100))
    ),
    "pandas index": Spelling(table([["", *HEADER], *_INDEXED])),
    "pandas index saved twice": Spelling(table([["Unnamed: 0", *HEADER], *_INDEXED])),
    "pandas numbered columns": Spelling(table([["", *"0123"], *(row[:5] for row in _INDEXED)])),
    "r write.csv": Spelling(table([['""', *_R_HEADER], *_R_ROWS])),
    "r write.table": Spelling(table([_R_HEADER, *_R_ROWS], " ")),
    "utf-16": Spelling(with_notes("鸢尾").encode("utf-16"), {"encoding": "utf-16"}),
    "cp1252": Spelling(with_notes("Gaspé").encode("cp1252"), {"encoding": "cp1252"}),
    "arff": Spelling(ARFF_HEADER + table(ROWS)),
    "arff quoted": Spelling(ARFF_HEADER + table(([*row[:4], f"'{row[4]}'"] for row in ROWS), ", ")),
    "arff weights": Spelling(ARFF_HEADER + table([*row, "{2}"] for row in ROWS)),
    "arff sparse": Spelling(
        ARFF_HEADER + "".join("{" + ", ".join(pairs(row, "{} {}")) + "}\n" for row in ROWS)
    ),
    "libsvm from 1": Spelling(table((["+1", *pairs(row, "{}:{}", 1)] for row in NUMBERS), " ")),
    "libsvm from 0": Spelling(table((["-1", *pairs(row, "{}:{}")] for row in NUMBERS), " ")),
    "npy": Spelling(npy(np.array(POINTS))),
    "npy fortran": Spelling(npy(np.asfortranarray(POINTS))),
    "npy float32": Spelling(npy(TENTHS.astype(np.float32)), scale=10),
    "npy int": Spelling(npy(TENTHS.astype(">i2")), scale=10),
    "parquet columns": Spelling(parquet({**_COLUMNS, "class": [row[4] for row in ROWS]})),
    "parquet list": Spelling(parquet({"id": range(150), "embedding": POINTS})),
    "parquet row groups": Spelling(parquet(_COLUMNS, row_group_size=17)),
    "seqfile": Spelling(sequence_file(np.array(POINTS))),
    "gzip members": Spelling(b"".join(in_members(gzip.compress, CSV.encode())), name="in.gz"),
    "bzip2 streams": Spelling(b"".join(in_members(bz2.compress, CSV.encode())), name="in.bz2"),
    "npy in gzip": Spelling(gzip.compress(npy(np.array(POINTS))), name="in.gz"),
    "npy in bzip2": Spelling(bz2.compress(npy(np.asfortranarray(POINTS))), name="in.bz2"),
    "parquet in bzip2": Spelling(bz2.compress(parquet(_COLUMNS)), name="in.bz2"),
}
