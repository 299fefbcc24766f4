"""Choosing features, and keeping names and labels intact."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mr_canopy
from mr_canopy.errors import DataError, UsageError
from tests.formats.iris import parquet, sequence_file
from tests.formats.reading import layout_of, read
from tests.helpers import points_in

CANOPY = "canopy -o out -t1 3 -t2 2 -cl -i input"
TEXTS = ["a\ttab", "two\nlines", 'a "quote"', "it's, [1,2]", "鸢尾花 🌸", "back\\slash", "null"]
COLUMNS = {"id": ["p", "q"], "x": [1, 4], "y": [2, 5], "z": [3, 6]}
FILES = {
    "table": b"id,x,y,z\np,1,2,3\nq,4,5,6\n",
    "arff": b"@relation r\n@attribute id string\n@attribute x real\n@attribute y real\n"
    b"@attribute z real\n@data\np,1,2,3\nq,4,5,6\n",
    "parquet": parquet(COLUMNS),
}


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize(
    ("flags", "name", "vector", "labels"),
    [
        ("", "p", [1, 2, 3], None),
        ("--columns z,X", "p", [3, 1], {"y": "2"}),
        ("--columns 2-3", "p", [1, 2], {"z": "3"}),
        ("--ignore-columns y", "p", [1, 3], {"y": "2"}),
        ("--id-column x", "1", [2, 3], {"id": "p"}),
    ],
)
def test_flags_choose_the_columns(cli, kind, flags, name, vector, labels):
    Path("input").write_bytes(FILES[kind])
    cli(CANOPY, flags)
    _, point = points_in("out")[0]
    assert (point["name"], point["vector"], point.get("labels")) == (name, vector, labels)


@pytest.mark.parametrize(
    ("keys", "measurements"),
    [
        (["geonameid", "userid", "CUSTID", "mediaid", "videoid"], ["humid", "liquid", "paid"]),
        (["policyno", "AccountNumber", "rowkey", "linenum"], ["number_of_calls", "platinum"]),
    ],
)
def test_whole_numbers_that_all_differ_are_keys_if_their_name_ends_like_one(keys, measurements):
    names = [*keys, *measurements]
    rows = [[str(7 * at * at)] * len(names) for at in range(20)]
    layout = layout_of("".join(",".join(row) + "\n" for row in [names, *rows]).encode())
    assert layout.columns == measurements


def test_columns_that_are_left_out_are_grouped_by_the_reason():
    names = ["id", "x", *(f"t{at}" for at in range(20))]
    [notice] = layout_of(f"{','.join(names)}\np,1.5{',a' * 20}\n".encode(), header=True).notices
    assert (
        "id (it names the points); t0, t1, t2, t3, t4, t5, t6, t7 and 12 more (not numbers)"
        in notice
    )


def test_a_wrong_choice_of_columns_is_refused():
    with pytest.raises(DataError, match="no column 'w'; the columns are id, x, y, z"):
        read(FILES["table"], columns=["w"])
    with pytest.raises(DataError, match="'id' holds text"):
        read(FILES["table"], columns=["id"])
    with pytest.raises(DataError, match="no columns"):
        read("[1,2]\n", columns=["1"])


def test_flags_override_what_is_recognised():
    assert read("1,2\n3,4\n", header=True).points == [[3, 4]]
    assert read("1,2\n3,4\n", delimiter=";", decimal=",").points == [[1.2], [3.4]]
    assert read("1:2\n3:4\n", format="table", delimiter=":").points == [[1, 2], [3, 4]]
    assert read("a\tb\n1,234\t5\n", decimal=".").points == [[1234, 5]]
    with pytest.raises(UsageError, match="--delimiter"):
        read("1,2\n", delimiter='"')


def test_a_repeated_header_of_years_is_no_point():
    assert read("id,2020,2021\na,1,2\nid,2020,2021\nb,3,4\n").names == ["a", "b"]


def test_a_first_file_with_only_a_header_does_not_decide_the_kinds_of_column(cli):
    Path("input").mkdir()
    Path("input/part-0").write_text("x,kind\n")
    Path("input/part-1").write_text("x,kind\n1,cat\n2,dog\n")
    cli(CANOPY)
    assert [point["labels"]["kind"] for _, point in points_in("out")] == ["cat", "dog"]


def test_density_reads_missing_values_and_row_weights():
    header = "@relation r\n@attribute x real\n@attribute k {a,b}\n@data\n"
    found = read(header + "?,b,{2.5}\n{0 3}\n", models_missing=True, allows_categories=True)
    assert found == ([[None], [3]], [None, None], {"k": ["b", "a"]}, [2.5, 1], [])


def write_csv(path):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["id", "x", "说明"], *([text, 1, text] for text in TEXTS)])


def write_arff(path):
    header = "@relation r\n@attribute id string\n@attribute x real\n@attribute 说明 string\n@data\n"
    path.write_bytes((header + "".join(f"{text!r},1,{text!r}\n" for text in TEXTS)).encode())


def write_parquet(path):
    path.write_bytes(parquet({"id": TEXTS, "x": [1] * len(TEXTS), "说明": TEXTS}))


def write_json(path):
    path.write_text("".join(f"{json.dumps(text)}\t[1]\n" for text in TEXTS))


def write_seqfile(path):
    path.write_bytes(sequence_file(np.ones((len(TEXTS), 1)), TEXTS))


@pytest.mark.parametrize("write", [write_csv, write_arff, write_parquet])
def test_names_and_labels_arrive_intact(cli, write):
    write(Path("input"))
    cli(CANOPY)
    found = [(point["name"], point["labels"]) for _, point in points_in("out")]
    assert found == [(text, {"说明": text}) for text in TEXTS]


@pytest.mark.parametrize("write", [write_json, write_seqfile])
def test_keys_arrive_intact(cli, write):
    write(Path("input"))
    cli(CANOPY)
    assert [point["name"] for _, point in points_in("out")] == TEXTS


def test_the_header_is_found_when_only_the_index_of_pandas_is_numbers():
    vectors = np.arange(120).reshape(3, 40) / 8
    saved = pd.DataFrame({"title": ["a", "b", "c"], "embedding": list(vectors)}).to_csv()
    found = read(saved)
    assert (found.points, found.labels) == (vectors.tolist(), {"title": ["a", "b", "c"]})
    saved = pd.DataFrame({"text": ["one text", "another"]}).to_csv()
    assert read(saved, documents=True, format="csv").labels == {"text": ["one text", "another"]}


def test_a_numbered_heading_is_not_taken_for_another():
    assert layout_of(b"a,a,a (2)\n1,2,3\n").columns == ["a", "a (2)", "a (2) (3)"]


def test_a_dataframe_may_have_columns_that_parquet_lacks():
    values = [0.0, 2.5]
    frame = pd.DataFrame(
        {"x": pd.arrays.SparseArray(values), "band": pd.cut(values, [-1, 1, 3]), "notes": [{}, {}]}
    )
    table = mr_canopy.canopy(frame, t1=2, t2=1).assignments
    assert (list(table.x), list(table.band)) == (values, ["(-1, 1]", "(1, 3]"])


@pytest.mark.parametrize("header", ["sign,x", "shop name,x"])
def test_a_header_shows_that_commas_after_numbered_names_are_delimiters(header):
    assert read(f"{header}\nshop 0,0\nshop 3,1\nshop 4,100\n").points == [[0], [1], [100]]
    assert read("weight,kg height,m\n1,5 2,5\n3,5 4,5\n").points == [[1.5, 2.5], [3.5, 4.5]]
    assert read("a 1,5 b\nc 2,5 d\n").points == [[1.5], [2.5]]


def test_columns_with_no_header_are_called_columns():
    assert "features: columns 2, 3; labels: column 1" in layout_of(b"a,1,2\nb,3,4\n").describe()


def test_a_cluster_column_is_not_taken_for_the_id():
    table = "cluster,x\n" + "".join(f"{row},0.5\n" for row in range(12))
    assert read(table, cluster_column="cluster").labels == {"cluster": list(map(str, range(12)))}
