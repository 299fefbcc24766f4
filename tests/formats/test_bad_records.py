"""A damaged record is named, and never changes how the others are read."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest

from mr_canopy.errors import DataError
from tests.formats.iris import HEADER, ROWS, npy, parquet, sequence_file, table
from tests.formats.reading import read
from tests.helpers import points_in

CANOPY = "canopy -o out -t1 3 -t2 2 -i"
ARFF = "@relation r\n@attribute x real\n@attribute y real\n@attribute k {a,b}\n@data\n"


def cell(column, row):
    return {"n": f"p{row}", "k": "ab"[row % 2] * 3}.get(column, f"{row + 3}.5")


# x, y and z hold numbers, n names, and k classes.
@pytest.mark.parametrize("columns", ["x", "xy", "xyz", "nx", "xk", "nxk", "nkx", "nxy", "nkxy"])
@pytest.mark.parametrize("has_header", [True, False])
def test_one_stray_cell_is_one_bad_record(columns, has_header):
    numeric = [at for at, column in enumerate(columns) if column in "xyz"]
    for stray, row, at, mark in product(["oops", "5.1x", "NA", ""], (0, 1, 5), numeric, ",;\t"):
        if columns == "x" and (stray, row, has_header) == ("oops", 0, False):
            continue  # this is what a header looks like
        rows = [[cell(column, number) for column in columns] for number in range(6)]
        rows[row][at] = stray or '""' * (columns == "x")
        text = table([list(columns)] * has_header + rows, mark)
        found = read(text)
        assert len(found.faults) == 1, text
        [(line, cause)] = found.faults
        assert line == row + 1 + has_header, text
        assert repr(columns[at] if has_header else str(at + 1)) in cause, text
        assert (stray or "empty") in cause, text
        assert np.shape(found.points) == (5, len(numeric)), text


def test_no_header_makes_a_first_word_a_bad_record():
    assert read("oops\n1\n2\n", header=False).faults[0][0] == 1


@pytest.mark.parametrize("first", ["p0,,,", "p0,,,3", "p0,1", "1,2", "p0,oops,,"])
def test_a_damaged_first_row_is_not_a_title(first):
    rest = "p1,1,2,3\np2,4,5,6\np3,7,8,9\n"
    assert [line for line, _ in read(f"{first}\n{rest}").faults] == [1]
    assert [line for line, _ in read(rest, f"{first}\n{rest}").faults] == [4]


def test_a_later_file_has_no_title_unless_the_first_has():
    assert len(read("1,2\n3,4\n", "oops\n5,6\n").faults) == 1
    assert not read("May\n1,2\n3,4\n", "June\n5,6\n").faults


def test_a_line_break_far_down_in_a_quoted_field_needs_multiline_only_if_a_split_cuts_it():
    start = "x,note\n" + "1,a\n" * 1500 + '2,"b'
    content = start + "\nc\n" + "d" * 2000 + '"\n3,e\n'
    assert not read(content).faults
    assert "--multiline" in read(content, split_size=len(start)).faults[0][1]
    assert read(content, split_size=len(start), multiline=True) == read(content)


def test_a_row_of_units_does_not_replace_the_header():
    found = read("height,weight\nm,kg\n1.5,60\n1.7,70\n1.8,80\n")
    assert found.faults == [(2, "'m' in the column 'height' is not a number")]


def test_a_row_of_totals_is_not_a_point():
    assert read("id,x\na,1\nb,2\nTotal,3\n").faults == [
        (4, "this row is the total of the others, not a point")
    ]
    assert read("id,x\nShell,1\nBP,2\nTotal,7\n").names == ["Shell", "BP", "Total"]


def test_a_stray_quote_does_not_swallow_rows():
    found = read('x,k\n1,a\n2,"b\n3,c\n4,d\n', delimiter=",")
    assert found.points == [[1], [3], [4]]
    assert "a quote never closes" in found.faults[0][1]


def test_files_with_other_columns_are_refused():
    with pytest.raises(DataError, match="differs from the first file's"):
        read("x,y\n1,2\n", "y,x\n1,2\n")
    with pytest.raises(DataError, match="differ from the first file's"):
        read(ARFF + "1,2,a\n", ARFF.replace("x", "z") + "1,2,a\n")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("row", [0, 77, 149])
def test_the_run_names_file_line_column_and_cause_in_any_split(cli, row, end):
    rows = [list(cells) for cells in ROWS]
    rows[row][1] = "wide"
    Path("iris.csv").write_bytes(table([["Irises"], [], HEADER, *rows], end=end).encode())
    error = cli(CANOPY, "iris.csv --split-size 1000 -r inline", fails=True).err
    assert f"iris.csv, line {row + 4}: 'wide' in the column 'sepalwidth' is not a number" in error


def test_skipped_records_are_counted(cli):
    Path("in.csv").write_text("x,y\n1,2\n3,\n5,6\nNaN,1\n7,8,9\n1,1\n")
    outcome = cli(CANOPY, "in.csv -cl --skip-bad-records")
    assert [point["vector"] for _, point in points_in("out")] == [[1, 2], [5, 6], [1, 1]]
    said = (outcome.out + outcome.err).lower().splitlines()
    assert any("skipped" in line and " 3 " in f"{line} " for line in said)


def sparse(indices, values="[1,2]", size=2):
    return f'{{"size":{size},"indices":{indices},"values":{values}}}'


BAD_LINES = {
    ("", "[1,2]"): {
        "[NaN,2]": "NaN",
        "[1,-Infinity]": "Infinity",
        "[1,1e101]": "beyond the limit",
        "[1,2,3]": "3 dimensions, the others 2",
        "[[1],[2]]": "nested",
        '[1,"2"]': "not a number",
        "[1,true]": "not a number",
        "[1,null]": "null",
        "[1,2]0": "not valid JSON",
        "[1,2": "not valid JSON",
    },
    ("", '{"id":1,"vector":[1,2]}'): {
        '{"id":2}': "no field 'vector'",
        '{"id":2,"vector":["n/a",2]}': "not a number",
        '{"id":2,"vector":-0.125,"other":[1,2]}': "expected a vector",
    },
    ("", sparse([0, 1])): {
        sparse([0, 2]): "outside",
        sparse([-1, 1]): "outside",
        sparse([1, 1]): "repeated",
        sparse([0, 1.0]): "whole number",
        sparse([0]): "1 indices but 2 values",
        sparse([0, 1], size=2**31): "limit",
    },
    ("x,y\n", "1,2"): {
        "1,inf": "beyond the limit",
        "1,nan": "missing",
        "1,2,3": "3 cells, not 2",
        '1,"2""3"': "not a number",
    },
    (ARFF, "1,2,a"): {
        "1,?,a": "column 'y'",
        "1,,a": "column 'y' is missing",
        "1,2,c": "not a declared value",
        "1,2,a,{-1}": "weight",
        "@1,2,a": "not a number",
    },
    (ARFF, "{0 1,2 b}"): {"{3 1}": "outside", "{0 1,0 2}": "repeated", "{0:1}": "sparse row"},
    ("", "1 1:5 2:6"): {
        "1 1:5 1:6": "repeated",
        "1 1.0:5": "not an index",
        "1 1:nan": "finite number",
        "oops": "not a label",
    },
}


@pytest.mark.parametrize(
    ("head", "good", "bad", "cause"),
    [(*start, *case) for start, cases in BAD_LINES.items() for case in cases.items()],
)
def test_a_bad_line_is_named_and_the_others_are_read(head, good, bad, cause):
    for position in (0, 2):
        lines = [good] * 3
        lines.insert(position, bad)
        found = read(head + "\n".join(lines), dimensions=2)
        [(line, said)] = found.faults
        assert line == head.count("\n") + position + 1
        assert cause in said
        assert found.points == read(head + good, dimensions=2).points * 3


@pytest.mark.parametrize("value", [np.nan, np.inf, -1e101])
@pytest.mark.parametrize("write", [npy, sequence_file, lambda rows: parquet({"v": list(rows)})])
def test_an_unusable_value_in_a_binary_file_is_a_bad_record(write, value):
    found = read(write(np.array([[1, 2], [3, value], [5, 6]])))
    assert found.points == [[1, 2], [5, 6]]
    assert [record for record, _ in found.faults] == [2]


def test_a_parquet_list_of_another_length_is_a_bad_record():
    found = read(parquet({"vector": [None, [], [1], [1, 2], [3, 4]]}))
    assert found.points == [[1, 2], [3, 4]]
    assert [row for row, _ in found.faults] == [1, 2, 3]


def test_text_in_another_encoding_is_a_bad_record():
    [(line, cause)] = read("x,city\n1,Oslo\n2,Zürich\n".encode("cp1252")).faults
    assert line == 3
    assert "--encoding" in cause


def test_a_damaged_first_line_does_not_turn_json_documents_into_one_text():
    found = read('{"id":1,"te\n{"id":2,"text":"a"}\n{"id":3,"text":"b"}\n', documents=True)
    assert (found.names, found.faults[0][0]) == (["2", "3"], 1)
    with pytest.raises(DataError, match="one JSON array"):
        read('[\n{"id":2,"text":"a"}\n]\n', documents=True)
