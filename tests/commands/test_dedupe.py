"""`dedupe` gives what the obvious loop gives."""

import csv
import json
import sys
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

import mr_canopy
from mr_canopy.core.duplicates import blocking, keeping, pairs
from mr_canopy.driver import pair_search
from mr_canopy.driver.session import Input
from mr_canopy.formats.layout import Layout
from tests import obvious
from tests.core.cases import KINDS, awkward_points, spelled
from tests.helpers import SAMPLES, snapshot, with_copies, write_points

CALLS = []


def same_label(earlier, later):
    CALLS.append((earlier, later))
    return earlier["label"] == later["label"]


def found_in(table):
    rows = zip(table.keep, table.distance, table.duplicate_of, strict=True)
    return [None if keep else (pytest.approx(d, rel=1e-11), row) for keep, d, row in rows]


@pytest.fixture
def tiny_pieces(monkeypatch):
    """So that a few rows are crowded, fill several pieces and wait on disk."""
    monkeypatch.setattr(pairs, "_MOST_NEIGHBOURS", 2)
    monkeypatch.setattr(keeping, "_STEP", 7)
    monkeypatch.setattr(Layout, "chunk_bytes", 500)
    sizes = {"rows.SENT": 200, "rows._HELD": 900, "pairs._PIECE": 400, "pairs._RECEIVED": 1200}
    for name, size in sizes.items():
        monkeypatch.setattr(f"mr_canopy.passes.{name}_VALUES", size)


@pytest.mark.parametrize("name", obvious.MEASURE_NAMES[:-1])
@pytest.mark.parametrize("kind", KINDS)
def test_the_obvious_loop(name, kind, request):
    rng = np.random.default_rng(zlib.crc32(f"{name} {kind}".encode()))
    dimensions = int(rng.choice([2, 3, 9, 70]))
    measure, distance = obvious.measures(dimensions)[name]
    points = awkward_points(kind, rng, 80 if dimensions < 70 else 40, dimensions)
    rows = points.tolist()
    apart = sorted({distance(rows[0], row) for row in rows[1:]} | {distance(*rows[1:3])})
    within = max(apart[int(rng.uniform(0.05, 0.4) * len(apart))], 4 * measure.noise)
    spelling = rng.choice(["dense", "sparse", "wide" if measure.treats_columns_alike else "sparse"])
    expected = obvious.originals(rows, distance, within)
    for is_tiny in (False, True):
        if is_tiny:
            request.getfixturevalue("tiny_pieces")
        given = spelled(points, spelling)
        if spelling == "wide":
            given.resize((len(rows), 10**9))
        result = mr_canopy.dedupe(given, within=within, measure=measure, runner="inline")
        assert result.exact and found_in(result.assignments) == expected


@pytest.mark.parametrize("name", ["euclidean", "manhattan", "chebyshev", "cosine", "tanimoto"])
@pytest.mark.parametrize("dimensions", [2, 4, 150])
def test_many_canopies_with_a_full_margin_miss_no_pair(name, dimensions, monkeypatch):
    monkeypatch.setattr(blocking, "_QUICK", 0)
    monkeypatch.setattr(blocking, "_ROW", -1e3)  # as though sending rows cost nothing
    measure, points = (
        obvious.measures(dimensions)[name][0],
        with_copies(1200, dimensions, spread=0.05),
    )
    first, second = np.triu_indices(len(points), 1)
    distances = np.concatenate(
        [
            measure.between(np.tile(p, (len(points) - at - 1, 1)), points[at + 1 :])
            for at, p in enumerate(points[:-1])
        ]
    )
    within = np.sort(distances)[200]
    result = mr_canopy.dedupe(points, within=within, measure=measure, recall=1, pairs=True)
    found = pd.read_parquet(result.pairs_folder)
    assert result.exact and result.canopies > 1
    close = distances < within
    assert sorted(map(tuple, found.values)) == sorted(
        zip(first[close], second[close], distances[close], strict=True)
    )


