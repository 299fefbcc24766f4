import csv
import json
import math
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

from mr_canopy.core.stop_words import STOP_WORDS
from mr_canopy.core.tokens import tokens
from mr_canopy.inputs import cache
from tests.helpers import CASES, CONFORMANCE, clusters_in, dense, parsed, records, snapshot


def write_documents(path, texts):
    path.write_text(
        "".join(json.dumps({"id": f"d{at}", "text": text}) + "\n" for at, text in enumerate(texts))
    )


def result(folder="out"):
    terms = [term for term, _ in parsed(Path(folder, "dictionary").read_bytes())]
    return terms, {name: dense(vector) for name, vector in records(Path(folder, "tfidf-vectors"))}


def obvious_vectors(texts, support=1, min_df=1, percent=99, idf=True):
    counts = [
        Counter(word for word in text.split() if word not in STOP_WORDS["lucene"]) for text in texts
    ]
    terms = sorted(term for term, total in sum(counts, Counter()).items() if total >= support)
    documents = sum(any(term in count for term in terms) for count in counts)

    def weight(term, count):
        df = sum(term in other for other in counts)
        if not min_df <= df <= documents * percent // 100:
            return 0
        return math.sqrt(count[term]) * (1 + math.log(documents / (df + 1))) if idf else count[term]

    return terms, np.array([[weight(term, count) for term in terms] for count in counts])


@pytest.fixture
def texts(tmp_path):
    rng = np.random.default_rng(0)
    texts = [
        " ".join(f"w{word}" for word in rng.zipf(1.3, rng.integers(0, 9)) % 300) + " the"
        for _ in range(150)
    ]
    write_documents(tmp_path / "texts", texts)
    return texts


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        ("", {"support": 2}),
        ("-s 5 -md 6 -x 20", {"support": 5, "min_df": 6, "percent": 20}),
        ("-wt TF -md 3 -x 30", {"support": 2, "min_df": 3, "percent": 30, "idf": False}),
    ],
)
@pytest.mark.parametrize("split_size", [900, 100_000])
def test_the_formula_of_seq2sparse(cli, texts, flags, settings, split_size):
    outcome = cli(f"seq2sparse -i texts -o out -nv -seq -ng 1 --split-size {split_size}", flags)
    terms, vectors = result()
    expected_terms, expected = obvious_vectors(texts, **settings)
    assert (terms, list(vectors)) == (expected_terms, [f"d{at}" for at in range(150)])
    np.testing.assert_allclose(list(vectors.values()), expected, rtol=1e-6)
    assert f"{(~expected.any(axis=1)).sum()} have no terms" in outcome.out


@pytest.mark.parametrize(
    ("flags", "p"), [("-n 1", 1), ("-n 2", 2), ("-n INF", np.inf), ("-n 0", 0), ("-n 3 -lnorm", 3)]
)
def test_norms(cli, texts, flags, p):
    cli("vectorize -i texts -o out", flags)
    plain = obvious_vectors(texts)[1]
    lengths = np.where(plain.any(axis=1), np.linalg.norm(plain, p, axis=1), 1)[:, None]
    expected = np.log1p(plain) / (lengths * math.log(p)) if "lnorm" in flags else plain / lengths
    np.testing.assert_allclose(list(result()[1].values()), expected, rtol=1e-6)


def test_counts_kept_between_the_jobs_give_the_same_vectors(cli, texts, monkeypatch):
    cli("vectorize -i texts -o out --split-size 900")
    monkeypatch.setattr(cache, "_WORTHWHILE_BYTES", 0)
    cli("vectorize -i texts -o kept --split-size 900")
    assert snapshot("kept") == snapshot("out")


def test_the_vectors_are_one_file_however_many_tasks_wrote_them(cli, texts):
    cli("vectorize -i texts -o out --split-size 900")
    assert [part.name for part in Path("out/tfidf-vectors").glob("part-*")] == ["part-00000"]


def test_the_result_folder_stands_for_its_vectors(cli, texts):
    cli("vectorize -i texts -o out")
    assert "150" in cli("canopy -i out -o canopies -k 2").out


def test_a_file_of_many_texts_is_noticed_to_be_one_document(cli, tmp_path):
    (tmp_path / "lines.txt").write_text("a cat\nthe cat\n")
    assert "only one document" in cli("vectorize -i lines.txt -o out").err


def test_sigma_limits_the_document_frequency(cli, texts):
    frequencies = (obvious_vectors(texts, percent=100)[1] != 0).sum(axis=0)
    cli("vectorize -i texts -o out -xs 1.5")
    used = np.any(list(result()[1].values()), axis=0)
    assert used.tolist() == (frequencies <= 1.5 * np.sqrt(np.mean(frequencies**2))).tolist()
    assert not used.all()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The cat's Moon-light, 27.3 days.", "the cat's moon light 27.3 days"),
        ("U.S.A. 1,000 a1b snake_case me@example.org", "u.s.a 1,000 a1b snake_case me example.org"),
        ("Café CAFE\u0301 naïve İstanbul", "café café naïve istanbul"),
        ("聚类算法canopy很快。", "聚 类 算 法 canopy 很 快"),
        ("カタカナとひら 한국어 हिन्दी", "カタカナ と ひ ら 한국어 हिन्दी"),
        ("--- ___ 'quoted'", "quoted"),
    ],
)
def test_words_break_as_in_lucene(text, expected):
    assert [token for word in text.split() for token in tokens(word)] == expected.split()


