"""A command replaces its own kind of result and what was made from it, and nothing else."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.helpers import CONFORMANCE, SAMPLES, clusters_in, snapshot

CANOPY = "canopy -t1 9 -t2 9 -cl -i points -o out"
VECTORIZE = ("vectorize -o out -i", SAMPLES / "texts.jsonl")
RUN = "run-0123456789ab"
OTHERS = {
    "clusters-2024.xlsx": "a workbook",
    "clusters-plot.png": "a picture",
    "clusters-7": "a file, not a folder",
    "clusters-8/report.txt": "a report",
    "clusters-9/part-00000": "1,2,3\n",
    "clusters-10/_manifest.json": '{"tool": "another"}',
    "dictionary/mine.txt": "words",
    "density-model.json": '{"mine": true}',
    "scoredPoints/part-00000": "mine\n",
    "part-m-00000": "mine",
    "pairs/_SUCCESS": "",
    "pairs/part-00000-5f0c-c000.csv": "what Spark wrote",
    "_mr_canopy/notes": "mine",
}


@pytest.fixture(autouse=True)
def points(tmp_path):
    shutil.copy(SAMPLES / "example.jsonl", tmp_path / "points")


def plant(files, folder="out"):
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)
    return {name: text.encode() for name, text in files.items()}


def test_other_peoples_files_stay_and_block_nothing(cli):
    theirs = plant(OTHERS)
    cli(CANOPY)
    cli("kmeans -k 2 -i points -o out -ow --table csv")
    assert theirs.items() <= snapshot("out").items()


def test_a_file_kept_inside_a_result_stays_and_is_not_read_as_clusters(cli):
    cli(CANOPY)
    theirs = plant({"clusters-0-final/notes.txt": "mine", "clusteredPoints/part-00000.bak": "mine"})
    cli("kmeans -k 3 -cl -i points -o out -ow")
    cli("kmeans -k 3 -cl -i points -o fresh")
    assert snapshot("out") == snapshot("fresh") | theirs
    for clusters in ("out", "out/clusters-*-final"):
        assert cli(f"clusterdump -sp 0 -i {clusters}").out == cli("clusterdump -sp 0 -i fresh").out


@pytest.mark.parametrize("name", ["dictionary/mine.txt", "dictionary", "tfidf-vectors/part-00000"])
def test_a_name_that_the_result_needs_is_never_taken_by_force(cli, name):
    theirs = plant({name: "mine"})
    assert "is not part of a result" in cli(*VECTORIZE, "-ow", fails=True).err
    assert snapshot("out") == theirs


def test_kinds_share_a_folder_and_only_what_was_derived_goes_with_its_source(cli):
    cli(*VECTORIZE)
    vectors = snapshot("out")
    for _ in range(2):
        cli("canopy -k 2 -cl -i out -o out -ow")
        assert not Path("out/scoredPoints").exists()
        cli("density -i out -c out -o out")
        assert vectors.items() <= snapshot("out").items()
    cli(*VECTORIZE, "-ow")
    assert snapshot("out") == vectors

    cli(CANOPY)
    cli("density -k 2 -i points -o out")
    before = snapshot("out")
    cli(*VECTORIZE, "-ow")
    cli(CANOPY, "-ow")
    assert snapshot("out") == before


def test_mahouts_own_result_is_replaced(cli):
    shutil.copytree(CONFORMANCE / "seqfile" / "canopy-output", "out")
    assert "pass -ow" in cli(CANOPY, fails=True).err
    cli(CANOPY, "-ow")
    assert not list(Path("out").glob("cluster*/part-[mr]-*"))
    assert len(clusters_in("out")) == 2


@pytest.mark.parametrize("name", ["_mr_canopy", "clusteredPoints"])
def test_a_link_is_not_followed(cli, name):
    theirs = plant({"part-00000": '0\t{"weight":1.0}\n', f"{RUN}/file": "mine"}, "precious")
    os.mkdir("out")
    os.symlink("../precious", f"out/{name}")
    assert f"out/{name} is" in cli(CANOPY, "-ow", fails=True).err
    assert snapshot("precious") == theirs


@pytest.mark.parametrize(
    "journal",
    [
        {"run": RUN, "names": [], "replaces": ".*"},
        {"run": RUN, "names": ["points"], "replaces": "points"},
        {"run": RUN, "names": ["clusters-3-final"]},
        {"run": RUN, "names": ["../points"]},
        {"run": "../../elsewhere", "names": ["clusters-0-final"]},
        {"run": 7, "names": None},
        ["half"],
        '{"run": "run-01',
    ],
)
def test_a_planted_or_damaged_journal_deletes_nothing(cli, journal):
    cli(CANOPY)
    shutil.copy("points", "out")
    shutil.copytree("out", "elsewhere/new")
    os.makedirs(f"out/_mr_canopy/{RUN}/new")
    plant({"_mr_canopy/swap": journal if isinstance(journal, str) else json.dumps(journal)})
    before = snapshot(".")
    for command in ("suggest -i out", "clusterdump -i out", f"{CANOPY} -ow"):
        assert "swap is damaged" in cli(command, fails=True).err
        assert snapshot(".") == before


def test_a_swap_that_release_1_left_half_done_is_finished(cli):
    cli("kmeans -k 3 -cl -i points -o out")
    cli(CANOPY, "-o expected")
    shutil.copytree("expected", f"out/_mr_canopy/{RUN}/new")
    journal = {"run": RUN, "names": sorted(os.listdir("expected")), "replaces": ".*"}
    plant({"_mr_canopy/swap": json.dumps(journal)})
    theirs = plant({"notes": "mine"})
    cli("clusterdump -i out")
    assert snapshot("out") == snapshot("expected") | theirs


@pytest.mark.parametrize("command", [VECTORIZE, ["dedupe --within 1 --pairs -i points -o out"]])
def test_a_result_of_another_kind_is_not_read_as_clusters(cli, command):
    cli(*command)
    assert "out holds no clusters" in cli("clusterdump -i out", fails=True).err


def test_every_finished_folder_is_marked(cli):
    cli(*VECTORIZE)
    cli("kmeans -k 2 -cl -i points -o out")
    cli("density -k 2 -i points -o out")
    cli("export -i out -o out/result")
    cli("export -i points -o out/points")
    folders = {part.parent for part in Path("out").rglob("part-*")}
    assert len(folders) == 10
    assert all((folder / "_SUCCESS").exists() for folder in folders)