@pytest.mark.parametrize("recall", [0.99, 0.8])
@pytest.mark.parametrize("spelling", ["dense", "sparse"])
def test_the_recall_is_met_and_estimated(monkeypatch, recall, spelling):
    monkeypatch.setattr(blocking, "_QUICK", 0)
    monkeypatch.setattr(blocking, "_VALUE", 0)
    points = with_copies(6000, 130, spread=0.4)
    given = points if spelling == "dense" else sparse.csr_array(np.pad(points, ((0, 0), (0, 900))))
    result = mr_canopy.dedupe(given, within=0.3, measure="euclidean", recall=recall, pairs=True)
    true = result.pairs / (pdist(points) < 0.3).sum()
    assert not result.exact and result.comparisons_saved > 0.5
    assert true >= recall and result.recall == pytest.approx(
        true, abs=0.01 if recall > 0.9 else 0.03
    )
    # Real embeddings lose up to three times as many pairs as the estimate says.
    assert 3 * (1 - result.recall) < 1 - recall


def test_no_split_runner_or_core_changes_the_answer(cli, monkeypatch):
    monkeypatch.setattr(blocking, "_QUICK", 0)
    monkeypatch.setattr(blocking, "_VALUE", 0)
    points = with_copies(4000, 100, spread=0.4)
    points[::9] = points[0] + np.random.default_rng(0).normal(0, 0.02, points[::9].shape)
    np.save("a.npy", points)
    command = "dedupe -i a.npy -dm euclidean --within 0.3 --recall 0.7 --json -o"
    assert not json.loads(cli(command, "one -r inline").out)["exact"]
    cli(command, "many --split-size 200000")
    cli(command, "sent --split-size 2000000 -- --python-bin", sys.executable)
    assert snapshot("one") == snapshot("many")
    assert mr_canopy.load("sent").assignments.equals(mr_canopy.load("one").assignments)


def test_groups_do_not_chain_and_the_original_is_the_nearest(cli, tmp_path):
    (tmp_path / "a").write_text("id,x\na,0\nb,0.9\nc,1.8\nd,0.95\ne,2.9\nf,?\n")
    shown = cli("dedupe -i a -o out -dm euclidean --within 1 --pairs --skip-bad-records").out
    assert "Kept:           3" in shown and "Recall:         exact" in shown
    table = pd.read_csv("out/assignments/part-00000.csv").fillna("")
    assert list(table) == ["id", "x", "keep", "duplicate_of", "distance"]
    assert list(table.keep) == [True, False, True, False, True, True]
    assert list(table.duplicate_of) == ["", "a", "", "c", "", ""]
    found = pd.read_csv("out/pairs/part-00000.csv")
    assert list(found.a + found.b) == ["ab", "bc", "ad", "bd", "cd"]
    cli("dedupe -i a -o out -ow --within 1 --skip-bad-records")
    assert not Path("out/pairs").exists()


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize(
    "ids",
    [
        pa.array([5, 7], pa.int32()),
        pa.array([2**62 + 1, 2]),
        pa.array(["007", "8"]),
        pa.array([b"\xff", b"a"]),
    ],
)
def test_duplicate_of_has_the_type_of_the_id(cli, ids, format):
    pq.write_table(pa.table({"id": ids, "x": [1.0, 1.0]}), "a")
    cli("dedupe -i a -o out --within 1 --pairs --table", format)
    part = Path(f"out/assignments/part-00000.{format}")
    if format == "parquet":
        first, second = pq.read_table(part).to_pylist()
    else:
        lines = part.read_text().splitlines()
        first, second = map(json.loads, lines) if format == "jsonl" else csv.DictReader(lines)
    assert second["duplicate_of"] == ("ff" if first["id"] == b"\xff" else first["id"])


def test_rows_with_no_name_go_by_file_and_row(cli, tmp_path):
    write_points(tmp_path / "in" / "a", [[1, 0], [0, 0], [0, 1]], names=False)
    write_points(tmp_path / "in" / "b", [[0, 0], [0, 5], [1, 1], [2, 2]], names=False)
    assert "2 zero vector(s)" in cli("dedupe -i in -o out -dm cosine --within 1e-9").err
    dropped = mr_canopy.load("out").assignments.query("~keep")
    named = dropped[["row", "duplicate_of", "duplicate_of_file"]].values.tolist()
    assert named == [[1, 2, "in/a"], [3, 2, "in/b"]]


