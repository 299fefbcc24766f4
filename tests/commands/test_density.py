import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from tests.helpers import CONFORMANCE, SAMPLES, SHARED, blobs, needs_shared, records, write_points

WEKA_CASES = [
    *(
        CONFORMANCE / "weka" / name / "expected.json"
        for name in ("iris", "iris-canopy", "degenerate")
    ),
    *(
        pytest.param(SHARED / "conformance" / "weka" / name, marks=needs_shared)
        for name in (
            "weather/expected.json",
            "weather-weighted/expected.json",
            "labor/expected-skip-missing.json",
        )
    ),
]


def model_in(folder):
    return json.loads(Path(folder, "density-model.json").read_text())


def means_in(folder):
    return sorted([normal["mean"] for normal in row] for row in model_in(folder)["attributes"])


def scores(folder, field):
    return [value[field] for _, value in records(Path(folder, "scoredPoints"))]


def close_to(expected):
    return pytest.approx(np.array(expected), rel=1e-9, abs=1e-9)


def with_cluster_column(arff, assignments):
    head, _, body = arff.replace("@DATA", "@data").partition("@data")
    rows = [line for line in body.splitlines() if line.strip() and not line.startswith("%")]
    relation, _, rest = head.replace("@ATTRIBUTE", "@attribute").partition("\n@attribute")
    lines = (f"{cluster},{row}\n" for cluster, row in zip(assignments, rows, strict=True))
    return f"{relation}\n@attribute cluster numeric\n@attribute{rest}@data\n{''.join(lines)}"


@pytest.mark.parametrize("case", WEKA_CASES, ids=lambda case: case.parent.name)
@pytest.mark.parametrize("splits", [1, 5])
def test_wekas_answers(cli, tmp_path, case, splits):
    expected = json.loads(case.read_text())
    size = (tmp_path / "data.arff").write_text(
        with_cluster_column((case.parent / "data.arff").read_text(), expected["assignments"])
    )
    flags = f"--per-cluster --split-size {size // splits + 1} -i data.arff"
    cli(f"density --cluster-column cluster --min-std-dev {expected['minStdDev']} -o out", flags)
    model = model_in("out")
    assert model["priors"] == close_to(expected["priors"])
    assert model["logLikelihood"] == close_to(expected["logLikelihood"])
    for ours, theirs in zip(model["attributes"], expected["attributes"], strict=True):
        for own, their in zip(ours, theirs, strict=True):
            assert own.get("counts", own) == pytest.approx(
                their.get("counts", their), rel=1e-9, abs=1e-9
            )
    cli("density --model out -o again", flags)
    for folder in ("out", "again"):
        for field in ("logDensityPerCluster", "distribution", "logDensity"):
            assert np.array(scores(folder, field)) == close_to(expected[field])


@pytest.mark.parametrize("spelling", ["dense", "sparse", "shifted"])
def test_scores_follow_the_formula(cli, tmp_path, spelling):
    points = blobs(3, 40, 4, box=30) * (np.random.default_rng(0).random((120, 4)) < 0.8) + 1e9 * (
        spelling == "shifted"
    )
    sparse = [
        {"size": 4, "indices": np.flatnonzero(row).tolist(), "values": row[row != 0].tolist()}
        for row in points
    ]
    write_points(tmp_path / "points", sparse if spelling == "sparse" else points)
    cli("kmeans -i points -k 3 -cl -o clusters")
    cli("density -i points -c clusters -o out --split-size 2000")
    labels = np.array([key for key, _ in records("clusters/clusteredPoints")])
    model = model_in("out")
    joint = []
    for cluster, attributes in enumerate(model["attributes"]):
        members, (means, deviations) = (
            points[labels == cluster],
            np.array([list(a.values()) for a in attributes]).T,
        )
        assert means == pytest.approx(members.mean(axis=0), rel=1e-12)
        own = members.std(axis=0)
        assert deviations == pytest.approx(
            np.where(own > 1e-6, own, points.std(axis=0, ddof=1)), rel=1e-6
        )
        joint.append(
            stats.norm.logpdf(points, means, deviations).sum(axis=1)
            + np.log((len(members) + 1) / 123)
        )
    assert scores("out", "logDensity") == close_to(logsumexp(joint, axis=0))
    assert [key for key, _ in records("out/scoredPoints")] == np.argmax(joint, axis=0).tolist()


def test_a_missing_value_is_skipped_in_finding_the_nearest_centre(cli, tmp_path):
    (tmp_path / "whole.csv").write_text("x,y\n0,0\n10,100\n")
    (tmp_path / "gaps.csv").write_text("x,y\n0,0\n1,2\n9,\n?,90\n")
    cli("canopy -i whole.csv -o clusters -t1 1 -t2 1")
    cli("density -i gaps.csv -o out -c clusters")
    assert means_in("out") == [[0.5, 1], [9, 90]]


def test_k_means_skips_missing_values_too(cli, tmp_path):
    (tmp_path / "gaps.csv").write_text("x,y\n0,0\n2,\n,2\n100,100\n?,104\n102,\n")
    cli("density -i gaps.csv -o out -k 2")
    assert means_in("out") == [[1, 1], [101, 102]]


def test_a_text_column_is_modelled_only_if_named(cli):
    iris = SAMPLES / "iris.csv"
    cli("density -k 3 -o plain -i", iris)
    assert len(model_in("plain")["attributes"][0]) == 4
    cli("density -k 3 --columns petalwidth,class -o named -i", iris)
    assert list(model_in("named")["attributes"][0][1]["counts"]) == [
        "Iris-setosa",
        "Iris-versicolor",
        "Iris-virginica",
    ]
    cli("density --model named -o again -i", iris)
    assert scores("again", "logDensity") == scores("named", "logDensity")


def test_labels_of_another_program_sort_as_numbers_and_outliers_are_listed(cli, tmp_path):
    rows = [f"p{row},{(10, 2)[row % 2]},{row % 2 * 50 + row % 5}" for row in range(200)]
    (tmp_path / "table.csv").write_text("\n".join(["id,Group,x", *rows, "stray,,25"]))
    outcome = cli("density -i table.csv --cluster-column group -o out --split-size 700")
    assert model_in("out")["clusters"] == [2, 10]
    assert outcome.out.split("name):\n")[1].splitlines()[0].endswith("point 201  'stray'")
    assert records("out/scoredPoints")[0][1].keys() == {"name", "probability", "logDensity"}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "exactly one of"),
        ("-k 2 -c x", "exactly one of"),
        ("--model absent", "no model"),
        ("--cluster-column kind", "no column 'kind'"),
        ("-k 2 --min-std-dev 0", "--min-std-dev"),
    ],
)
def test_a_mistake_is_named(cli, flags, cause):
    assert cause in cli("density -o out -i", SAMPLES / "iris.csv", flags, fails=True).err
