"""A row's id and other columns go with its vector, into the tables of later commands."""

import csv
import json
from pathlib import Path

import pandas as pd
import pytest

import mr_canopy
from mr_canopy.inputs import cache
from tests.helpers import CASES, SAMPLES, records, snapshot

SHOPS = pd.DataFrame(
    {
        "shop": ["Harbour Bakery", 'Mill "Books" [used]', "Harbor Bakery", "Oak\tPharmacy"],
        "shop_id": [11, 12, 13, 14],
        "zip": ["007", "010", "007", '],"cells":'],
        "rent": [1.5, None, 2.25, 4.0],
    }
)
DEDUPE = "dedupe -i vectors -o out -dm cosine --within 0.5"


def table(format):
    path = f"out/assignments/part-00000.{format}"
    if format == "parquet":
        return pd.read_parquet(path)
    with open(path, newline="") as file:
        return list(csv.DictReader(file) if format == "csv" else map(json.loads, file))


def write_lines(path, rows):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.mark.parametrize("name", ["in.csv", "in.jsonl", "in.parquet"])
def test_the_table_has_the_sources_columns_and_types(cli, name):
    if name == "in.jsonl":
        SHOPS.to_json(name, orient="records", lines=True)
    else:
        (SHOPS.to_csv if name == "in.csv" else SHOPS.to_parquet)(name, index=False)
    cli("vectorize -o vectors --text-column shop --char-ngrams 3 -i", name)
    cli(DEDUPE, "--table parquet")
    found = table("parquet")
    pd.testing.assert_frame_equal(found.iloc[:, :4], SHOPS[["shop_id", "shop", "zip", "rent"]])
    assert found.duplicate_of.fillna(0).tolist() == [0, 0, 11, 0]


def test_cells_stay_as_they_were_spelled(cli):
    Path("in.csv").write_text("id,text,price\n01,red wine,1.50\n02,,2e3\n03,pale ale,\n")
    cli("vectorize -i in.csv -o vectors")
    cli(DEDUPE)
    found = [(row["id"], row["price"]) for row in table("csv")]
    assert found == [("01", "1.50"), ("02", "2e3"), ("03", "")]


def test_a_record_is_still_a_name_and_a_sparse_vector(cli):
    cli("vectorize -o vectors --text-column shop -i", SAMPLES / "addresses.csv")
    name, vector = records("vectors/tfidf-vectors")[0]
    assert (name, list(vector)) == ("1", ["size", "indices", "values", "cells"])


def test_confirm_sees_the_columns(cli, tmp_path, monkeypatch):
    Path("towns.py").write_text("def same(a, b):\n    return a['town'] == b['town']\n")
    monkeypatch.syspath_prepend(tmp_path)
    cli(
        "vectorize -o vectors --text-column shop,street --char-ngrams 3 -i",
        SAMPLES / "addresses.csv",
    )
    cli(DEDUPE, "--confirm towns:same")
    assert [row["id"] for row in table("csv") if row["keep"] == "false"] == ["3", "6"]


@pytest.mark.parametrize("is_cached", [False, True])
def test_a_column_with_one_long_value_is_left_out_however_the_input_is_split(
    cli, monkeypatch, is_cached
):
    rows = [{"id": at, "text": f"w{at % 7} x{at % 5}", "tags": [at]} for at in range(60)]
    rows[40] |= {"text": "word " * 300, "late": 2**70}
    write_lines("in", rows)
    assert "1,000 characters: text" in cli("vectorize -i in -o vectors").err
    monkeypatch.setattr(cache, "_WORTHWHILE_BYTES", 0 if is_cached else 1 << 30)
    cli("vectorize -i in -o split --split-size 500")
    assert snapshot("split") == snapshot("vectors")
    carried = records("vectors/tfidf-vectors")[40][1]["columns"]
    assert carried == {"id": 40, "tags": "[40]", "late": str(2**70)}