@pytest.mark.parametrize("is_crowded", [False, True])
def test_confirm_sees_only_close_pairs_with_their_labels(request, is_crowded):
    if is_crowded:
        request.getfixturevalue("tiny_pieces")
    rng, distance = np.random.default_rng(0), obvious.measures(1)["euclidean"][1]
    frame = pd.DataFrame({"x": rng.uniform(0, 10, 90), "label": rng.integers(3, size=90)})
    CALLS.clear()
    flags = {"confirm": f"{__name__}:same_label", "runner": "inline", "measure": "euclidean"}
    result = mr_canopy.dedupe(frame, within=0.8, **flags)
    expected = obvious.originals(
        frame[["x"]].values, distance, 0.8, lambda a, b: frame.label[a] == frame.label[b]
    )
    assert found_in(result.assignments) == expected
    assert CALLS and all(abs(a["vector"][0] - b["x"]) < 0.8 for a, b in CALLS)


@pytest.mark.parametrize("shape", ["copies", "near copies", "trace"])
def test_crowds_are_settled_with_few_distances(shape, monkeypatch):
    measured, distances = [], pairs.Rule.distances
    monkeypatch.setattr(
        pairs.Rule, "distances", lambda *given: measured.append(len(given[2])) or distances(*given)
    )
    points = np.ones((20_000, 3))
    points[:, 0] += {
        "copies": 0,
        "near copies": np.sin(np.arange(20_000)) / 9,
        "trace": np.arange(20_000) / 1024,
    }[shape]
    result = mr_canopy.dedupe(points, within=1, measure="euclidean", runner="inline")
    originals = np.arange(20_000) // 1024 * 1024 if shape == "trace" else np.zeros(20_000)
    assert list(result.assignments.duplicate_of.fillna(result.assignments.row)) == list(originals)
    assert sum(measured) < 5 * len(points)


@pytest.mark.parametrize("jitter", [0, 0.01])
def test_too_many_pairs_are_refused_before_they_are_sought(jitter, monkeypatch):
    monkeypatch.setattr(pair_search, "FindPairs", None)
    points = np.random.default_rng(0).normal(1, jitter, (30_000, 3))
    with pytest.raises(mr_canopy.CanopyError, match="more than 50,000,000 close pairs"):
        mr_canopy.dedupe(points, within=1, pairs=True)


def test_one_crowd_with_a_few_too_many_pairs_is_refused_too(monkeypatch):
    monkeypatch.setattr(pair_search, "FindPairs", None)
    rng = np.random.default_rng(0)
    points = np.vstack([rng.uniform(0, 1000, (400_000, 3)), rng.normal(0, 0.001, (11_500, 3))])
    with pytest.raises(mr_canopy.CanopyError, match="a sample points to"):
        mr_canopy.dedupe(points, within=0.1, measure="euclidean", pairs=True)


def test_the_choices_among_texts_show_the_texts(cli):
    cli("vectorize -o vectors --text-column shop,street -i", SAMPLES / "addresses.csv")
    assert "Harbour Bakery, 12 Quay Street, Eastwick" in cli("dedupe -i vectors", fails=True).out


def test_with_no_distance_it_shows_some_and_asks(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(Layout, "chunk_bytes", 10)
    write_points(tmp_path / "a", [[0], [0], [10], [10.5], [30], [33], [90]])
    refusal = cli("dedupe -i a -dm euclidean --split-size 30", fails=True)
    assert "pass it as --within" in refusal.err
    lines = [line.split() for line in refusal.out.splitlines()[5:]]
    assert lines[:2] == [
        ["0.051", "1", "p0", "and", "p1", "(0)"],
        ["0.51", "2", "p2", "and", "p3", "(0.5)"],
    ]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--within 0 -o out", "for exact copies"),
        ("--within 1", "needs -o"),
        ("--within 1 -o out --recall 99", "a share"),
        ("--within 1 -o out --confirm no:such", "cannot load"),
        ("--within 1 -o out --confirm math:sqrt", "failed: TypeError"),
        ("--within 1 -o out -dm tests.obvious:canberra", "--confirm"),
    ],
)
def test_a_mistake_is_named(cli, tmp_path, flags, cause):
    write_points(tmp_path / "a", [[0], [0]])
    assert cause in cli("dedupe -i a", flags, fails=True).err
    assert not Path("out").exists()


