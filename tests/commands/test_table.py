"""`--table`: one row for each input row, which other tools load and join as it is."""

import csv
import datetime
import decimal
import json
import sys
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest
from scipy import sparse

import mr_canopy
from tests.helpers import CASES, SAMPLES, blobs, clusters_in, points_in, snapshot, write_points

FORMATS = ["csv", "jsonl", "parquet"]
CANOPY = "canopy -dm euclidean -t1 9 -t2 8 -ow -o out"
MANY_TASKS = "--split-size 20000"
POINTS = blobs(4, 750, 2)


def table_in(folder="out"):
    [part] = Path(folder, "assignments").glob("part-*")
    if part.suffix == ".parquet":
        return pd.read_parquet(part.parent)
    if part.suffix == ".csv":
        return pd.read_csv(part, float_precision="round_trip")
    return pd.read_json(part, lines=True, precise_float=True, convert_dates=False)


def customers():
    rows = np.arange(len(POINTS))
    return pd.DataFrame(
        {
            "customer_id": 10**15 + 7 * rows[::-1],
            "x": POINTS[:, 0],
            "city": np.where(rows % 3, "Oslo", 'São "P", SP'),
            "y": POINTS[:, 1].round().astype(int),
            "label": rows % 2,
        }
    )


def write_json_vectors(frame, path):
    holders = frame.assign(embedding=frame[["x", "y"]].values.tolist()).drop(columns=["x", "y"])
    holders.to_json(path, orient="records", lines=True)
    return holders.drop(columns="embedding")


SOURCES = {
    "a.csv": lambda frame, path: frame.to_csv(path, index=False),
    "a.txt": lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=","),
    "a.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "vectors.jsonl": write_json_vectors,
    "a.parquet": lambda frame, path: frame.to_parquet(path, row_group_size=700),
    "a.orc": lambda frame, path: pyarrow.orc.write_table(pa.Table.from_pandas(frame), path),
}


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("source", SOURCES)
def test_the_table_is_the_input_with_the_results_of_cl(cli, source, format):
    kept = SOURCES[source](customers(), source)
    expected = customers() if kept is None else kept
    cli(CANOPY, MANY_TASKS, "-cl -i", source)
    records = points_in("out")
    expected["cluster"] = [key for key, _ in records]
    expected["distance"] = [point["distance"] for _, point in records]

    cli(CANOPY, MANY_TASKS, f"--table {format} -i", source)
    assert not Path("out/clusteredPoints").exists()
    pd.testing.assert_frame_equal(table_in(), expected, check_exact=True)
    pd.testing.assert_frame_equal(mr_canopy.load("out").assignments, expected, check_exact=True)


@pytest.mark.parametrize("source", ["a.csv", "a.jsonl", "a.parquet"])
def test_duckdb_joins_it_to_the_source(cli, source):
    SOURCES[source](customers(), source)
    cli(CANOPY, "--table parquet -i", source)
    joined = f"from '{source}' s join 'out/assignments/*.parquet' t using (customer_id)"
    same = "s.x = t.x and s.city = t.city and typeof(s.customer_id) = typeof(t.customer_id)"
    assert duckdb.sql(f"select count(*) {joined} where {same}").fetchall() == [(len(POINTS),)]


def test_the_types_of_parquet_are_kept(cli):
    day = datetime.datetime(2026, 1, 2, 3, 4, 5)
    columns = {
        "id": pa.array([b"\xff\x00", b"b"]),
        "x": pa.array([1, 50], pa.float32()),
        "seen": pa.array([day, None], pa.timestamp("ms", "UTC")),
        "born": pa.array([day.date()] * 2),
        "label": pa.array([decimal.Decimal("1.50"), None]),
        "is_new": pa.array([True, None]),
        "kind": pa.array(["a", "b"]).dictionary_encode(),
    }
    pq.write_table(
        source := pa.table(columns | {"at": pa.array([day] * 2, pa.timestamp("ns"))}), "a"
    )
    cli(CANOPY, "--table parquet -i a")
    table = pq.read_table("out/assignments")
    assert table.select(list(columns)).equals(source.select(list(columns)))
    assert table["at"].type == pa.timestamp("us")  # which Spark can read

    cli(CANOPY, "--table jsonl -i a")
    second = json.loads(Path("out/assignments/part-00000.jsonl").read_text().splitlines()[1])
    assert (second["x"], second["seen"], second["born"]) == (50, None, "2026-01-02")


