"""Mahout's files are read as Mahout reads them, and `export` writes what Mahout writes."""

import io
import struct
from pathlib import Path

import numpy as np
import pytest

from mr_canopy.core.points import to_dense
from mr_canopy.errors import DataError
from mr_canopy.formats.mahout import mahout_clusters, seqfile, writables
from mr_canopy.formats.results.cluster_records import display_names
from mr_canopy.formats.results.dictionary import dictionary_records, read_dictionary
from tests.formats.iris import sequence_file
from tests.formats.reading import read
from tests.formats.test_compression import PACKERS
from tests.helpers import CONFORMANCE, dense, parsed

FIXTURES = CONFORMANCE / "seqfile"
DOCUMENTS = sorted(path.stem for path in FIXTURES.glob("seqdirectory-*.seq"))
VECTORS = sorted({path.stem for path in FIXTURES.glob("*.seq")} - {*DOCUMENTS, "text-dense-empty"})
CLUSTERS = ["canopy-output/clusters-0-final", "kmeans-output/clusters-1-final"]
CLUSTERED = FIXTURES / "canopy-output/clusteredPoints/part-m-0"


def fixture(name):
    return (FIXTURES / f"{name}.seq").read_bytes()


def twin(name):
    return parsed((FIXTURES / f"{name}.expected.jsonl").read_bytes())


def raw_records(*paths):
    readers = (seqfile.Reader(io.BytesIO(path.read_bytes())) for path in paths)
    batches = (batch for reader in readers for batch in reader.batches())
    return [record for batch in batches for record in zip(*batch, strict=True)]


def exported(folder="out"):
    return sorted(Path(folder).glob("part-*"))


def built(key_class, value_class, records, codec=None):
    """A SequenceFile, laid out without the help of the code under test."""

    def text(name):
        return bytes([len(name)]) + name.encode()

    head = b"SEQ\6" + text(key_class) + text(value_class)
    head += b"\1\0" + text(f"org.apache.hadoop.io.compress.{codec}") if codec else b"\0\0"
    body = (struct.pack(">ii", len(key + value), len(key)) + key + value for key, value in records)
    return head + bytes(4) + b"sixteen syncbyte" + b"".join(body)


@pytest.mark.parametrize("name", VECTORS)
@pytest.mark.parametrize("split_size", [1 << 30, 997, 100])
def test_vectors_read_as_their_twins(name, split_size):
    found = read(fixture(name), split_size=split_size)
    assert list(zip(found.names, found.points, strict=True)) == [
        (key, dense(vector).tolist()) for key, vector in twin(name)
    ]


def test_a_file_with_no_records_is_empty_input(cli):
    outcome = cli("canopy -o out -t1 2 -t2 1 -i", FIXTURES / "text-dense-empty.seq", fails=True)
    assert "empty" in outcome.err


@pytest.mark.parametrize("name", DOCUMENTS)
def test_seqdirectory_output_reads_as_its_twin(name):
    found = read(fixture(name), documents=True)
    assert list(zip(found.names, found.labels["text"], strict=True)) == twin(name)


@pytest.mark.parametrize("name", CLUSTERS)
def test_clusters_read_as_their_twins(name):
    with (FIXTURES / name / "part-r-00000").open("rb") as file:
        [clusters], measure = mahout_clusters.read(file, None)
    found = {
        "id": clusters.ids.tolist(),
        "identifier": display_names(clusters),
        "n": clusters.counts.tolist(),
        "center": to_dense(clusters.centers).tolist(),
        "radius": to_dense(clusters.radii).tolist(),
    }
    assert found == {field: [value[field] for _, value in twin(name)] for field in found}
    assert measure.settings() == {"name": "manhattan"}


def test_clustered_points_read_as_their_twin():
    found = read(CLUSTERED.read_bytes(), clustered=True)
    expected = [value for _, value in twin("canopy-output/clusteredPoints")]
    assert found.names == [point["name"] for point in expected]
    assert found.points == [point["vector"] for point in expected]
    for field in ("cluster", "weight", "distance"):
        assert list(map(float, found.labels[field])) == [point[field] for point in expected]