def test_a_folder_of_files_equals_mahouts_seqdirectory(cli, tmp_path):
    fixture = CONFORMANCE / "seqfile" / "seqdirectory-mapreduce.seq"
    for name, text in parsed(fixture.with_suffix(".expected.jsonl").read_bytes()):
        (tmp_path / f"texts{name}").parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"texts{name}").write_bytes(text.encode())
    (tmp_path / "texts" / "empty.txt").touch()
    cli("seq2sparse -i texts -o out")
    cli("seq2sparse -o theirs -i", fixture)
    (terms, vectors), (their_terms, their_vectors) = result(), result("theirs")
    assert terms == their_terms == ["cat", "dog", "light", "moon", "sun"]
    assert not vectors.pop("/empty.txt").any()
    assert {name: row.tolist() for name, row in vectors.items()} == {
        name: row.tolist() for name, row in their_vectors.items()
    }


@pytest.mark.parametrize(
    ("choice", "terms"),
    [
        ("none", ["cat", "the", "was", "we"]),
        ("lucene", ["cat", "we"]),
        ("english", ["cat"]),
        ("words", ["the", "was", "we"]),
    ],
)
def test_stop_words(cli, tmp_path, choice, terms):
    write_documents(tmp_path / "texts", ["the cat", "we was"])
    (tmp_path / "words").write_text("Cat\n")
    cli(f"vectorize -i texts -o out -s 1 --stop-words {choice}")
    assert result()[0] == terms


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-ng 2", "n-grams"),
        ("-a my.Analyzer", "StandardAnalyzer"),
        ("-lnorm", "--norm"),
        ("-s 9999", "--minSupport"),
        ("-wt bm25", "tfidf or tf"),
    ],
)
def test_a_mistake_is_named(cli, texts, flags, cause):
    assert cause in cli("vectorize -i texts -o out", flags, fails=True).err


def test_words_seen_once_keep_different_documents_apart(cli):
    assert (
        "Dropped:        nothing" in cli("vectorize -o vectors -i", CASES / "rare_words.jsonl").out
    )
    cli("canopy -i vectors -o out -dm cosine -t1 0.05 -t2 0.05")
    assert len(clusters_in("out")) == 8


@pytest.mark.parametrize("split_size", [30, 1000])
def test_every_kind_of_drop_is_counted(cli, tmp_path, split_size):
    write_documents(
        tmp_path / "texts", ["the cat sat cat", "a dog sat, the dog", "sat one " + "x" * 256]
    )
    assert (
        "Dropped:        3 occurrence(s) of stop words,\n"
        "                1 occurrence(s) of words of more than 255 characters,\n"
        "                1 distinct term(s) seen fewer than 2 times,\n"
        "                1 distinct term(s) in too few or too many documents\n"
    ) in cli(f"seq2sparse -i texts -o out --split-size {split_size}").out


FIRMS = [
    ("a", 'Acme; "the" Tools, Ltd', "Leeds"),
    ("b", "#1 Bakery\nand Cafe", "York"),
    ("c", "", "Hull"),
]


@pytest.mark.parametrize("name", ["in.csv", "in.tsv", "in.parquet", "in.orc", "in.json"])
def test_text_comes_from_a_tables_columns(cli, tmp_path, name):
    rows = [dict(zip(("firm_id", "title", "town"), firm, strict=True)) for firm in FIRMS]
    if name == "in.json":
        (tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    elif name.endswith("sv"):
        with (tmp_path / name).open("w") as file:
            csv.writer(file, "excel" if "csv" in name else "excel-tab").writerows([rows[0], *FIRMS])
    else:
        (orc if "orc" in name else pq).write_table(pa.Table.from_pylist(rows), tmp_path / name)
    assert "--text-" in cli("vectorize -o out -i", name, fails=True).err
    cli("vectorize -o out --text-column title,town -i", name)
    found = [(key, len(vector["indices"])) for key, vector in records("out/tfidf-vectors")]
    assert found == [("a", 4), ("b", 4), ("c", 1)]


@pytest.mark.parametrize("header", ["", "class,review\n"])
def test_the_only_column_of_text_is_chosen_and_no_row_is_taken_for_a_header(cli, tmp_path, header):
    (tmp_path / "in.csv").write_text(header + "1,fine red wine\n0,sour red wine\n1,fine ale\n")
    assert "The text is the column" in cli("vectorize -q -o out -i in.csv").err
    assert len(records("out/tfidf-vectors")) == 3


def test_character_ngrams_bring_misspellings_together(cli, tmp_path):
    (tmp_path / "in.csv").write_text("name\nThe Johnson\nJonson\nQi\n")
    cli("vectorize -o out --char-ngrams 3 -wt tf -i in.csv")
    terms = [
        json.loads(line.split("\t")[0]) for line in Path("out/dictionary").read_text().splitlines()
    ]
    found = [{terms[at] for at in vector["indices"]} for _, vector in records("out/tfidf-vectors")]
    assert found[0] & found[1] == {" jo", "nso", "son", "on "}
    assert found[2] == {" qi", "qi "}
