"""With T3 and T4 left out, the merge must not collapse the mappers' canopies."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_digits

import mr_canopy
from tests import obvious
from tests.helpers import SHARED, blobs, clusters_in, needs_shared, write_points

DIGITS = "canopy -i digits -dm euclidean -t1 42 -t2 36"


@pytest.fixture
def digits(tmp_path):
    write_points(tmp_path / "digits", load_digits().data)


def stored_thresholds(folder):
    return json.loads(Path(folder, "clusters-0-final", "_manifest.json").read_text())["thresholds"]


@pytest.mark.parametrize("split_size", [10**9, 150_000, 40_000])
def test_digits_keep_their_canopies_on_every_runner(cli, digits, split_size):
    flags = f"{DIGITS} --split-size {split_size}"
    outcome = cli(flags, "-o out")
    used = stored_thresholds("out")
    assert len(clusters_in("out")) >= 10
    assert f"T3 {used['t3']:g}, T4 {used['t4']:g}" in outcome.out
    cli(flags, "-o inline -r inline")
    cli(flags, f"-o again -t3 {used['t3']} -t4 {used['t4']}")
    centers = ([c["center"] for c in clusters_in(name)] for name in ("out", "inline", "again"))
    assert len(set(map(str, centers))) == 1


@pytest.mark.parametrize("given", ["-t3 42", "-t4 36", "-t3 42 -t4 36"])
def test_with_t3_or_t4_the_answer_is_mahouts(cli, digits, given):
    cli(DIGITS, "-o out", given)
    assert len(clusters_in("out")) == 3


@pytest.mark.parametrize("seed", range(6))
def test_no_more_than_half_of_the_spread_is_lost(tmp_path, seed):
    points = blobs(6, 40, 12, seed=seed, box=1.5)
    path, distance = write_points(tmp_path / "points", points), obvious.measures(12)["euclidean"][1]
    members = obvious.canopy_members(points.tolist(), distance, 7, 6)
    mapped = [points[rows].mean(axis=0).tolist() for rows in members]

    def cost(centers):
        return sum(obvious.nearest(center, centers, distance)[1] ** 2 for center in mapped)

    result = mr_canopy.canopy(path, tmp_path / "out", t1=7, t2=6, measure="euclidean")
    assert result.thresholds["t4"] < 6
    assert cost(result.clusters.centers.tolist()) <= cost([np.mean(mapped, axis=0).tolist()]) / 2


def test_one_cloud_in_many_splits_stays_one_canopy(cli, tmp_path):
    write_points(tmp_path / "points", blobs(1, 3000, 4))
    assert "from 13 splits" in cli("canopy -i points -o out -t1 400 -t2 300 --split-size 11500").out
    assert (len(clusters_in("out")), stored_thresholds("out")["t4"]) == (1, 300)


@needs_shared
def test_sentence_embeddings_keep_their_canopies(cli):
    cli("canopy -o out -dm cosine -t1 0.856 -t2 0.856 -i", SHARED / "data" / "dbpedia14-minilm.npy")
    assert len(clusters_in("out")) >= 10


def test_the_job_alone_and_the_trace_use_the_same_thresholds(cli, digits):
    trace = cli(DIGITS, "-o out --trace").out
    used = stored_thresholds("out")
    assert f"centres: euclidean, thresholds {used['t3']:g} and {used['t4']:g}" in trace
    job = mr_canopy.CentroidJob(["-dm", "euclidean", "--t1", "42", "--t2", "36", "digits"])
    with job.make_runner() as runner:
        runner.run()
        found = [canopy for _, canopy in job.parse_output(runner.cat_output())]
    assert (len(found), found[0]["manifest"]["thresholds"]) == (len(clusters_in("out")), used)
