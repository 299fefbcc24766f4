"""Seeded damage to small files. For a longer run, set FUZZ_CASES to the cases for each test."""

import gzip
import os
import random
from contextlib import suppress
from io import BytesIO

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import orc

from mr_canopy.errors import CanopyError
from mr_canopy.formats import numbers
from mr_canopy.formats.layout import Lines
from mr_canopy.formats.mahout import mahout_clusters
from mr_canopy.formats.results.cluster_records import read_clusters
from mr_canopy.formats.results.density_model import StoredModel
from mr_canopy.formats.results.dictionary import dictionary_seqfile, read_dictionary
from mr_canopy.formats.results.manifest import Manifest
from tests.formats.iris import SPELLINGS, npy, parquet
from tests.formats.reading import as_lists, block_of, layout_of, read
from tests.formats.test_seqfiles import CLUSTERED, CLUSTERS, FIXTURES, fixture
from tests.helpers import CASES as FILES

CASES = int(os.environ.get("FUZZ_CASES", 100))
PIECES = [
    *(bytes([byte]) for byte in b",;:\t\n\r \"'\\[]{}.-+e019?%#@|x\0\x0b\x1c\x1f\x7f\x80\xff"),
    *(
        b'\\"',
        b"\x01",
        b"Total",
        b"\n# ",
        b'""',
        b"1e300",
        b"1e999",
        b"NaN",
        b"null",
        b"true",
        b".0",
        b"9" * 25,
        b"\xff" * 4,
    ),
    *(text.encode() for text in "\ufeff\xa0é"),
]
ARFF = "@relation r\n@attribute x real\n@attribute y real\n@attribute k {}\n@data\n"
SPARSE = '{"size":9,"indices":[0,4],"values":[1.5,-2]}'
SPARK_SPARSE = '{"type":0,"size":2,"indices":[1],"values":[1.5]}'

# The lines above the records, the records, and the options.
TEXTS = {
    "json": ("", "[1.5,2]\n[3, -4e1]\n", {}),
    "json keyed": ("", '"a"\t[1.5,2]\n7\t[3,4]\n', {}),
    "json sparse": ("", f'"a"\t{SPARSE}\n"b"\t{{"size":9,"indices":[],"values":[]}}\n', {}),
    "json objects": ("", '{"id":"a","vector":[1,2],"n":3}\n{"id":5,"vector":[3,4]}\n', {}),
    "json sparse objects": ("", f'{{"id":"a","vector":{SPARSE}}}\n', {}),
    "documents": ("", '{"id":"a","text":"b c"}\n{"id":2,"text":""}\n', {"documents": True}),
    "json rows": ("", '{"id":"a","x":1.5,"y":2,"k":"u"}\n{"id":7,"x":3,"y":4,"k":true}\n', {}),
    "spark dense": ("", '{"id":1,"v":{"type":1,"values":[1.5,2]}}\n', {}),
    "spark mixed": ("", f'{{"v":{SPARK_SPARSE}}}\n{{"v":{{"type":1,"values":[1,2]}}}}\n', {}),
    "vector cells": ("id,v\n", 'a,"[1.5, 2]"\nb,"[3,4]"\n', {}),
    "hive": ("", "u\x011.5\x01\\N\nv\x013\x014\n", {"models_missing": True}),
    "years": ("# note\nid,2020,2021\n", "a,1.5,2\nb,3,4\n", {}),
    "table of texts": ("id,text\n", 'a,"b, c"\n2,d e\n', {"documents": True, "format": "csv"}),
    "commas": ("Title\nid,x,y,k\n", "a,1.5,2,u\nb,3,-4,v w\n", {}),
    "quotes": ("id,x,k\n", '"a",1.5,"u,""v"""\nb,"3","w\nx"\n', {}),
    "semicolons": ("x;y;k\n", "1,5;2;u\n3;4,25;v\n", {}),
    "tabs": ("", "1\t2\tu\n3\t4\tv\n", {"models_missing": True}),
    "spaces": ("x y k\n", " 1.5  2 u\n3 4 v\n", {}),
    "spaces and quotes": ("id x k\n", '"a" 1.5 "u v"\nb 3 w\n', {}),
    "one column": ("x\n", "1\n2.5\n", {}),
    "arff": (ARFF.format("{u,'v w'}"), "1.5,2,u\n3, 4,'v w'\n", {}),
    "arff strings": (ARFF.format("string"), "1.5,2,u\n3, 4, 'v, w'\n", {}),
    "arff sparse": (ARFF.format("string"), "{0 1.5, 1 2,2 u}\n{1 4}\n{}\n", {}),
    "libsvm": ("", "1 1:1.5 3:2\n-1 2:4\n0\n", {"dimensions": 9}),
}


