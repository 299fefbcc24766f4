"""CentroidJob and ClusterPointsJob, run alone as any mrjob job is."""

import base64
import io
import pickle
import subprocess
import sys

import numpy as np
import pytest

from mr_canopy import CanopyError, CentroidJob, ClusterPointsJob
from tests.conformance import assert_clusters_match, load_case
from tests.docs import check_subclasses
from tests.helpers import CASES, ROOT, SAMPLES, parsed

EXAMPLE = SAMPLES / "example.jsonl"
FLAGS = ["--t1", "30.2", "--t2", "5.3", "--distance-measure", "manhattan"]


def task(job_class, arguments, text):
    job = job_class(arguments).sandbox(stdin=io.BytesIO(text))
    job.execute()
    return job.stdout.getvalue(), job.stderr.getvalue().decode()


def module(name, *arguments, **options):
    command = [sys.executable, "-m", f"mr_canopy.jobs.{name}", *arguments]
    return subprocess.run(command, capture_output=True, **options)


def test_the_mapper_emits_centroids_with_counters_and_status():
    output, log = task(CentroidJob, ["--mapper", *FLAGS], EXAMPLE.read_bytes())
    assert [(key, value["n"], value["center"][0]) for key, value in parsed(output)] == [
        ("centroid", 7, 10 / 7),
        ("centroid", 3, 17),
    ]
    assert "reporter:counter:mr_canopy,points,10\n" in log
    assert "reporter:status:" in log


def test_the_reducer_averages_centres_evenly_but_pools_counts_and_spreads():
    splits = [[0, 1, 2, 5], [3, 4], [90]]
    texts = ["".join(f"[{value}]\n" for value in split).encode() for split in splits]
    mapped = b"".join(task(CentroidJob, ["--mapper", *FLAGS], text)[0] for text in texts)
    with_hadoops_tabs = mapped.replace(b"\n", b"\t\n")
    output, log = task(CentroidJob, ["--reducer", "-cf", "5", *FLAGS], with_hadoops_tabs)
    radius = pytest.approx([np.std([0, 1, 2, 5, 3, 4])])
    [(key, canopy)] = parsed(output)
    assert canopy.pop("manifest")["measure"] == {"name": "manhattan"}
    assert (key, canopy) == (
        "C-0",
        {"id": 0, "n": 6, "center": [2.75], "radius": radius, "merged": 2},
    )
    assert "canopies filtered out,1\n" in log


def test_tasks_take_empty_input():
    assert [task(CentroidJob, [phase, *FLAGS], b"")[0] for phase in ("--mapper", "--reducer")] == [
        b"",
        b"",
    ]


def test_centroids_sort_by_file_name_and_offset(monkeypatch):
    places = [("a", 75), ("a", 225), ("a b", 0), ("b", 0)]
    lines = []
    for name, start in places:
        monkeypatch.setenv("mapreduce_map_input_file", f"hdfs://host/{name}")
        monkeypatch.setenv("mapreduce_map_input_start", str(start))
        lines += task(
            CentroidJob,
            ["--mapper", *FLAGS],
            b"".join(b"[%d]\n" % (99 - 9 * at) for at in range(11)),
        )[0].splitlines()
    assert sorted(lines) == lines


@pytest.mark.parametrize("runner", ["inline", "local"])
def test_a_whole_job_gives_mahouts_canopies(runner):
    folder, case, expected = load_case("mahout", "wine-manhattan-mr-t3t4")
    flags = [f"--{flag}={value}" for flag, value in case.items() if flag != "method"]
    job = CentroidJob(["-r", runner, *flags, str(folder / "input")])
    with job.make_runner() as started:
        started.run()
        found = [value for _, value in job.parse_output(started.cat_output())]
        assert started.counters()[0]["mr_canopy"]["points"] == 178
    assert_clusters_match(found, expected["clusters"], "merged", radii=False)


def test_both_run_as_modules_one_after_the_other(tmp_path):
    canopies = module("centroid", *FLAGS, input=EXAMPLE.read_bytes(), check=True).stdout
    assert [(key, value["n"]) for key, value in parsed(canopies)] == [("C-0", 7), ("C-1", 3)]
    (tmp_path / "canopies").write_bytes(canopies)
    flags = ["--clusters", str(tmp_path / "canopies"), *FLAGS[4:]]
    points = module(
        "cluster_points", *flags, "-r", "local", "--split-size", "100", EXAMPLE, check=True
    ).stdout
    assert [key for key, _ in parsed(points)] == [0, 0, 1] * 3 + [0]
    assert task(ClusterPointsJob, ["--mapper", *flags], EXAMPLE.read_bytes())[0] == points