@pytest.mark.parametrize(
    ("codec", "packer"),
    [("GzipCodec", "a.gz"), ("Lz4Codec", "blocks.lz4"), ("ZStandardCodec", "a.zst")],
)
def test_other_codecs_are_read(codec, packer):
    plain = raw_records(FIXTURES / "text-dense.seq")
    records = [(key, bytes(PACKERS[packer](value))) for key, value in plain]
    content = built(seqfile.TEXT, writables.VECTOR, records, codec)
    assert read(content) == read(fixture("text-dense"))


def test_an_unknown_codec_is_named():
    with pytest.raises(DataError, match="LzoCodec"):
        read(built(seqfile.TEXT, writables.VECTOR, [], "LzoCodec"))


def test_a_record_may_not_unpack_to_more_than_the_limit(monkeypatch):
    monkeypatch.setattr(seqfile, "MAX_RECORD_BYTES", 1 << 20)
    records = [(b"\1a", PACKERS["a.deflate"](bytes(2 << 20)))]
    with pytest.raises(DataError, match="the limit is 1 MiB"):
        read(built(seqfile.TEXT, writables.VECTOR, records, "DefaultCodec"))


def test_dictionaries_are_read_in_all_three_forms():
    records = [(b"\3cat", b"\0\0\0\0"), (b"\3" + "猫".encode(), b"\0\0\0\1")]
    for content in (
        built(seqfile.TEXT, seqfile.INT, records),
        "2\n#term\tdoc freq\tidx\ncat\t5\t0\n猫\t1\t1\n".encode(),
        dictionary_records(["cat", "猫"]),
    ):
        assert read_dictionary(content) == {0: "cat", 1: "猫"}


@pytest.mark.parametrize("name", ["text-named-dense-unicode", "int-named-sequential-sparse"])
def test_export_writes_named_vectors_as_mahout_does(cli, name):
    cli("export -o out -i", FIXTURES / f"{name}.expected.jsonl")
    values = [value for _, value in raw_records(*exported())]
    assert values == [value for _, value in raw_records(FIXTURES / f"{name}.seq")]
    assert read(*(part.read_bytes() for part in exported())) == read(fixture(name))


@pytest.mark.parametrize("name", ["text-dense", "text-sequential-sparse"])
def test_export_writes_unnamed_vectors_as_mahout_does(cli, name):
    lines = (FIXTURES / f"{name}.expected.jsonl").read_bytes().splitlines(keepends=True)
    Path("input").write_bytes(b"".join(line.partition(b"\t")[2] for line in lines))
    cli("export -o out -i input")
    values = [value for _, value in raw_records(*exported())]
    assert values == [value for _, value in raw_records(FIXTURES / f"{name}.seq")]


@pytest.mark.parametrize("name", CLUSTERS)
def test_export_writes_clusters_as_mahout_does(cli, name):
    cli("export -o out -i", FIXTURES / name)
    assert raw_records(*exported()) == raw_records(FIXTURES / name / "part-r-00000")


def test_export_writes_a_whole_result_as_mahout_does(cli):
    points = CONFORMANCE / "mahout/ten-points-manhattan-seq/input"
    cli("canopy -o ours -dm manhattan -t1 30.2 -t2 5.3 -xm sequential -cl -i", points)
    cli("export -i ours -o out")
    policy = FIXTURES / CLUSTERS[0] / "_policy"
    assert raw_records(Path("out/clusters-0-final/_policy")) == raw_records(policy)
    found = read(*(part.read_bytes() for part in exported("out/clusteredPoints")), clustered=True)
    expected = read(CLUSTERED.read_bytes(), clustered=True)
    assert (found.names, found.points) == (expected.names, expected.points)
    assert found.labels["cluster"] == expected.labels["cluster"]
    distances = [list(map(float, some.labels["distance"])) for some in (found, expected)]
    assert distances[0] == pytest.approx(distances[1])


def test_a_written_file_can_be_split():
    points = np.random.default_rng(0).normal(size=(400, 100))
    content = sequence_file(points)
    assert len(list(seqfile.Reader(io.BytesIO(content)).batches(start=50_000))) > 0
    assert read(content, split_size=50_000).points == points.tolist()


@pytest.mark.parametrize("name", VECTORS)
def test_a_truncated_file_is_an_error(name):
    content = fixture(name)
    for lost in (1, 2, 7):
        with pytest.raises(DataError, match="truncated"):
            read(content[:-lost])
