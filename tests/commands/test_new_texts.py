"""Clusters of text remember their terms, and new texts can be given to them."""

import shutil
from pathlib import Path

import pytest

from tests.helpers import ROOT, SAMPLES, points_in, records

TEXTS = SAMPLES / "texts.jsonl"


@pytest.fixture
def topics(cli):
    cli("vectorize -o vectors --stop-words english -i", TEXTS)
    cli("kmeans -i vectors -o topics -k 3 -dm cosine -cl")


@pytest.mark.parametrize("flags", ["", "--char-ngrams 3 -n INF -md 2", "-s 2 -wt tf -n 2 -lnorm"])
def test_a_text_gets_the_vector_that_it_had_among_the_others(cli, flags):
    Path("one").write_text(TEXTS.read_text().splitlines()[4] + "\n")
    cli("vectorize -o vectors --stop-words english -i", TEXTS, flags)
    assert "no effect" not in cli("vectorize -i one -o new --dictionary vectors").err
    assert records("new/tfidf-vectors") == records("vectors/tfidf-vectors")[4:5]


def test_new_texts_join_the_stored_topics(cli, topics):
    Path("new.csv").write_text("text\nA planet and its moon in Andromeda\n")
    outcome = cli("vectorize -i new.csv -o new --dictionary vectors/dictionary -wt tf")
    assert "1 distinct term(s) that are not in the dictionary" in outcome.out
    assert "no effect" in outcome.err
    cli("assign -i new -c topics -o out")
    assert points_in("out")[0][0] == points_in("topics")[0][0]


def test_the_text_columns_are_remembered(cli):
    cli("vectorize -o vectors --text-column shop,town -i", SAMPLES / "addresses.csv")
    cli("vectorize -o new --dictionary vectors -i", SAMPLES / "addresses.csv")
    assert records("new/tfidf-vectors") == records("vectors/tfidf-vectors")


@pytest.mark.parametrize(
    "command",
    [
        "assign -i other -c topics",
        "kmeans -i other -c topics",
        "canopy -i other -c topics -t2 0.5",
        "density -i other -c topics",
        "density -i other --model model",
        "dedupe -i vectors other --within 1",
    ],
)
def test_another_dictionary_of_the_same_size_is_refused(cli, topics, command):
    Path("texts").write_text(TEXTS.read_text().replace("moon", "zoon"))
    cli("vectorize -i texts -o other --stop-words english")
    cli("density -i vectors -c topics -o model")
    assert "--dictionary" in cli(command, "-o out", fails=True).err


def test_vectors_with_no_dictionary_are_not_assigned_in_silence(cli, topics):
    shutil.copy("vectors/tfidf-vectors/part-00000", "copy")
    assert "no dictionary" in cli("assign -i copy -c topics -o out").err


def test_the_description_has_words_even_when_the_vectors_are_gone(cli, topics):
    shutil.rmtree("vectors")
    assert "planet" in cli("clusterdump -i topics -sp 0").out
    assert "planet" not in cli("clusterdump -i topics -of TEXT").out  # as in Mahout


def test_a_result_without_weights_is_named(cli, topics):
    vectorize = ("vectorize -o new -i", TEXTS, "--dictionary")
    assert "earlier vectorize" in cli(*vectorize, "topics", fails=True).err
    assert "weights" in cli(*vectorize, ROOT / "tests/data/format-1/vectorize", fails=True).err


def test_vectors_with_a_manifest_can_be_replaced_and_exported(cli, topics):
    assert "-ow" in cli("vectorize -o vectors -i", TEXTS, fails=True).err
    cli("vectorize -o vectors -ow -i", TEXTS)
    cli("export -i vectors/tfidf-vectors -o mahout")
    assert [part.name for part in Path("mahout").glob("part-*")] == ["part-m-00000"]


def test_a_description_by_another_dictionary_is_noticed(cli, topics):
    Path("terms").write_text('"cat"\t0\n')
    assert "different dictionary" in cli("clusterdump -i topics -d terms").err
