"""Each suite yields the head of a table, then its rows."""

import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import inputs
import numpy as np
from many import cells, copies, heavy, many, scaling
from measuring import HERE, Bench, Timing, count_lines, ratio
from on_hadoop import hadoop
from workloads import WORKLOADS

import mr_canopy
from mr_canopy.formats.results.table_files import TABLE_FORMATS

Table = Iterator[list[object]]
TARGETS = {"blobs": 4, "manhattan": 2.2, "embeddings": 3, "text": 2, "geo": 8}


def targets(bench: Bench) -> Table:
    yield ["workload", "canopies", "mr-canopy", "yardstick", "times as fast", "target"]
    for name, target in TARGETS.items():
        source, flags = bench.workload(name)
        ours, canopies = _canopy(bench, source, flags, count_lines(source))
        theirs = bench.peer("yardstick.py", name, source, bench.folder / "yardstick.txt")
        yield [name, f"{canopies:,}", ours, theirs, ratio(theirs, ours), target]


def tables(bench: Bench) -> Table:
    yield ["workload", "`-cl`", *(f"`--table {format}`" for format in TABLE_FORMATS)]
    for name in WORKLOADS:
        source, flags = bench.workload(name)
        ways = [["-cl"], *(["--table", format] for format in TABLE_FORMATS)]
        yield [name, *(bench.product("canopy", source, *flags, *way) for way in ways)]


def mahout(bench: Bench) -> Table:
    """One run of Mahout, on SequenceFiles made beforehand. Needs JDK 17 and Maven."""
    yield ["workload", "mr-canopy", "Mahout", "times as fast"]
    peer = HERE.parent / "mahout"
    subprocess.run([peer, "canopy", "--help"], capture_output=True)  # fetches and builds it
    for name in WORKLOADS:
        source, flags = bench.workload(name)
        ours = bench.product("canopy", source, *flags, "-cl")
        mr_canopy.export(source, bench.folder / "vectors", overwrite=True)
        measure = f"org.apache.mahout.common.distance.{flags[1].title()}DistanceMeasure"
        arguments = [
            "-i",
            bench.folder / "vectors",
            "-o",
            bench.out,
            "-dm",
            measure,
            *flags[2:],
            "-cl",
        ]
        theirs = bench.time(peer, "canopy", *arguments, runs=1)
        yield [name, ours, theirs, ratio(theirs, ours)]


def cliffs(bench: Bench) -> Table:
    yield ["a million points in 16 dimensions", "canopies", "mr-canopy", "times as long as blobs"]
    source, flags = bench.workload("blobs")
    rows = count_lines(source)
    uniform = np.random.default_rng(bench.seed).uniform(-20, 20, (rows, 16)).round(4).tolist()
    shapeless = inputs.write_json(
        bench.folder / "uniform", [str(row) for row in range(rows)], uniform
    )
    cases = {
        "blobs": (source, flags),
        "sorted by cluster": (inputs.sorted_by_cluster(source, bench.folder / "sorted"), flags),
        "no structure": (
            shapeless,
            ["-dm", "euclidean", "-t1", "50", "-t2", "48", "-t3", "1", "-t4", "1"],
        ),
        "each point in a fifth of the canopies": (
            source,
            ["-dm", "euclidean", "-t1", "56.5", "-t2", "11", "-t3", "1", "-t4", "1"],
        ),
        "a thousand files": (inputs.small_files(source, bench.folder / "files", 1000), flags),
        "Chebyshev": (source, ["-dm", "chebyshev", "-t1", "9", "-t2", "7.5"]),
        "Tanimoto": (source, ["-dm", "tanimoto", "-t1", "0.12", "-t2", "0.08"]),
    }
    usual = None
    for name, (path, case_flags) in cases.items():
        ours, canopies = _canopy(bench, path, case_flags, rows)
        usual = usual or ours
        yield [name, f"{canopies:,}", ours, ratio(ours, usual)]


def limits(bench: Bench) -> Table:
    yield ["case", "mr-canopy"]
    example = HERE.parents[1] / "sample_input" / "example.jsonl"
    yield [
        "the worked example",
        bench.product("canopy", example, *["-dm", "manhattan", "-t1", "30.2", "-t2", "5.3", "-cl"]),
    ]
    for times in (1, 10):
        source, flags = bench.workload("blobs", times)
        yield [
            f"blobs, {count_lines(source):,} rows",
            _canopy(bench, source, flags, count_lines(source))[0],
        ]
    source.unlink()
    mapped = inputs.mapper_output(bench.folder / "mapped", round(1000 * bench.scale), bench.seed)
    reducer = [sys.executable, "-m", "mr_canopy.jobs.centroid", "--reducer", *flags, mapped]
    yield [f"the reducer, on {count_lines(mapped):,} mapper canopies", bench.time(*reducer)]
    assert count_lines(bench.folder / "stdout") == 1000
    for name in WORKLOADS:
        source, flags = bench.workload(name)
        doomed = [
            "mr-canopy",
            "canopy",
            "-i",
            source,
            "-o",
            bench.out,
            *flags[:2],
            "-t1",
            "1e-5",
            "-t2",
            "1e-5",
        ]
        if count_lines(source) > 250_000:
            yield [f"refusing {name} with a T2 far too small", bench.time(*doomed, fails=True)]