def test_a_skipped_row_keeps_its_place_and_is_listed(cli):
    flags = "canopy -dm euclidean -t1 4 -t2 3 --skip-bad-records --table csv -o out -i"
    assert "out/skipped" in cli(flags, source := CASES / "no_names.csv").err
    table = table_in()
    assert list(table) == ["file", "row", "x", "y", "cluster", "distance"]
    assert (list(table.row), list(table.cluster)) == ([0, 1, 2, 3], [0, -1, 0, 1])
    assert list(table.y) == [1, 2, 2, 9]
    assert list(table.distance.isna()) == list(table.x.isna()) == [False, True, False, False]
    [listed] = csv.DictReader(Path("out/skipped/part-00000.csv").read_text().splitlines())
    assert (listed["file"], listed["row"], listed["place"]) == (str(source), "1", "line 3")
    assert "'x' is missing" in listed["cause"]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("command", ["canopy -t2 8", "kmeans -k 4", "assign -c known"])
def test_rows_are_numbered_in_each_file_however_it_is_split(cli, tmp_path, command, format):
    lines = [f"{x},{y}\n" for x, y in POINTS.tolist()]
    bad = [5, 1400, 1401, 2999]
    for row in bad:
        lines[row] = "oops,1\n"
    for name, part in (("dt=7/a.csv", lines[:2500]), ("dt=8/b.csv", lines[2500:])):
        (path := tmp_path / "in" / name).parent.mkdir(parents=True)
        path.write_text("x,y\n\n" + "".join(part))
    flags = f"-dm euclidean --skip-bad-records -i in --split-size 9000 --table {format}"
    cli("canopy -t2 8 -o known", flags)
    cli(command, flags, "-o out")
    table = table_in()
    assert list(table.row) == [*range(2500), *range(500)]
    assert list(table.dt) == [7] * 2500 + [8] * 500
    assert list(np.flatnonzero(table.cluster == -1)) == bad
    assert np.array_equal(table.x.drop(bad), np.delete(POINTS[:, 0], bad))
    skipped = pd.read_csv("out/skipped/part-00000.csv")
    assert list(skipped.place) == ["line 8", "line 1403", "line 1404", "line 502"]
    assert list(skipped.row) == [5, 1400, 1401, 499]


@pytest.mark.parametrize("format", FORMATS)
def test_a_late_value_widens_its_column(cli, format):
    frame = customers().astype({"customer_id": str, "label": object, "y": object})
    frame.loc[2900, ["customer_id", "label", "y"]] = "007", 0.5, 0.25
    frame.to_csv("a.csv", index=False)
    cli(CANOPY, MANY_TASKS, f"--table {format} -i a.csv")
    table = mr_canopy.load("out").assignments
    for name in ("label", "y"):
        assert list(table[name]) == list(frame[name])
    assert list(table.customer_id) == list(frame.customer_id)


def test_a_field_that_only_later_records_have_is_carried(cli, tmp_path):
    rows = [{"id": 10**20 + at, "vector": point} for at, point in enumerate(POINTS.tolist())]
    rows[-1]["note"] = "late"
    (tmp_path / "a").write_text("".join(json.dumps(row) + "\n" for row in rows))
    cli(CANOPY, MANY_TASKS, "--table parquet -i a")
    assert list(table_in().id) == [str(row["id"]) for row in rows]
    assert list(table_in().note.dropna().items()) == [(2999, "late")]


def test_a_missing_value_stays_missing(cli):
    cli(CANOPY, "--missing mean --table csv -i", CASES / "missing.csv")
    source = pd.read_csv(CASES / "missing.csv")
    pd.testing.assert_frame_equal(table_in()[list(source)], source)
    assert table_in().cluster.min() == 0


def test_csv_is_safe_in_a_spreadsheet_and_reads_back(cli):
    texts = ["=1+1", "@SUM(A1)", "+cmd|x", "-2+3", "a;=b", "-3.5", "two\nlines", "plain"]
    texts += ["'=1+1", "a;'=b", "list:\r\n\n- item"]
    pd.DataFrame({"id": texts, "=x": np.linspace(-1, 1, 11), "'=x": "a"}).to_parquet("a")
    cli(CANOPY, "--table csv -i a")
    with open("out/assignments/part-00000.csv", newline="") as file:
        head, *rows = csv.reader(file)
    assert head[1] == "'=x"
    guarded = ["'=1+1", "'@SUM(A1)", "'+cmd|x", "'-2+3", "a;'=b", *texts[5:8]]
    guarded += ["''=1+1", "a;''=b", "list:\r\n\n'- item"]
    assert [row[0] for row in rows] == guarded
    assert list(mr_canopy.load("out").assignments.id) == texts


def test_the_inputs_own_cluster_and_distance_are_kept_under_other_names(cli, tmp_path):
    (tmp_path / "a").write_text("Distance,cluster,file\n1.5,a,f\n50.5,b,g\n")
    assert "Distance_input, cluster_input, file_input" in cli(CANOPY, "--table csv -i a").err
    assert list(table_in().Distance_input) == [1.5, 50.5]
    assert list(table_in().cluster) == [0, 1]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("source", ["example.jsonl", "sparse.jsonl"])