@pytest.mark.parametrize("flags", ["--pairs", f"--confirm {__name__}:same_label"])
def test_wide_rows_go_as_sketches_and_are_measured_afterwards(cli, monkeypatch, flags):
    monkeypatch.setattr(pair_search, "_BUCKET_VALUES", 100_000)
    monkeypatch.setattr(blocking, "_MOST_LEFT", 99)
    monkeypatch.setattr(blocking, "_VALUE", 0)
    monkeypatch.setattr(Layout, "chunk_bytes", 200_000)
    points, labels = with_copies(1200, 300, spread=0.2), np.arange(1200) % 2
    points[::6] = points[0] + np.random.default_rng(0).normal(0, 0.005, points[::6].shape)
    points[7] = 0
    pd.DataFrame({"vector": list(points), "label": labels}).to_parquet("a")
    runs, run = [], Input.run
    monkeypatch.setattr(
        Input, "run", lambda *given, **more: runs.append(given[1].title) or run(*given, **more)
    )
    cli("dedupe -i a -o out -dm euclidean --within 0.15 --split-size 900000", flags)
    assert "Measuring pairs" in runs and ("Settling crowded rows" in runs) == ("confirm" in flags)
    distances = squareform(pdist(points))
    agrees = (lambda a, b: labels[a] == labels[b]) if "confirm" in flags else (lambda a, b: True)
    expected = obvious.originals(range(1200), lambda a, b: distances[a, b], 0.15, agrees)
    assert found_in(mr_canopy.load("out").assignments) == expected


def test_pairs_that_are_all_barely_close_get_a_wider_overlap(monkeypatch, caplog):
    monkeypatch.setattr(blocking, "_QUICK", 0)
    monkeypatch.setattr(blocking, "_VALUE", 0)
    caplog.set_level("INFO", "mr_canopy")
    first, moves = (with_copies(3000, 100, seed, spread=9) for seed in (0, 1))
    first, moves = (some / np.linalg.norm(some, axis=1)[:, None] for some in (first, moves))
    points = np.vstack([first, first + 0.29 * moves])
    result = mr_canopy.dedupe(points, within=0.3, measure="euclidean", recall=0.95, pairs=True)
    assert "will overlap more" in caplog.text
    assert result.pairs >= 0.95 * (pdist(points) < 0.3).sum()


def test_places_across_the_date_line():
    places = [[10, 179.9999], [50, 8], [10, -179.9999], [90, 0], [90, 120]]
    found = mr_canopy.dedupe(places, within=0.1, measure="haversine").assignments
    assert list(found.duplicate_of.fillna(-1)) == [-1, -1, 0, -1, 3]


def test_the_choices_differ_and_show_what_their_rows_say(cli, tmp_path):
    places = [0, 0, 0, 1, 100, 200, 300, 400, 500, 600]
    rows = "".join(f"shop-{at},{x}\n" for at, x in enumerate(places))
    (tmp_path / "in.csv").write_text(f"sign,x\n{rows}")
    choices = mr_canopy.dedupe(tmp_path / "in.csv", measure="euclidean").choices
    assert [choice.dropped for choice in choices] == [2, 3, 4, 9]
    assert choices[1].texts == ("shop-0", "shop-3")
    assert "shop-3" in cli("dedupe -i in.csv -dm euclidean", fails=True).out


@pytest.mark.parametrize("measure", ["euclidean", "haversine"])
def test_the_distance_that_is_offered_for_exact_copies_works(cli, tmp_path, measure):
    write_points(tmp_path / "in", [[10, 20], [10, 20], [11, 20]])
    command = f"dedupe -i in -o out -dm {measure} --within"
    offered = cli(command, "0", fails=True).err.split()[-1]
    assert "Dropped:        1," in cli(command, offered).out
