"""What a result remembers of its input and measure, and what it is never trusted with."""

import json
import sys
from pathlib import Path

import pytest

import mr_canopy
from tests.helpers import CASES, SAMPLES, clusters_in, points_in, records, snapshot

EXAMPLE = SAMPLES / "example.jsonl"
TABLE = "x,y,z\n0,100,7\n1,101,7\n50,0,7\n51,1,7\n"


@pytest.fixture
def stored(cli, tmp_path):
    (tmp_path / "a.csv").write_text(TABLE)
    cli("canopy -i a.csv --columns x,y -t1 9 -t2 9 -o canopies")
    cli("density -i a.csv -c canopies -o model")


@pytest.mark.parametrize(
    "command", ["kmeans -cl -c canopies", "density --model model", "density -c canopies"]
)
def test_stored_columns_are_matched_by_name(cli, stored, command):
    cli(command, "-i a.csv -o plain")
    for columns in ("y,x", "Y,1"):
        cli(command, f"-i a.csv -o out -ow --columns {columns}")
        assert snapshot("out") == snapshot("plain")
    failure = cli(command, "-i a.csv -o other --columns x,z", fails=True).err
    assert "the stored columns are x, y, but --columns gives x, z" in failure


def test_a_renamed_column_stands_in_for_the_one_that_is_gone(cli, tmp_path, stored):
    (tmp_path / "b.csv").write_text(TABLE.replace("x", "east"))
    outcome = cli("kmeans -c canopies -i b.csv -o out --columns y,east")
    assert "'east' stands in for 'x'" in outcome.err
    assert [cluster["center"] for cluster in clusters_in("out")] == [[0.5, 100.5], [50.5, 0.5]]


def test_the_id_field_is_remembered(cli):
    source = CASES / "spark_user_id.json"
    cli("canopy -dm euclidean -cl --id-column user_id -o first -i", source)
    cli("kmeans -c first -cl -o out -i", source)
    names = [json.loads(line)["user_id"] for line in source.read_text().splitlines()]
    assert [point["name"] for _, point in points_in("out")] == list(map(str, names))


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("who:x:y\na:1:2\nb:30:40\n", "--delimiter : --id-column who"),
        ("who|x|y\na|1,000|2,000\nb|30,000|40,000\n", "--decimal , --id-column who"),
        ("who,x,y\na,1,2\nb,30,40\n", "--encoding utf-16 --id-column who"),
        ('{"id":"a","u":[0],"v":[1,2]}\n{"id":"b","u":[0],"v":[30,40]}\n', "--vector-field v"),
    ],
)
def test_flags_for_reading_are_remembered_where_they_fit(cli, tmp_path, text, flags):
    (tmp_path / "a").write_text(text, encoding="utf-16" if "utf-16" in flags else "utf-8")
    (tmp_path / "b").write_text("id,x,y\na,1.0,2\nb,30.0,40\n")
    cli("canopy -i a -t1 9 -t2 9 -o canopies", flags)
    cli("density -i a -c canopies -o model")
    for source in ("a", "b"):
        cli(f"kmeans -i {source} -c canopies -cl -o out -ow")
        found = [(point["name"], point["vector"]) for _, point in points_in("out")]
        assert found == [("a", [1, 2]), ("b", [30, 40])]
        cli(f"density -i {source} --model model -o scores -ow")
        assert [point["name"] for _, point in records("scores/scoredPoints")] == ["a", "b"]


@pytest.mark.parametrize("mark", ["", "?", "NA", "null", "N/A", "NULL", "nan", "#N/A", "None"])
def test_a_missing_value_is_missing_in_every_role(tmp_path, mark):
    rows = ["x,colour,group", "1,red,a", "2,none,none", f"{mark},{mark},a", f"4,red,{mark}"]
    (tmp_path / "a.csv").write_text("\n".join(rows))
    model = mr_canopy.density(
        tmp_path / "a.csv", tmp_path / "out", cluster_column="group", columns=["x", "colour"]
    ).model
    assert (model.clusters, model.means.tolist()) == (["a", "none"], [[1], [2]])
    assert model.nominal["colour"].values == ["none", "red"]


def test_a_declared_value_is_never_missing(tmp_path):
    header = "@relation r\n@attribute x numeric\n@attribute region {EU,NA}\n@data\n"
    (tmp_path / "a.arff").write_text(header + "1,EU\n2,NA\n3,?\n")
    result = mr_canopy.density(tmp_path / "a.arff", tmp_path / "out", cluster_column="region")
    assert result.model.clusters == ["EU", "NA"]


@pytest.fixture
def planted(cli, tmp_path, monkeypatch):
    """Clusters whose manifest names a module that leaves a mark when it is imported."""
    (tmp_path / "trap.py").write_text(
        "import math\nopen('ran', 'w').close()\ndistance = math.dist\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    cli("canopy -t1 9 -t2 9 -dm euclidean -cl -o canopies -i", EXAMPLE)
    manifest = Path("canopies/clusters-0-final/_manifest.json")
    manifest.write_text(manifest.read_text().replace("euclidean", "trap:distance"))
    yield
    sys.modules.pop("trap", None)


@pytest.mark.parametrize("command", ["kmeans", "density"])
def test_a_stored_measure_is_loaded_only_when_it_is_named(cli, planted, command):
    command = (command, "-c canopies -o out -ow -i", EXAMPLE)
    assert "add -dm trap:distance" in cli(*command, fails=True).err
    assert "Measure:        manhattan" in cli(*command, "-dm manhattan").out
    assert not Path("ran").exists()
    assert "Measure:        trap:distance" in cli(*command, "-dm trap:distance").out
    assert Path("ran").exists()


def test_no_other_reader_of_clusters_loads_it(cli, planted):
    cli("clusterdump -i canopies -p canopies --plot picture.png")
    assert "must name a Java class" in cli("export -i canopies -o out", fails=True).err
    with pytest.raises(mr_canopy.CanopyError, match="add -dm trap:distance"):
        mr_canopy.ClusterPointsJob(["--clusters", "canopies", str(EXAMPLE)]).make_runner()
    assert not Path("ran").exists()
