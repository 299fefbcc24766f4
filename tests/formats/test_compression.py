"""Every codec gives the plain file's rows, and a damaged file is never read in part."""

import bz2
import gzip
import io
import lzma
import zlib
from contextlib import suppress

import cramjam
import numpy as np
import pytest

from mr_canopy.errors import DataError
from mr_canopy.formats.splits import InputFile, decompressed
from tests.helpers import CASES, SAMPLES, clusters_in, snapshot

TEXT = (SAMPLES / "plane.csv").read_bytes() * 100


def hadoop_blocks(compress):
    def packed(content):
        chunks = [
            bytes(compress(content[at : at + 70_000])) for at in range(0, len(content), 70_000)
        ]
        return len(content).to_bytes(4) + b"".join(
            len(chunk).to_bytes(4) + chunk for chunk in chunks
        )

    return packed


PACKERS = {
    "a.gz": gzip.compress,
    "a.bz2": bz2.compress,
    "a.xz": lzma.compress,
    "a.deflate": zlib.compress,
    "a.zst": cramjam.zstd.compress,
    "frames.lz4": cramjam.lz4.compress,
    "frames.snappy": cramjam.snappy.compress,
    "blocks.lz4": hadoop_blocks(lambda part: cramjam.lz4.compress_block(part, store_size=False)),
    "blocks.SNAPPY": hadoop_blocks(cramjam.snappy.compress_raw),
}


def unpacked(name, content):
    with decompressed(io.BytesIO(content), InputFile(name, len(content), name)) as file:
        start = file.read(100)
        file.seek(0)
        whole = file.read()
    assert whole.startswith(start)
    return whole


@pytest.mark.parametrize("name", PACKERS)
def test_streams_in_a_row_are_all_read(name):
    halves = (bytes(PACKERS[name](half)) for half in (TEXT[:300_000], TEXT[300_000:]))
    assert unpacked(name, b"".join(halves)) == TEXT


@pytest.mark.parametrize("name", PACKERS)
def test_a_cut_is_an_error_and_other_damage_is_no_crash(name):
    content, rng = bytes(PACKERS[name](TEXT[:20_000])), np.random.default_rng(0)
    for size in rng.integers(11, len(content), 30).tolist():
        with pytest.raises(DataError, match=f"{name}: the .* data is (truncated|corrupt)"):
            unpacked(name, content[:size])
    for _ in range(200):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[rng.integers(min(len(content), 10 ** rng.integers(1, 5)))] = rng.integers(256)
        with suppress(DataError):
            unpacked(name, damaged.tobytes())


@pytest.mark.parametrize("name", PACKERS)
def test_the_result_is_the_plain_files(cli, tmp_path, name):
    (tmp_path / name).write_bytes(bytes(PACKERS[name]((SAMPLES / "plane.csv").read_bytes())))
    cli("canopy -t1 25 -t2 20 -cl -o plain -i", SAMPLES / "plane.csv")
    cli("canopy -t1 25 -t2 20 -cl -o out -i", name)
    assert snapshot("out") == snapshot("plain")


def test_our_own_output_from_a_cluster_that_compresses(cli):
    cli("canopy -dm euclidean -k 2 -o out -i", CASES / "part-00000.deflate")
    rows = zlib.decompress((CASES / "part-00000.deflate").read_bytes()).count(b"\n")
    assert sum(cluster["n"] for cluster in clusters_in("out")) == rows