def test_with_vectors_the_table_is_input_again(cli, source, format):
    flags = "kmeans -k 2 -dm euclidean --with-vectors --table"
    cli(flags, format, "-o out -i", SAMPLES / source)
    cli(flags, format, "-o again -i out/assignments")
    assert clusters_in("again") == clusters_in("out")
    assert "needs --table" in cli("kmeans --with-vectors -o x -i", SAMPLES / source, fails=True).err


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("3 1:1 2:1\nbad line\n4 1:50\n", {"row": [0, 1, 2], "label": ["3", "bad", "4"]}),
        ("5\t[1,1]\n6\t[1]\n7\t[50,0]\n", {"name": [5, 6, 7]}),
        (
            "@relation r\n@attribute id numeric\n@attribute x real\n@attribute c {1,2}\n@data\n"
            "7,1,1\n8,?,2\n{0 9,1 50}\n",
            {"id": [7, 8, 9], "c": ["1", "2", "1"]},
        ),
    ],
)
def test_other_formats(cli, tmp_path, content, columns):
    (tmp_path / "a").write_text(content)
    cli(CANOPY, "--skip-bad-records --table parquet -i a")
    assert table_in()[list(columns)].to_dict("list") == columns
    assert list(table_in().cluster) == [0, -1, 1]


def test_all_the_canopies_of_a_point_share_its_row(cli, tmp_path):
    write_points(tmp_path / "a", [[0], [4], [8]])
    cli(
        "canopy -i a -o out -dm euclidean -t1 7 -t2 5 -xm sequential --membership all --table jsonl"
    )
    assert list(table_in().canopies) == [[0], [0, 1], [0, 1]]


@pytest.mark.parametrize("format", FORMATS)
def test_density_gives_its_scores(cli, format):
    flags = "density --cluster-column class --per-cluster -i", SAMPLES / "iris.csv"
    cli(*flags, "-o records")
    cli(*flags, f"-o out --table {format}")
    table, expected = table_in(), mr_canopy.load("records").assignments
    for name in ("cluster", "probability", "logDensity"):
        assert list(table[name]) == list(expected[name])
    shares = table[[f"probability_{name}" for name in sorted(set(table["class"]))]]
    assert shares.values.tolist() == list(expected.distribution)


def test_a_table_goes_with_its_clusters_and_no_one_elses_is_touched(cli, tmp_path):
    flags = "--skip-bad-records -i", CASES / "no_names.csv"
    cli(CANOPY, "--table csv", *flags)
    (tmp_path / "out/assignments/notes.txt").write_text("mine")
    cli(CANOPY, *flags)
    assert [name for name in snapshot("out") if "clusters" not in name] == ["assignments/notes.txt"]

    (theirs := tmp_path / "other/assignments/part-00000.csv").parent.mkdir(parents=True)
    theirs.write_text("a,b\n")
    refusal = cli(CANOPY, "-o other --table csv", *flags, fails=True).err
    assert "not part of a result" in refusal and theirs.exists()


@pytest.mark.parametrize("format", FORMATS)
def test_clusterdump_reads_it(cli, format):
    customers()[:200].to_csv("a.csv", index=False)
    dumps = []
    for flag in ("-cl", f"--table {format}"):
        cli(CANOPY, flag, "-i a.csv")
        forms = ("", "-of TEXT", "-of CSV", "-of JSON")
        dumps.append([cli("clusterdump -i out -p out", form).out for form in forms])
    assert dumps[0] == dumps[1]


def test_clusterdump_names_the_rows_of_a_table_with_no_vectors(cli, tmp_path):
    mr_canopy.kmeans(sparse.csr_array(np.eye(3)), "out", k=3, table="csv")
    assert "nearest:    2" in cli("clusterdump -i out").out
    assert '"2"' in cli("clusterdump -i out -p out -of TEXT --plot a.png").out


@pytest.mark.parametrize(
    "command", ["canopy -t2 8 -xm sequential --membership seed", "density -k 2"]
)
def test_tasks_that_are_sent_their_plan_write_the_same_table(cli, command):
    flags = "--skip-bad-records --table parquet -i", CASES / "no_names.csv"
    cli(command, *flags, "-o here")
    cli(command, *flags, "-o sent -- --python-bin", sys.executable)
    assert table_in("sent").equals(table_in("here"))