def orc_of(columns):
    orc.write_table(pa.table(columns), file := BytesIO())
    return file.getvalue()


MATRIX = np.arange(12.0).reshape(4, 3)
BINARIES = {
    "npy": (npy(MATRIX), {}),
    "npy fortran": (npy(MATRIX.T.astype(np.float32)), {}),
    "npy in gzip": (gzip.compress(npy(MATRIX), mtime=0), {"name": "in.gz"}),
    "parquet": (parquet({"id": ["a", "b"], "x": [1.5, 2], "y": [3, 4]}), {}),
    "spark parquet": (next((FILES / "spark_vectors").iterdir()).read_bytes(), {}),
    "orc": (orc_of({"id": ["a", "b"], "x": [1.5, 2], "y": [3, 4]}), {}),
    "parquet list": (parquet({"v": list(MATRIX)}, row_group_size=2), {}),
    "parquet in bzip2": (SPELLINGS["parquet in bzip2"].content, {"name": "in.bz2"}),
    "clustered": (CLUSTERED.read_bytes(), {"clustered": True}),
    "seqdirectory": (fixture("seqdirectory-sequential"), {"documents": True}),
} | {
    name: (fixture(name), {})
    for name in (
        "text-named-dense-unicode",
        "int-named-sequential-sparse",
        "text-random-sparse-lax",
        "text-dense-record-snappy",
        "text-dense-block-deflate",
        "text-dense-block-bzip2",
    )
}
RESULTS = {
    "clusters": (
        lambda content: list(read_clusters(content.splitlines())),
        b'"C-0"\t{"id":0,"n":7,"center":[1.5,2],"radius":[0,1],"converged":true}\n' * 2,
    ),
    "sparse clusters": (
        lambda content: list(read_clusters(content.splitlines())),
        f'"C-0"\t{{"id":0,"n":7,"center":{SPARSE},"radius":{SPARSE}}}\n'.encode(),
    ),
    "mahout clusters": (
        lambda content: mahout_clusters.read(BytesIO(content), None),
        (FIXTURES / CLUSTERS[1] / "part-r-00000").read_bytes(),
    ),
    "manifest": (
        Manifest.decode,
        b'{"formatVersion":1,"measure":{"name":"minkowski","exponent":3},"thresholds":{"t1":3},'
        b'"dimensions":1,"columns":["x"],"settings":{}}',
    ),
    "density model": (
        StoredModel.decode,
        b'{"formatVersion":1,"clusters":[0],"columns":["x","k"],"settings":{},"priors":[1],'
        b'"attributes":[[{"mean":1,"stdDev":2},{"counts":{"a":3}}]]}',
    ),
    "dictionary": (read_dictionary, b'"cat"\t0\ndog\t5\t1\n'),
    "mahout dictionary": (read_dictionary, dictionary_seqfile({0: "cat", 1: "dog"})),
}


