import csv
import io
import json

import numpy as np
import pytest
from matplotlib.collections import LineCollection

import mr_canopy
from mr_canopy.core.clusters import Clusters
from mr_canopy.core.measures import Haversine
from mr_canopy.formats.results import pictures
from mr_canopy.formats.results.manifest import Manifest
from tests.helpers import CONFORMANCE, SAMPLES, blobs, snapshot, write_points

MAHOUTS = CONFORMANCE / "seqfile" / "canopy-output"


@pytest.fixture
def example(cli, tmp_path):
    cli("canopy -dm manhattan -t1 30.2 -t2 5.3 -cl -o out -i", SAMPLES / "example.jsonl")
    (tmp_path / "terms").write_text('"cat"\t0\n"dog"\t1\n"sun"\t2\n')


def test_text_is_what_mahout_prints(cli):
    assert cli(
        "clusterdump -of TEXT -sp 1 -i",
        MAHOUTS / "clusters-0-final",
        "-p",
        MAHOUTS / "clusteredPoints",
    ).out == (
        '{"identifier":"C-0","r":[0.495,0.495,0.495],"c":[1.429,1.429,1.429],"n":7}\n'
        "\tWeight : [props - optional]:  Point:\n"
        "\t0.9554317548746518 : [distance=1.2857142857142858]: [1.0,1.0,1.0]\n"
        '{"identifier":"C-1","r":[],"c":[17.0,17.0,17.0],"n":3}\n'
        "\tWeight : [props - optional]:  Point:\n"
        "\t0.9794721407624634 : [distance=0.0]: [17.0,17.0,17.0]\n"
    )


def test_top_terms(cli, example):
    assert cli("clusterdump -i out/clusters-*-final -d terms -dt text -n 1 -b 20").out.splitlines()[
        :3
    ] == [
        ':{"identifier":"C-0",',
        "\tTop Terms: ",
        "\t\tcat                                     =>  1.4285714285714286",
    ]


def test_a_mahout_script_that_asks_for_an_evaluation_goes_on(cli, example):
    outcome = cli("clusterdump -i out -b 100 --evaluate -dm cosine")
    assert "C-0" in outcome.out
    assert "silhouette" in outcome.err


def test_json(cli, example):
    cli("clusterdump -i out -p out/clusteredPoints -d terms -n 2 -sp 1 -of json -o dump.json")
    with open("dump.json") as lines:
        assert json.loads(lines.readlines()[1]) == {
            "top_terms": [{"cat": 17.0}, {"dog": 17.0}],
            "cluster": {
                "identifier": "C-1",
                "r": [],
                "c": [{"cat": 17.0}, {"dog": 17.0}, {"sun": 17.0}],
                "n": 3,
            },
            "cluster_id": 1,
            "points": [
                {
                    "weight": "1.0",
                    "vector_name": "p2",
                    "point": [{"cat": 17.0}, {"dog": 17.0}, {"sun": 17.0}],
                }
            ],
        }


def test_csv_keeps_names_as_text(cli, tmp_path):
    names = ["plain", "-7", "=1+1", "@SUM(A1)", " +x", 'a,"b"\nc', "\tx", "a;=b"]
    (tmp_path / "points").write_text("".join(f"{json.dumps(name)}\t[1]\n" for name in names))
    cli("canopy -i points -o out -t1 1 -t2 1 -cl")
    [row] = csv.reader(io.StringIO(cli("clusterdump -i out -p out -of CSV").out))
    assert row == ["0", "plain", "-7", "'=1+1", "'@SUM(A1)", "' +x", 'a,"b"\nc', "'\tx", "a;'=b"]


def test_members_are_grouped_by_cluster_in_input_order(cli, tmp_path):
    write_points(tmp_path / "points", [[row % 3 * 10] for row in range(30)] + [[99]])
    cli("canopy -i points -o out -t1 1 -t2 1 -cl --split-size 100")
    rows = cli("clusterdump -i out -p out -of CSV").out.splitlines()
    assert rows == [
        *(",".join([str(at), *(f"p{row}" for row in range(at, 30, 3))]) for at in range(3)),
        "3,p30",
    ]


def test_a_result_opens_without_the_users_own_measure(cli, example, tmp_path):
    manifest = tmp_path / "out" / "clusters-0-final" / "_manifest.json"
    manifest.write_text(manifest.read_text().replace("manhattan", "gone:distance"))
    assert "C-0: 7 points" in cli("clusterdump -i out").out


def test_the_output_may_not_replace_an_input(cli, example):
    before = snapshot("out")
    for target in ("out/clusters-0-final/part-00000", "out/clusteredPoints/part-00000", "terms"):
        assert (
            "would change the input"
            in cli(f"clusterdump -i out -p out -d terms -o {target}", fails=True).err
        )
    assert snapshot("out") == before


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-of GRAPH_ML", "--plot"),
        ("-of TEXT --top 1", "drop --top"),
        ("--plot x.doc", ".png"),
        ("-d absent", "does not exist"),
    ],
)
def test_a_mistake_is_named(cli, example, flags, cause):
    assert cause in cli("clusterdump -i out", flags, fails=True).err


