"""The same points give the same result, however they are written and wherever they are cut."""

import bz2
import gzip
import io
import random
import re
from pathlib import Path

import numpy as np
import pytest

import mr_canopy
from mr_canopy.errors import DataError
from mr_canopy.formats.lines import LineReader, lines_before
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.splits import InputFile, cut
from tests.formats.iris import CSV, HEADER, POINTS, ROWS, SPELLINGS, in_members, table
from tests.formats.reading import as_bytes, read
from tests.helpers import SAMPLES, clusters_in, dense

T1, T2 = 2.05, 1.25  # no Manhattan distance between irises lies on either
COMPRESSORS = [("in.gz", gzip.compress), ("in.bz2", bz2.compress)]


def canopies(result, scale=1):
    return np.array(
        [[found["n"], *dense(found["center"]) / scale] for found in clusters_in(result)]
    )


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    out = tmp_path_factory.mktemp("iris") / "out"
    iris = SAMPLES / "iris.csv"
    mr_canopy.canopy(iris, out, t1=T1, t2=T2, measure="manhattan", method="sequential")
    assert len(clusters_in(out)) > 3
    return canopies(out)


def run_canopy(cli, path, *flags, scale=1):
    thresholds = f"-t1 {T1 * scale} -t2 {T2 * scale}"
    cli("canopy -o out -dm manhattan -xm sequential -i", path, thresholds, *flags)
    return canopies("out", scale)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_iris_gives_the_same_canopies(cli, expected, spelling):
    content, options, name, scale = SPELLINGS[spelling]
    Path(name).write_bytes(as_bytes(content))
    flags = [f"--{option.replace('_', '-')} {value}" for option, value in options.items()]
    assert run_canopy(cli, name, *flags, scale=scale) == pytest.approx(expected)


def test_exported_iris_gives_the_same_canopies(cli, expected):
    cli("export -o vectors -i", SAMPLES / "iris.csv")
    assert run_canopy(cli, "vectors") == pytest.approx(expected)


def test_each_of_many_files_may_have_a_title_and_a_header(cli, expected):
    Path("parts").mkdir()
    for start in range(0, 150, 30):
        rows = [[f"From row {start}"], HEADER, *ROWS[start : start + 30]]
        Path(f"parts/{start:03}.csv").write_text(table(rows))
    assert run_canopy(cli, "parts", "--split-size 300") == pytest.approx(expected)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_splits_of_any_size_hold_the_same_points(spelling):
    content, options, name, scale = SPELLINGS[spelling]
    if "libsvm" in spelling:
        options = {"dimensions": 4, "zero_based": spelling.endswith("0")}
    whole = read(content, name=name, **options)
    assert (np.array(whole.points) / scale).tolist() == POINTS
    assert not whole.faults
    for size in (23, 64, 257, 1000, 2048):
        assert read(content, name=name, split_size=size, **options) == whole


def lines_by_hadoops_rule(content, split):
    """A line belongs to the split that holds the byte before it."""
    stop = len(content) if split.stop is None else split.stop
    return [
        line[0].rstrip(b"\r\n") + b"\n"
        for line in re.finditer(rb"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", content)
        if split.start < line.start() <= stop or line.start() == split.start == 0
    ]


def test_splits_follow_hadoops_line_rule():
    rng = random.Random(0)
    for _ in range(500):
        content = bytes(rng.choices(b"ab\r\n", k=rng.randrange(1, 40)))
        before = 0
        for split in cut(InputFile("input", len(content), "input"), rng.randrange(1, 12)):
            reader, found = LineReader.of_split(io.BytesIO(content), split, ReadOptions()), b""
            while text := reader.read(rng.randrange(1, 9)):
                found += text
            assert found == b"".join(lines_by_hadoops_rule(content, split))
            assert not split.start or lines_before(io.BytesIO(content), split) == before
            before += found.count(b"\n")


def test_the_last_split_may_be_a_tenth_larger():
    sizes = [[split.size for split in cut(InputFile("f", size, "f"), 100)] for size in (210, 211)]
    assert sizes == [[100, 110], [100, 100, 11]]


@pytest.mark.parametrize(("name", "compress"), COMPRESSORS)
def test_a_truncated_compressed_file_is_an_error(name, compress):
    first, second = in_members(compress, CSV.encode(), 2)
    for kept in range(1, len(second), 7):
        with pytest.raises(DataError, match=r"truncated|corrupt"):
            read(first + second[:kept], name=name)


@pytest.mark.parametrize(("name", "compress"), COMPRESSORS)
def test_damage_to_a_later_member_is_an_error(name, compress):
    first, second = in_members(compress, CSV.encode(), 2)
    with pytest.raises(DataError, match=r"truncated|corrupt"):
        read(first + second[:40] + bytes(8) + second[48:], name=name)


@pytest.mark.parametrize(
    ("content", "cure"),
    [
        (gzip.compress(b"1,2\n"), "must end in .gz"),
        (CSV.encode("utf-16"), "--encoding utf-16"),
        (b"PK\x03\x04", "save the sheet as CSV"),
        ('[\n  {"id": 1, "vector": [1, 2]}\n]\n', "one JSON array"),
        ('{"id": 1, "text": "a cat"}\n', "vectorize"),
        ('{"a": [1], "b": [2]}\n', "--vector-field"),
        ("a\tb\n1,234\t5\n", "--decimal"),
        ("country,2020,2021\nPeru,1.5,2\nChad,3,4\n", "--header or --no-header"),
    ],
    ids=lambda value: value if len(value) < 25 and isinstance(value, str) else "file",
)
def test_a_file_that_cannot_be_read_as_it_is_names_the_cure(content, cure):
    with pytest.raises(DataError, match=cure):
        read(content)