def damaged(content, rng):
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        at, other = (rng.randrange(len(content) + 1) for _ in range(2))
        before, after = content[:at], content[at:]
        piece = rng.choice([rng.choice(PIECES), rng.choice(PIECES), rng.randbytes(1)])
        content = rng.choice(
            [
                before + piece + after,
                before + piece + after[len(piece) :],
                before + piece + after[1:],
                before + after[1:],
                before + content[other : other + 12] + after,
                rng.choice([before, before + content[other:]]),
            ]
        )
    return content


def variants_of(content, count=CASES):
    rng = random.Random(len(content))
    return (damaged(content, rng) for _ in range(count))


def assert_sound_or_refused(content, options):
    try:
        block = block_of(content, split_size=max(len(content) // 2, 1), **options)
    except CanopyError as error:
        assert "\n" not in str(error), content
        return
    values = block.points if isinstance(block.points, np.ndarray) else block.points.data
    assert options.get("models_missing") or np.isfinite(values).all(), content
    for column in (block.names, *block.labels.values()):
        assert column is None or len(column) == len(block), content


@pytest.mark.parametrize("kind", TEXTS)
def test_damaged_text_gives_points_or_a_named_error(kind):
    head, rows, options = TEXTS[kind]
    for content in variants_of((head + rows * 2).encode()):
        assert_sound_or_refused(content, options)


@pytest.mark.parametrize("kind", BINARIES)
def test_a_damaged_binary_file_gives_points_or_a_named_error(kind):
    content, options = BINARIES[kind]
    for variant in variants_of(content, CASES // 2):
        assert_sound_or_refused(variant, options)


@pytest.mark.parametrize("kind", RESULTS)
def test_a_damaged_result_is_read_or_gives_a_named_error(kind):
    parse, content = RESULTS[kind]
    assert parse(content)
    for variant in variants_of(content):
        with suppress(CanopyError):
            parse(variant)


@pytest.mark.parametrize("kind", [kind for kind in BINARIES if kind.startswith(("npy", "parq"))])
def test_a_truncated_matrix_is_never_read(kind):
    content, options = BINARIES[kind]
    for size in range(0, len(content), max(len(content) // CASES, 1)):
        with pytest.raises(CanopyError):
            read(content[:size], **options)


def test_a_truncated_sequence_file_is_read_only_if_it_ends_with_a_record():
    """The format has no trailer, so such a cut leaves a valid file."""
    content, counts = fixture("text-named-dense-unicode"), []
    for size in range(len(content) + 1):
        with suppress(CanopyError):
            counts.append(len(read(content[:size]).points))
    assert counts == list(range(1, len(read(content).points) + 1))


@pytest.mark.parametrize("kind", TEXTS)
def test_the_shortcut_agrees_with_reading_row_by_row(kind):
    head, rows, options = TEXTS[kind]
    quick, slow = (layout_of((head + rows * 2).encode(), **options) for _ in range(2))
    slow.decode_regular = lambda text: None
    assert quick.decode_regular(rows.encode()) is not None
    for variant in variants_of(rows.encode(), 3 * CASES):
        chunk = Lines(variant.replace(b"\r", b"\n").removesuffix(b"\n") + b"\n")
        assert outcome(quick, chunk) == outcome(slow, chunk), chunk.text


def outcome(layout, chunk):
    try:
        block = layout.decode(chunk)
    except CanopyError as error:
        return str(error)
    return as_lists(block), block.records


@pytest.mark.skipif(not numbers._HAS_SIMDJSON, reason="needs both parsers")
def test_numbers_are_the_same_without_simdjson(monkeypatch):
    array = b"[1,-0.1,2.5e-7, 1E22,123456789012345678,0.30000000000000004,5e-324]"
    arrays = [array, *(b"[%b]" % inner for inner in variants_of(array[1:-1], 20 * CASES))]
    with_simdjson = list(map(numbers.flat, arrays))
    monkeypatch.setattr(numbers, "_HAS_SIMDJSON", False)
    for text, expected in zip(arrays, with_simdjson, strict=True):
        assert np.array_equal(numbers.flat(text), expected), text