@pytest.mark.parametrize(
    ("dimensions", "measure", "rings"),
    [(2, "manhattan", 2), (2, "cosine", 0), (1, "euclidean", 0), (5, "euclidean", 0)],
)
def test_rings_are_drawn_only_where_they_are_true(
    tmp_path, monkeypatch, dimensions, measure, rings
):
    figures, draw = [], pictures.clusters_picture
    monkeypatch.setattr(
        pictures, "clusters_picture", lambda *parts: figures.append(draw(*parts)) or figures[-1]
    )
    source = write_points(tmp_path / "points", blobs(3, 20, dimensions))
    mr_canopy.canopy(
        source,
        tmp_path / "out",
        t1=1 if measure == "cosine" else 9,
        t2=0.5 if measure == "cosine" else 6,
        measure=measure,
        clustering=True,
    )
    result = mr_canopy.clusterdump(
        tmp_path / "out", io.StringIO(), points=tmp_path / "out", plot=tmp_path / "plot.svg"
    )
    drawn = [part for part in figures[0].axes[0].collections if isinstance(part, LineCollection)]
    assert len(drawn) == rings
    for ring, threshold in zip(drawn, (9, 6), strict=False):
        assert abs(ring.get_segments()[0] - result.clusters.centers[0]).sum(
            axis=1
        ) == pytest.approx(threshold)
    assert "<svg" in (tmp_path / "plot.svg").read_text()


def test_places_are_drawn_as_on_a_map():
    places = np.array([[-20.0, 179.0], [-10.0, -179.0]])
    manifest = Manifest(Haversine(), 2)
    figure = pictures.clusters_picture(Clusters.at(places), manifest, places, np.arange(2))
    assert figure.axes[0].collections[0].get_offsets().tolist() == [[179, -20], [181, -10]]


def test_sparse_clusters_are_projected(cli, tmp_path):
    cli("canopy -dm cosine -t1 0.9 -t2 0.8 -cl -o out -i", SAMPLES / "sparse.jsonl")
    cli("clusterdump -i out -p out --plot plot.svg")
    assert "principal component 1" in (tmp_path / "plot.svg").read_text()


def test_by_default_it_says_what_each_cluster_is(cli, tmp_path):
    rows = ["id,age,visits,steady", "a,20,9,5.5", "b,21,9,5.5", "c,25,9,5.5", "\x1b[d,60,9,5.5"]
    (tmp_path / "a.csv").write_text("\n".join(rows))
    cli("canopy -i a.csv -o out -dm euclidean -t2 9 --table csv")
    assert cli("clusterdump -i out -sp 2").out.splitlines() == [
        "2 clusters of 4 points, by euclidean distance",
        "",
        "C-0: 3 points (75.0%)",
        "  centre:     age 22, visits 9, steady 5.5",
        "  stands out: age is low (22 against 60)",
        "  nearest:    b, a",
        "",
        "C-1: 1 point (25.0%)",
        "  centre:     age 60, visits 9, steady 5.5",
        "  stands out: age is high (60 against 22)",
        r"  nearest:    '\x1b[d'",
    ]


def test_the_largest_clusters_come_first_and_the_rest_are_counted(cli, tmp_path):
    write_points(tmp_path / "points", [[10 * at] for at in range(50)] + [[2020]] * 2000)
    cli("canopy -i points -o out -t1 1 -t2 1")
    lines = cli("clusterdump -i out").out.splitlines()
    assert lines[2:4] == ["C-50: 2,000 points (97.6%)", "  centre:     dimension 0 2020"]
    assert "C-0: 1 point (<0.1%)" in lines
    assert lines[-1] == "Not shown: 11 more clusters with 11 points (0.5%). --top 51 shows all."
    assert cli("clusterdump -i out --top 51").out.count("\nC-") == 51


@pytest.mark.parametrize("flag", ["-cl", "--table csv", "--table parquet"])
def test_members_show_their_labels_and_titles(cli, tmp_path, flag):
    rows = [
        f"{100 + at},oil no. {at},{'north' if at < 27 else 'south'},{'ab'[at % 2]},{x + at / 100}"
        for at, x in enumerate([0] * 30 + [50] * 20)
    ]
    (tmp_path / "a.csv").write_text("\n".join(["id,product,region,batch,acid", *rows]))
    cli("canopy -i a.csv -o out -dm euclidean -t2 9", flag)
    lines = cli("clusterdump -i out -sp 1").out.splitlines()
    assert lines[5] == "  labels:     region is north (90% against 0%)"
    assert lines[6] in ("  nearest:    oil no. 14 (114)", "  nearest:    oil no. 15 (115)")


def test_places_have_a_spread_in_km_even_at_the_date_line(cli, tmp_path):
    (tmp_path / "a.csv").write_text("lat,lon\n0,179.5\n0,-179.5\n40,-100\n")
    cli("canopy -i a.csv -o out -dm haversine -t2 500")
    shown = cli("clusterdump -i out").out
    assert "about 56 km from the centre" in shown
    assert "stands out" not in shown


def test_embeddings_are_not_described_by_single_dimensions(cli, tmp_path):
    write_points(tmp_path / "points", [[value] * 100 for value in (0, 0, 0, 1, 1, 5)])
    cli("canopy -i points -o out -dm euclidean -t2 1")
    outcome = cli("clusterdump -i out")
    assert outcome.out.splitlines()[2:5] == [
        "C-0: 3 points (50.0%)",
        "  most like:  C-1, whose centre is 10 away",
        "",
    ]
    assert "--table" in outcome.err