def test_keep_columns_chooses(cli):
    write_lines("in", [{"id": at, "text": f"w{at} " * 400, "user": "x"} for at in range(2)])
    cli("vectorize -i in -o vectors --keep-columns text")
    assert list(records("vectors/tfidf-vectors")[0][1]["columns"]) == ["id", "text"]
    assert "id, text, user" in cli("vectorize -i in -o b --keep-columns usr", fails=True).err


def test_long_texts_with_no_id_are_noticed(cli):
    write_lines("in", [{"text": f"w{at} " * 400} for at in range(2)])
    assert "--id-column" in cli("vectorize -i in -o vectors").err


def test_a_skipped_record_shifts_no_column(cli):
    write_lines("in", [{"id": 1, "text": "cat"}, {"id": 2}, {"id": 3, "text": "dog"}])
    cli("vectorize -i in -o vectors --skip-bad-records")
    cli(DEDUPE, "--table jsonl")
    assert [(row["id"], row["text"]) for row in table("jsonl")] == [(1, "cat"), (3, "dog")]


def test_folders_give_columns(cli):
    cli("vectorize -o vectors -i", CASES / "mail")
    cli(DEDUPE)
    assert [(row["name"], row["folder"]) for row in table("csv")][1:3] == [
        ("/ham/2.txt", "ham"),
        ("/spam/1.txt", "spam"),
    ]
    for day, text in (("mon", "cat"), ("tue", "dog")):
        write_lines(f"lake/day={day}/part", [{"text": text}])
    assert "Terms:          2\n" in cli("vectorize -i lake -o vectors -ow").out
    cli(DEDUPE, "-ow")
    assert [row["day"] for row in table("csv")] == ["mon", "tue"]


def test_a_carried_column_can_give_the_clusters_of_a_density_model(cli):
    cli("vectorize -o vectors -i", CASES / "mail")
    cli("density -i vectors -o out --cluster-column folder")
    assert [key for key, _ in records("out/scoredPoints")] == ["ham", "ham", "spam", "spam"]


def test_a_number_can_be_part_of_a_json_records_text(cli):
    write_lines("in", [{"number": 12, "street": "Quay"}, {"number": "7a", "street": "Mill"}])
    assert "Terms:          4\n" in cli("vectorize -i in -o out --text-column number,street").out
    assert "among number, street" in cli("vectorize -i in -o other", fails=True).err


def test_a_data_frames_columns_come_back():
    vectors = mr_canopy.vectorize(SHOPS, text_column=["shop"], char_ngrams=3)
    rows = mr_canopy.dedupe(vectors, measure="cosine", within=0.5).assignments
    assert rows[rows.keep].shop_id.tolist() == [11, 12, 14]


def test_vectors_of_a_table_and_of_json_lines_can_be_read_together(cli):
    Path("a.csv").write_text("id,text,size\n1,red wine,5\n2,pale ale,6\n")
    write_lines("b", [{"id": 3, "text": "red ale", "size": 7}])
    cli("vectorize -i a.csv -o old")
    cli("vectorize -i b -o vectors --dictionary old")
    cli(DEDUPE, "--table jsonl -i old")
    assert [(row["id"], row["size"]) for row in table("jsonl")] == [(1, 5), (2, 6), (3, 7)]


def test_an_id_in_a_field_with_no_name_is_kept(cli):
    write_lines("in", [{"": "a", "x": 1.5}, {"": "b", "x": 9.5}])
    cli("canopy -i in -o out -t2 1 --table jsonl")
    assert [row["name"] for row in table("jsonl")] == ["a", "b"]


def test_a_column_with_no_name_is_listed_as_such(cli):
    Path("a.csv").write_text(",text\n0,red wine\n1,pale ale\n")
    assert "(unnamed), text" in cli("vectorize -i a.csv -o vectors").out


def test_a_column_of_broken_text_is_named():
    frame = pd.DataFrame({"x": [1.5, 2.5], "note": pd.Series(["ok", "\ud800"], dtype=object)})
    with pytest.raises(mr_canopy.CanopyError, match="'note' is not valid text"):
        mr_canopy.canopy(frame, t2=1)