@pytest.mark.parametrize("form", ["parquet", "csv", "spaced.csv", "jsonl"])
def test_small_files_keep_the_types_that_one_file_has(cli, tmp_path, form):
    rows = np.arange(400, dtype=np.int32)
    source = pd.DataFrame({"user_id": rows * 3, "x": rows % 4 * 10.5, "y": rows % 7 / 8})
    write = {
        "parquet": lambda frame, path: frame.to_parquet(path, index=False),
        "csv": lambda frame, path: frame.to_csv(path, index=False),
        "spaced.csv": lambda frame, path: path.write_text(frame.to_csv(index=False) + "\n"),
        "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    }[form]
    for name, size in (("one", 400), ("many", 10)):
        (tmp_path / name).mkdir()
        for start in range(0, 400, size):
            write(source[start : start + size], tmp_path / name / f"{start:03}.{form}")
        cli(f"canopy -dm euclidean -t2 5 --table parquet -i {name} -o {name}-out")
    one, many = (pd.read_parquet(f"{name}-out/assignments") for name in ("one", "many"))
    pd.testing.assert_frame_equal(one[source.columns], many[source.columns])
    assert many.x.dtype == np.float64


def write_files(*columns, name="id"):
    """A small Parquet file for each of these columns. Rows come in pairs of duplicates."""
    Path("in").mkdir()
    for at, column in enumerate(columns):
        points = (np.arange(len(column)) // 2 + 1000.5 * at) * 1.5
        pq.write_table(pa.table({name: column, "x": points}), f"in/{at}.parquet")


def categories(start):
    return pa.DictionaryArray.from_arrays(
        pa.array(range(100), pa.int8()), [f"{start}{at}" for at in range(100)]
    )


@pytest.mark.parametrize("size", [1, 1 << 16], ids=["read apart", "read together"])
@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (pa.array([1], pa.int32()), pa.array([2.5]), [1.0, 2.5]),
        (pa.array([None]), pa.array([True]), [None, True]),
        (pa.array([2**60 + 1]), pa.array([2.5]), [str(2**60 + 1), "2.5"]),
        (pa.array([2**64 - 1], pa.uint64()), pa.array([-1]), [str(2**64 - 1), "-1"]),
        (pa.array([b"\xff"]), pa.array([1]), ["ff", "1"]),
        (categories("a"), categories("b"), [f"{c}{at}" for c in "ab" for at in range(100)]),
    ],
)
def test_files_whose_types_differ_get_one_that_holds_both(
    cli, monkeypatch, size, first, second, expected
):
    monkeypatch.setattr("mr_canopy.inputs.reading._SMALL_BYTES", size)
    write_files(first, second, name="label")
    cli(CANOPY, "--table parquet -i in")
    assert pq.read_table("out/assignments")["label"].to_pylist() == expected


def test_a_late_fraction_costs_long_ids_no_digits(cli):
    ids = [*map(str, range(2**60, 2**60 + len(POINTS) - 1)), "0.5"]
    customers().assign(customer_id=ids).to_csv("a.csv", index=False)
    cli(CANOPY, MANY_TASKS, "--table parquet -i a.csv")
    assert list(table_in().customer_id) == ids


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    "ids",
    [
        pa.array([2**60 + 1, 2**60 + 2]),
        pa.array(["NA", "1"]),
        pa.array([10**9, 2 * 10**9], pa.timestamp("ns")),
        pa.array([1, 2], pa.time64("us")),
    ],
    ids=lambda ids: str(ids.type),
)
def test_a_duplicate_names_its_original_as_the_id_column_does(cli, ids, format):
    write_files(ids)
    cli(f"dedupe -dm euclidean --within 0.1 -i in -o out --table {format}")
    table = mr_canopy.load("out").assignments
    assert str(table.duplicate_of[1]) == str(table.id[0])


def test_an_index_with_no_heading_is_kept(cli):
    write_files(["a", "b"], name="")
    cli(CANOPY, "--table csv -i in")
    assert list(table_in().name) == ["a", "b"]


def test_columns_that_cannot_be_read_are_named(cli):
    pq.write_table(pa.table([[1.5], [2.5]], names=["x", "x"]), "twice")
    assert "several of its columns are named 'x'" in cli(CANOPY, "-i twice", fails=True).err
    write_files(["a"], [["a"]])
    assert "its column 'id' is of list" in cli(CANOPY, "-i in", fails=True).err


def test_an_infinite_label_stays_infinite_in_csv(cli):
    ratios = [np.inf, -np.inf, None, -0.5]
    pq.write_table(pa.table({"x": [1.5, 2.5, 3.5, 4.5], "ratio": ratios}), "in.parquet")
    cli(CANOPY, "-i in.parquet --columns x --table csv")
    found = pd.read_csv("out/assignments/part-00000.csv").ratio
    np.testing.assert_array_equal(found, np.array(ratios, dtype=float))
