"""Columns in mixed units, with gaps, or on the Earth."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score

import mr_canopy
from mr_canopy.core.measures import Haversine
from mr_canopy.core.search import Search
from tests import obvious
from tests.helpers import CASES, CONFORMANCE, clusters_in, points_in, write_points

WINE = CONFORMANCE / "classic" / "wine" / "wine.csv"


def measure_of(result):
    [manifest] = Path(result).glob("clusters-*-final/_manifest.json")
    return json.loads(manifest.read_text())["measure"]


def test_wine_needs_no_flags_and_its_centres_keep_their_units(cli):
    assert "standardised" in cli("kmeans -k 3 -cl -q -o out -i", WINE).err
    found = [(key, point["labels"]["class"]) for key, point in points_in("out")]
    assert adjusted_rand_score(*zip(*found, strict=True)) > 0.85
    table = np.loadtxt(WINE, delimiter=",", skiprows=1, usecols=range(13))
    assert measure_of("out")["weights"] == pytest.approx(1 / table.var(axis=0), rel=1e-9)
    assert min(cluster["center"][-1] for cluster in clusters_in("out")) > 400
    cli("kmeans -c out -o again -i", WINE)
    assert measure_of("again") == measure_of("out")


def test_one_large_column_does_not_decide(cli):
    cli("kmeans -k 3 -o out -i", CASES / "scales.csv")
    assert [cluster["n"] for cluster in clusters_in("out")] == [20] * 3


@pytest.mark.parametrize("flags", ["-dm euclidean", "-t2 1e8", "--scale none"])
def test_what_the_user_chose_stands(cli, flags):
    notices = cli("canopy -q -o out", flags, "-i", CASES / "scales.csv").err
    assert "weights" not in measure_of("out")
    assert ("The column 'income' varies" in notices) != ("none" in flags)


def test_pixels_are_not_standardised(cli, tmp_path):
    np.savetxt(tmp_path / "digits.csv", load_digits().data, "%d", ",")
    cli("canopy -k 10 -i digits.csv -o out")
    assert measure_of("out") == {"name": "squaredeuclidean"}


def test_scale_follows_the_measure_and_not_the_splits(cli, tmp_path):
    points = np.random.default_rng(0).normal(1e6, [1, 50, 0], (3000, 3))
    write_points(tmp_path / "in", points)
    command = "canopy -k 2 -i in --scale standard"
    cli(command, "-dm manhattan -o one")
    cli(command, "-dm manhattan -o many --split-size 20000")
    assert measure_of("one") == measure_of("many")
    assert measure_of("one")["weights"] == pytest.approx([*(1 / points[:, :2].std(axis=0)), 1])
    assert "euclidean or manhattan" in cli(command, "-dm cosine -o no", fails=True).err


def test_missing_values_take_the_first_runs_means(cli, tmp_path):
    (tmp_path / "old.csv").write_text("x,y\n1,10\n3,\nNA,30\n")
    (tmp_path / "new.csv").write_text("x,y\n100,\n")
    assert "2 missing value(s)" in cli("canopy -k 1 -cl -i old.csv -o old --missing mean").err
    assert [point["vector"] for _, point in points_in("old")] == [[1, 10], [3, 20], [2, 30]]
    cli("kmeans -c old -cl -i new.csv -o new")
    assert points_in("new")[0][1]["vector"] == [100, 20]
    assert "missing" in cli("kmeans -c old -i new.csv -o no --missing refuse", fails=True).err


@pytest.mark.parametrize(
    "command",
    [
        "canopy -t2 100 --split-size 300",
        "canopy -t2 100 -xm sequential",
        "canopy -t2 100 --algorithm classic",
        "canopy",
        "kmeans -k 2",
    ],
)
def test_places_at_the_date_line(cli, command):
    cli(command, "-dm haversine -cl -o out -i", CASES / "dateline.csv")
    assert len(clusters_in("out")) == 2
    assert max(point["distance"] for _, point in points_in("out")) < 50
    assert max(max(cluster["radius"]) for cluster in clusters_in("out")) < 1


def test_a_ring_has_its_centre_at_the_pole_whatever_the_order_of_the_columns(cli, tmp_path):
    rows = "".join(f"{longitude},{longitude % 7},89.5\n" for longitude in range(-180, 180, 30))
    (tmp_path / "in.csv").write_text("Lng,depth,Lat\n" + rows)
    cli("canopy -dm haversine -t2 500 -i in.csv -o out")
    assert clusters_in("out")[0]["center"][0] == pytest.approx(90)


def test_a_place_that_is_not_on_earth_is_refused(tmp_path):
    source = write_points(tmp_path / "in", [[178.4, -18.1]])
    with pytest.raises(mr_canopy.CanopyError, match="latitude and then longitude"):
        mr_canopy.canopy(source, tmp_path / "out", measure="haversine", t2=1)


@pytest.mark.parametrize("count", [30, 1500])
@pytest.mark.parametrize("box", [(90, 180), (1e-4, 1e-4)])
def test_searches_agree_with_the_obvious_distance(count, box):
    rng = np.random.default_rng(count)
    centers, points = (rng.uniform(-1, 1, (rows, 2)) * box for rows in (count, 60))
    points[:3] = centers[0], (90, 0), (-centers[1, 0], centers[1, 1] + 180)
    table = np.array([[obvious.great_circle(a, b) for b in centers] for a in points])
    search = Search(Haversine(), centers)
    assert search.nearest(points)[1] == pytest.approx(table.min(axis=1), rel=1e-7, abs=1e-9)
    for radius in (np.median(table) / 3, 1.1 * math.pi * Haversine.RADIUS):
        found = {pair for p in search.within(points, radius) for pair in zip(*p[:2], strict=True)}
        assert found == set(zip(*np.nonzero(table < radius), strict=True))