def formats(bench: Bench) -> Table:
    yield ["workload", "format", "mr-canopy", "times as long as JSON"]
    for name, convert in (("blobs", inputs.dense_formats), ("text", inputs.sparse_formats)):
        source, flags = bench.workload(name)
        files = {
            "JSON": source,
            **convert(source, bench.folder),
            "SequenceFile": bench.folder / "vectors",
        }
        mr_canopy.export(source, files["SequenceFile"], overwrite=True)
        usual = None
        for form, path in files.items():
            ours, _ = _canopy(bench, path, flags, count_lines(source))
            usual = usual or ours
            yield [name, form, ours, ratio(ours, usual)]


def measures(bench: Bench) -> Table:
    yield ["case", "mr-canopy", "plain Euclidean", "times as long"]
    angles, space = inputs.places(bench.folder, round(1_000_000 * bench.scale), bench.seed)
    flags = ["-t1", 60, "-t2", 50, "-cl"]
    plain = bench.product("canopy", space, "-dm", "euclidean", *flags)
    ours = bench.product("canopy", angles, "-dm", "haversine", *flags)
    yield ["`-dm haversine`, beside three dimensions", ours, plain, ratio(ours, plain)]

    source, flags = bench.workload("blobs")
    plain = bench.product("canopy", source, *flags, "-cl")
    ours = bench.product("canopy", source, *flags, "-cl", "--missing", "mean")
    yield ["`--missing mean`", ours, plain, ratio(ours, plain)]
    spread = np.std(inputs.load(source)[1], axis=0).mean()
    scaled = ["-t1", float(flags[3]) / spread, "-t2", float(flags[5]) / spread]
    ours = bench.product("canopy", source, *scaled, "-cl", "--scale", "standard")
    yield ["`--scale standard`", ours, plain, ratio(ours, plain)]


def commands(bench: Bench) -> Table:
    yield ["case", "mr-canopy", "beside", "which takes", "ratio of times"]
    source, flags = bench.workload("blobs")
    rows = count_lines(source)
    usual = bench.product("canopy", source, *flags, "-cl")
    result = Path(shutil.copytree(bench.out, bench.folder / "canopies"))

    def beside_canopy(name: str, ours: Timing) -> list[object]:
        return [name, ours, "`canopy -cl`", usual, ratio(ours, usual)]

    for name, path in (
        ("shuffled", source),
        ("sorted", inputs.sorted_by_cluster(source, bench.folder / "sorted")),
    ):
        ours = bench.product("canopy", path, *flags, "-cl", "--algorithm", "classic")
        bench.check(rows, "euclidean", counts_nearest=False)
        yield beside_canopy(f"classic, {name}", ours)
    yield beside_canopy("`canopy -cl`, no thresholds", bench.product("canopy", source, "-cl"))
    yield beside_canopy("`canopy -cl -k 1000`", bench.product("canopy", source, "-cl", "-k", 1000))
    yield beside_canopy("`density -c`", bench.product("density", source, "-c", result))
    yield beside_canopy("`export`", bench.product("export", source))
    yield beside_canopy(
        "`clusterdump -p`",
        bench.time("mr-canopy", "clusterdump", "-i", result, "-p", result, "-of", "TEXT"),
    )

    estimator, points = mr_canopy.Canopy(14, 11), np.array(inputs.load(source)[1])
    start = time.perf_counter()
    estimator.fit(points)
    seconds = time.perf_counter() - start
    yield [
        "`Canopy.fit` on the array",
        f"{seconds:.2f} s",
        "`canopy -cl`",
        usual,
        f"{seconds / usual.seconds:.1f}",
    ]

    # Random seeds, because from canopies k-means would converge at once.
    seeds = bench.folder / "seeds"
    seeds.write_text(
        "".join(
            f'"C-{at}"\t{{"id":{at},"n":1,"center":{row}}}\n'
            for at, row in enumerate(points[:1000].tolist())
        )
    )
    theirs = bench.peer("peers.py", "kmeans", source, seeds)
    ours = bench.product("kmeans", source, "-c", seeds, "-x", 10, "-cd", 0)
    assert (bench.out / "clusters-10-final").exists()
    yield ["ten iterations of `kmeans`", ours, "scikit-learn", theirs, ratio(ours, theirs)]

    texts = inputs.documents(bench.folder / "documents", round(200_000 * bench.scale), bench.seed)
    theirs = bench.peer("peers.py", "vectorize", texts, bench.folder / "vectors.txt")
    ours = bench.product("vectorize", texts)
    yield [
        f"`vectorize`, {count_lines(texts):,} documents",
        ours,
        "scikit-learn",
        theirs,
        ratio(ours, theirs),
    ]


def suggest(bench: Bench) -> Table:
    yield ["workload", "mr-canopy suggest", "recommends"]
    for name in WORKLOADS:
        source, flags = bench.workload(name)
        ours = bench.time("mr-canopy", "suggest", "-i", source, *flags[:2])
        yield [
            name,
            ours,
            (bench.folder / "stdout").read_text().split("Recommended: ")[1].splitlines()[0],
        ]


def _canopy(bench: Bench, source: Path, flags: list[str], rows: int) -> tuple[Timing, int]:
    timing = bench.product("canopy", source, *flags, "-cl")
    return timing, bench.check(rows, flags[1])


SUITES = {
    suite.__name__: suite
    for suite in (
        targets,
        cells,
        copies,
        many,
        heavy,
        scaling,
        tables,
        cliffs,
        limits,
        formats,
        measures,
        commands,
        suggest,
        mahout,
        hadoop,
    )
}