def test_a_mistake_is_one_line():
    done = module("centroid", "--t1", "1", "--t2", "2", EXAMPLE, text=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert "T1 (1) is less than T2 (2)" in done.stderr


def test_old_parts_are_not_mixed_with_new(tmp_path):
    (tmp_path / "part-00007").touch()
    with pytest.raises(CanopyError, match="not empty"):
        CentroidJob([*FLAGS, "-o", str(tmp_path), str(EXAMPLE)]).make_runner()


def test_the_second_job_takes_its_measure_from_the_first(tmp_path):
    points, canopies = CASES / "cosine.jsonl", tmp_path / "canopies"
    flags = ["--t1", "0.1", "--t2", "0.05", "-dm", "cosine"]
    canopies.write_bytes(module("centroid", *flags, points, check=True).stdout)
    remembered, told, other = (
        module("cluster_points", "--clusters", canopies, *measure, points, check=True).stdout
        for measure in ([], flags[4:], ["-dm", "squaredeuclidean"])
    )
    assert remembered == told != other


def output_of(job):
    with job.make_runner() as runner:
        runner.run()
        return list(job.parse_output(runner.cat_output()))


@pytest.mark.parametrize("runner", ["inline", "local"])
def test_the_subclasses_in_the_docs(tmp_path, runner):
    check_subclasses(tmp_path, "-r", runner)


def test_any_method_can_be_overridden_or_added(tmp_path):
    class Doubling(CentroidJob):
        def mapper(self, name, block):
            for vector in block.points:
                yield from super().mapper(name, 2 * vector)

        def reducer_final(self):
            yield "done", np.int64(1)

    class Counting(ClusterPointsJob):
        def mapper(self, name, block):
            return ((cluster, 1) for cluster, _ in super().mapper(name, block))

        def combiner(self, cluster, counts):
            yield cluster, sum(counts)

        reducer = combiner

    *canopies, last = output_of(Doubling([*FLAGS, str(EXAMPLE)]))
    assert (canopies[-1][1]["center"], last) == ([34] * 3, ("done", 1))
    stored = ROOT / "tests" / "data" / "format-1" / "canopy"
    assert output_of(Counting(["--clusters", str(stored), str(EXAMPLE)])) == [(0, 7), (1, 3)]


def test_a_subclass_can_take_over_the_pairs_and_pass_on_a_matrix():
    class Doubling(CentroidJob):
        def map_pairs(self, pairs, step_num=0):
            return super().map_pairs(((name, 2 * block.points) for name, block in pairs), step_num)

    assert output_of(Doubling([*FLAGS, str(EXAMPLE)]))[-1][1]["center"] == [34] * 3
    with pytest.raises(CanopyError, match="NaN"):
        list(CentroidJob(FLAGS).map_pairs([("a", np.array([[1, np.nan]]))]))


def test_a_subclass_can_give_any_array():
    class FirstColumn(CentroidJob):
        def reducer(self, key, canopies):
            yield key, np.array([canopy["center"] for canopy in canopies])[:, 0]

    assert output_of(FirstColumn([*FLAGS, str(EXAMPLE)])) == [("centroid", [10 / 7, 17])]


def test_what_mrjob_offers_for_lines_is_not_ignored_in_silence(caplog):
    class Filtered(CentroidJob):
        def mapper_pre_filter(self):
            return "grep -v 17"

    class Decoded(CentroidJob):
        INPUT_PROTOCOL = CentroidJob.OUTPUT_PROTOCOL

    with pytest.raises(CanopyError, match="cannot have a mapper_pre_filter"):
        Filtered([*FLAGS, "-r", "local", str(EXAMPLE)]).make_runner()
    output_of(Decoded([*FLAGS, str(EXAMPLE)]))
    assert "input protocol is not used" in caplog.text


def test_the_modules_that_a_subclass_imports_from_beside_it_are_shipped(tmp_path):
    files = {
        "job.py": "from base import Base\nclass Job(Base): pass\n"
        "if __name__ == '__main__': Job.run()",
        "base.py": "import mr_canopy\nclass Base(mr_canopy.CentroidJob):\n"
        " def reducer(self, key, values): import words.own; yield key, words.own.WORD",
        "words/__init__.py": "",
        "words/own.py": "WORD = 'shipped'",
    }
    (tmp_path / "words").mkdir()
    for name, code in files.items():
        (tmp_path / name).write_text(code)
    command = [sys.executable, tmp_path / "job.py", "-r", "local", *FLAGS, EXAMPLE]
    assert subprocess.run(command, capture_output=True).stdout == b'"centroid"\t"shipped"\n'


@pytest.mark.parametrize(
    "pair",
    [
        ("a", [17, 17, 16]),
        (None, '"a"\t[17,17,16]'),
        ("a", {"size": 3, "indices": [0, 1, 2], "values": [17, 17, 16]}),
    ],
)
def test_a_mapper_takes_single_pairs(pair):
    job = ClusterPointsJob(["--clusters", str(ROOT / "tests" / "data" / "format-1" / "canopy")])
    [(cluster, point)] = job.map_pairs([pair])
    assert (cluster, point["name"], point["distance"]) == (1, "a", 1)


def test_the_commands_run_the_jobs_own_methods(cli, monkeypatch):
    called = []

    def noting(method):
        return lambda job, *pair: called.append(method.__qualname__) or method(job, *pair)

    for job, name in (
        (CentroidJob, "mapper"),
        (CentroidJob, "reducer"),
        (ClusterPointsJob, "mapper"),
    ):
        monkeypatch.setattr(job, name, noting(getattr(job, name)))
    cli("canopy -t1 9 -t2 9 -cl -o out -i", EXAMPLE)
    assert called == ["CentroidJob.mapper", "CentroidJob.reducer", "ClusterPointsJob.mapper"]


def test_no_file_or_line_is_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (tmp_path / "plan").write_bytes(pickle.dumps(Trap()))
    (tmp_path / "lines").write_bytes(b'"report"\t-\t%b\n' % base64.b64encode(pickle.dumps(Trap())))
    for arguments in (["--plan", tmp_path / "plan"], [*FLAGS, tmp_path / "lines"]):
        done = module("centroid", "--reducer", *arguments, input='"centroid"\t{}\n', text=True)
        assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert not (tmp_path / "ran").exists()
