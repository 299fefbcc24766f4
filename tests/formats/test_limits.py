"""Huge, deep and long input is read or refused, in time and memory that follow its size."""

import io
import struct
from pathlib import Path

import numpy as np
import pytest

from mr_canopy.core.points import from_rows
from mr_canopy.errors import DataError
from mr_canopy.formats.lines import MAX_LINE_BYTES, LineReader
from tests.formats.iris import npy, sequence_file
from tests.formats.reading import block_of, read
from tests.helpers import clusters_in


def sparse_line(size):
    return f'{{"size":{size},"indices":[{size - 1}],"values":[1.5]}}\n'


@pytest.mark.parametrize("ending", [b"", b"\n1\n", b"\r\n"])
def test_a_line_may_have_64_mib_and_no_more(ending):
    def first_lines(size):
        return LineReader(io.BytesIO(bytes(size) + ending).read, "input").read(3_000_000)

    assert first_lines(MAX_LINE_BYTES).index(b"\n") == MAX_LINE_BYTES
    with pytest.raises(DataError, match="input: a line is longer than 64 MiB"):
        first_lines(MAX_LINE_BYTES + 1)


@pytest.mark.parametrize("depth", [300, 100_000])
@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}")])
def test_deep_nesting_is_a_bad_record(opening, closing, depth):
    found = read(f"[1]\n{opening * depth}1{closing * depth}\n[2]\n")
    assert (found.points, found.faults[0][0]) == ([[1], [2]], 2)


def test_two_billion_sparse_dimensions_are_read():
    size = 2_000_000_000
    point = from_rows([1.5], [size - 1], [0, 1], size)
    for content in (sparse_line(size), f"1 {size}:1.5\n", sequence_file(point)):
        points = block_of(content, dimensions=size).points
        assert (points.shape, points.indices.tolist()) == ((1, size), [size - 1])


def test_two_billion_sparse_dimensions_are_clustered(cli):
    Path("input").write_text(sparse_line(2_000_000_000) * 2)
    cli("canopy -i input -o out -t1 2 -t2 1 -cl")
    [canopy] = clusters_in("out")
    assert canopy["center"] == {"size": 2_000_000_000, "indices": [1_999_999_999], "values": [1.5]}


@pytest.mark.parametrize("size", [2**31 - 1, 2**31, 2**63, 10**30])
def test_more_dimensions_are_refused(size):
    with pytest.raises(DataError, match=r"line 1: .* the limit is 2,147,483,646"):
        read(sparse_line(size))


def test_sizes_in_binary_headers_are_not_trusted():
    content = npy(np.ones((2, 2)))
    with pytest.raises(DataError, match="truncated"):
        read(content.replace(b"(2, 2), }" + b" " * 9, b"(2000000000, 2), }"))
    header = sequence_file(np.ones((0, 2)))
    for length in (200 << 20, 2**31 - 1):
        with pytest.raises(DataError, match="truncated or corrupt"):
            read(header + struct.pack(">ii", length, 0) + bytes(100))


@pytest.mark.parametrize("filler", ["1", " ", '"', "'", "\\", "1:", ' "', "\t", "} "])
@pytest.mark.parametrize(
    "start",
    ["x,y\n1,2\n", 'x y\n"1" 2\n', "[1]\n", "1 1:1\n", "@attribute x real\n@data\n1\n"],
)
def test_a_long_odd_line_is_one_bad_record(start, filler):
    """A pattern that backtracks would take minutes over each of these."""
    good = start.splitlines(keepends=True)[-1]
    content = f'{start}{good * 3}{filler * 50_000}x"\n{good}'
    found = block_of(content, dimensions=1)
    assert (len(found), len(found.faults)) == (5, 1)
