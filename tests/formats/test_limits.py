"""Huge, deep and long input is read or refused, in time and memory that follow its size."""

import gzip
import io
import struct
from pathlib import Path

import numpy as np
import pytest

from mr_canopy.core.points import from_rows
from mr_canopy.errors import DataError
from mr_canopy.formats.layout import MOST_RECORD_LINES
from mr_canopy.formats.lines import MAX_LINE_BYTES, LineReader
from mr_canopy.formats.results import spreadsheet
from mr_canopy.formats.splits import InputFile, Split
from mr_canopy.inputs.reading import Reader
from tests.formats.iris import npy, parquet, sequence_file
from tests.formats.reading import block_of, blocks_of, layout_of, read
from tests.helpers import clusters_in, with_peak_memory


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
    with pytest.raises(DataError, match="8,388,609 columns, and the limit is 8,388,608"):
        read(content.replace(b"(2, 2), }" + b" " * 6, b"(2, 8388609), }"))
    header = sequence_file(np.ones((0, 2)))
    for length, cause in ((200 << 20, "cut short"), ((256 << 20) + 1, "the limit is 256 MiB")):
        with pytest.raises(DataError, match=f"truncated or corrupt.*{cause}"):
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


def test_thousands_of_columns_of_text_are_read():
    """Searching the text once for each column would take a minute."""
    row = "1.5" + ",ab" * 10_000 + "\n"
    block = block_of(row * 40, header=False)
    assert (len(block), len(block.labels), block.labels["10001"]) == (40, 10_000, ["ab"] * 40)


@pytest.mark.parametrize("cell", ["2.5", "ab"])
def test_a_thousand_columns_need_memory_in_proportion(cell):
    content = ("1.5" + f",{cell}" * 999 + "\n") * 300
    rows, peak = with_peak_memory(lambda: len(block_of(content, header=False)))
    assert rows == 300 and peak < 40 * len(content)


def test_a_long_quoted_cell_in_the_first_rows_needs_memory_in_proportion():
    content = b'x,text\n1.5,"%b"\n2.5,b\n' % (b"a, " * 300_000)
    columns, peak = with_peak_memory(lambda: layout_of(content).columns)
    assert columns == ["x"] and peak < 20 * len(content)


def test_a_cell_of_line_breaks_is_guarded_and_read_back():
    """A pattern that looked ahead from each of them would take minutes."""
    text = "a" + "\n" * 300_000 + "b\n=1"
    assert spreadsheet.unguarded(spreadsheet.field(text)[1:-1]) == text


def test_long_texts_in_parquet_are_read_a_few_at_a_time():
    content = parquet({"x": [0.5] * 2000, "text": ["a" * 30_000] * 2000})
    sizes = list(map(len, blocks_of(layout_of(content), content)))
    assert sum(sizes) == 2000 and max(sizes) < 1200


def test_files_that_are_small_only_when_compressed_are_not_read_all_at_once(tmp_path):
    content = gzip.compress((b"1.5," + b"a" * 10_000 + b"\n") * 160)
    (path := tmp_path / "a.gz").write_bytes(content)
    splits = [Split(InputFile(str(path), len(content), "a.gz"), place=place) for place in "123"]
    sizes = list(map(len, Reader(layout_of(content, "a.gz"), splits).blocks()))
    assert sum(sizes) == 480 and max(sizes) < 160


@pytest.mark.parametrize("padding", [0, 2000], ids=["in one block", "over many blocks"])
def test_a_table_takes_only_so_many_fields_that_few_records_have(cli, padding):
    lines = (f'{{"vector":[1],"f{at}":"{"a" * padding}"}}\n' for at in range(1400))
    Path("input").write_text("".join(lines))
    refusal = cli("canopy -i input -o out -t1 2 -t2 1 --table csv", fails=True).err
    assert "over 1,000 different fields" in refusal


def rows_of_lines(count, lines, width):
    cell = "\n".join(["w" * width] * lines)
    return "x,text\n" + "".join(f'{row}.5,"{cell}"\n' for row in range(count))


@pytest.mark.parametrize(("lines", "width"), [(MOST_RECORD_LINES, 20), (3, 300_000)])
def test_a_row_of_many_lines_or_long_ones_is_read_wherever_a_block_ends(lines, width):
    found = read(rows_of_lines(6, lines, width))
    assert (found.points, found.faults) == ([[row + 0.5] for row in range(6)], [])


def test_a_row_of_too_many_lines_is_refused_by_the_limit():
    found = read(rows_of_lines(1, 2, 1) + f'1.5,"{"w" * 60}' + f"\n{'w' * 60}" * 20_000 + '"\n')
    assert "limit of 10,000 lines" in found.faults[0][1]


def test_a_header_below_too_many_titles_is_read_only_with_the_flag():
    table = "title\n" * 99 + "x,y,z\n" + "1.5,2,3\n" * 200
    assert read(table).faults == read("title\n" + table, header=True).faults == []
    assert "only the first 100 rows" in read("title\n" + table).faults[0][1]
