"""No row is doubled or dropped between the user's folder and the last pass."""

import gzip
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import mr_canopy
from mr_canopy.driver import assignment
from tests.helpers import SAMPLES, blobs, write_points

CANOPY = "canopy -t1 9 -t2 9 -cl"


@pytest.fixture
def table(tmp_path):
    (tmp_path / "in" / "2024").mkdir(parents=True)
    return Path(shutil.copy(SAMPLES / "iris.csv", tmp_path / "in" / "2024" / "a.csv"))


@pytest.mark.parametrize("paths", ["in", "in/*", "in/**", "in in/2024", "in/2024,in/latest"])
def test_a_file_that_links_lead_to_is_read_once(cli, table, paths):
    os.symlink("2024", "in/latest")
    os.link(table, "in/b.csv")
    outcome = cli(CANOPY, "-o out -i", paths)
    assert "Files:          1\nPoints:         150\n" in outcome.out
    assert "Read only once" in outcome.err


@pytest.mark.parametrize(
    "name",
    ["a.csv.gz", "a.csv~", "a.csv.bak", "#a.csv#", "a (1).csv", "a - Copy.csv", "a copy.csv"],
)
def test_a_copy_beside_its_original_is_refused_by_name(cli, table, name):
    pack = gzip.compress if name.endswith(".gz") else bytes
    table.with_name(name).write_bytes(pack(table.read_bytes()))
    failure = cli(CANOPY, "-i in -o out", fails=True).err
    assert f"2024/{name} " in failure
    assert "2024/a.csv " in failure
    table.unlink()
    assert "Points:         150" in cli(CANOPY, "-i in -o out").out


def test_numbered_downloads_that_differ_are_all_read(cli, table):
    table.with_name("a (1).csv").write_text(table.read_text() + "1,2,3,4,new\n")
    assert "Files:          2\nPoints:         301" in cli(CANOPY, "-i in -o out").out


@pytest.mark.parametrize("paths", ["in", "in/*"])
def test_our_own_results_are_not_input(cli, table, paths):
    cli("density -k 2 -i in -o in/model")
    cli("vectorize -o in/texts -i", SAMPLES / "texts.jsonl")
    for _ in range(2):
        outcome = cli(CANOPY, "-o in/out -ow -i", paths)
        assert "Points:         150" in outcome.out
    assert "in/out/clusteredPoints" in outcome.err
    assert "only results; name the one" in cli(CANOPY, "-i in/out -o other", fails=True).err
    assert "Points:         150" in cli(CANOPY, "-i in/*/clusteredPoints -o other").out


def test_documents_are_read_again_beside_their_vectors(cli, tmp_path):
    (tmp_path / "texts").mkdir()
    for name, text in (("a", "cats purr"), ("dictionary", "a book of words")):
        (tmp_path / "texts" / name).write_text(text)
    for _ in range(2):
        assert "Documents:      2;" in cli("vectorize -i texts -o texts/out -ow").out


@pytest.mark.parametrize("method", ["mapreduce", "sequential"])
@pytest.mark.parametrize("rows", [50, 200, 250])
def test_a_file_that_changes_between_passes_stops_the_run(cli, tmp_path, monkeypatch, method, rows):
    write_points(tmp_path / "points", blobs(2, 100, 2))
    assign = assignment.last_pass

    def after_a_change(*arguments, **options):
        write_points(tmp_path / "points", blobs(2, rows // 2, 2, seed=1))
        return assign(*arguments, **options)

    monkeypatch.setattr(assignment, "last_pass", after_a_change)
    failure = cli(CANOPY, f"-xm {method} -i points -o out", fails=True).err
    assert "the input changed during the run: one pass read 200 records" in failure
    assert not Path("out").exists()


@pytest.mark.parametrize("sparse", [False, True])
def test_the_sample_of_repeated_rows_does_not_depend_on_the_splits(tmp_path, sparse):
    rows = blobs(10, 300, 2)[np.random.default_rng(0).integers(3000, size=30_000)].tolist()
    if sparse:
        rows = [{"size": 9, "indices": [1, 5], "values": row} for row in rows]
    path = write_points(tmp_path / "points", rows)
    found = [mr_canopy.suggest(path, split_size=size) for size in (10**9, 9000)]
    assert found[0].sampled == len(set(map(str, rows)))
    assert (found[1].sampled, found[1].levels) == (found[0].sampled, found[0].levels)
