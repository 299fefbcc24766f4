import gzip
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mr_canopy import CentroidJob
from mr_canopy.driver import assignment
from mr_canopy.execution import jobconf, submission
from mr_canopy.storage import Storages
from mr_canopy.storage.hadoop import HadoopStorage
from tests.cluster.helpers import assert_same_result, fetched, hadoop
from tests.docs import check_subclasses, run_examples
from tests.formats.test_compression import PACKERS
from tests.helpers import (
    ROOT,
    SAMPLES,
    SHARED,
    blobs,
    clusters_in,
    needs_shared,
    points_in,
    records,
    snapshot,
    write_points,
)

pytestmark = pytest.mark.cluster

# Clouds that touch, so that any change of splits or order would show in the canopies.
POINTS = blobs(8, 250, 3, box=6)
CANOPY = "canopy -dm euclidean -t1 4 -t2 3 -t3 2 -t4 1.5 -cl"
HADOOP = "-r hadoop"
EXAMPLE = "canopy -t1 30.2 -t2 5.3 -dm manhattan"


def write_json(folder):
    write_points(folder / "points.jsonl", POINTS)


def write_tables(folder):
    for name, part in (("b.csv", POINTS[:1500]), ("a b.csv", POINTS[1500:])):
        rows = "".join(f"{x},{y},{z},kind é{int(x)}\r\n" for x, y, z in part.tolist())
        (folder / name).write_text("\ufeffA title\r\nx,y,z,kind\r\n" + rows)
    (folder / "_SUCCESS").write_text("not points")


def write_gzip(folder):
    text = write_points(folder / "points.gz", POINTS).read_bytes()
    (folder / "points.gz").write_bytes(gzip.compress(text[:9000]) + gzip.compress(text[9000:]))


def write_parquet(folder):
    pq.write_table(pa.table(dict(zip("xyz", POINTS.T, strict=True))), folder / "points.parquet")


def write_npy(folder):
    np.save(folder / "points.npy", POINTS)


def write_other_codecs(folder):
    header = "@relation r\n" + "".join(f"@attribute {name} numeric\n" for name in "xyz") + "@data\n"
    for name, part in (("a.zst", POINTS[:900]), ("b.deflate", POINTS[900:])):
        text = header + "".join(f"{x},{y},{z}\n" for x, y, z in part.tolist())
        (folder / name).write_bytes(bytes(PACKERS[f"a{name[1:]}"](text.encode())))


def write_libsvm(folder):
    (folder / "points").write_text("".join(f"0 1:{x} 2:{y} 3:{z}\n" for x, y, z in POINTS.tolist()))


def write_awkward_names(folder):
    write_points(folder / "数据 [1]*.jsonl", POINTS[:1000])
    write_points(folder / 'it\'s, "点".jsonl', POINTS[1000:])


@pytest.mark.parametrize(
    ("write", "splits"),
    [
        (write_json, 5),
        (write_tables, 5),
        (write_gzip, 1),
        (write_parquet, 4),
        (write_npy, 4),
        (write_other_codecs, 2),
        (write_libsvm, 4),
        (write_awkward_names, 6),
    ],
)
def test_hadoop_gives_the_result_of_inline(cli, tmp_path, hdfs, write, splits):
    (tmp_path / "in").mkdir()
    write(tmp_path / "in")
    hadoop("fs", "-put", tmp_path / "in", hdfs)
    cli(CANOPY, "--split-size 15000 -r inline -i in -o expected")
    outcome = cli(CANOPY, f"--split-size 15000 -i {hdfs}/in -o '{hdfs}/结果 out'", HADOOP)
    assert f"from {splits} split" in outcome.out
    result = fetched(f"{hdfs}/结果 out")
    assert_same_result(result, "expected")
    assert sorted(os.listdir(result)) == ["clusteredPoints", "clusters-0-final"]
    assert len(list(result.glob("*/_SUCCESS"))) == 2


def test_a_killed_task_is_retried_and_no_point_is_lost_or_doubled(
    cli, tmp_path, hdfs, shared, user_measure
):
    measure = user_measure(f"""
marker = "{shared}/killed-" + os.environ.get("mapreduce_job_id", "")
if next(calls) == 100 and "mapreduce_job_id" in os.environ and not os.path.exists(marker):
    open(marker, "w").close()
    os.kill(os.getpid(), signal.SIGKILL)
""")
    hadoop("fs", "-put", write_points(tmp_path / "points", POINTS[:400]), hdfs)
    flags = f"canopy -dm {measure} -t1 4 -t2 3 -cl --split-size 7000"
    cli(flags, "-r inline -i points -o expected")
    cli(flags, f"-i {hdfs}/points -o {hdfs}/out", HADOOP)
    assert len(list(shared.glob("killed-job*"))) == 2
    assert_same_result(fetched(f"{hdfs}/out"), "expected")


def test_a_failed_run_names_the_bad_record_and_leaves_the_earlier_result(cli, tmp_path, hdfs):
    cli(EXAMPLE, "-r inline -cl -i", SAMPLES / "example.jsonl", f"-o {hdfs}/out")
    before = snapshot(fetched(f"{hdfs}/out"))
    (tmp_path / "bad").write_text("[1,2]\n[3,4]\n[5,NaN]\n")
    hadoop("fs", "-put", tmp_path / "bad", hdfs)
    assert "pass -ow" in cli(EXAMPLE, f"-i {hdfs}/bad -o {hdfs}/out", HADOOP, fails=True).err
    failure = cli(EXAMPLE, f"-i {hdfs}/bad -o {hdfs}/out -ow -cl", HADOOP, fails=True).err
    assert f"{hdfs}/bad, line 3: a value is NaN" in failure
    assert "Assigning" not in failure
    inside = cli(EXAMPLE, f"-i {hdfs}/out/clusteredPoints -o {hdfs}/out -ow", fails=True).err
    assert "would replace" in inside
    assert snapshot(fetched(f"{hdfs}/out")) == before

    cli(EXAMPLE, "-r inline -ow -i", SAMPLES / "example.jsonl", f"-o {hdfs}/out")
    assert os.listdir(fetched(f"{hdfs}/out")) == ["clusters-0-final"]
    assert '"n":7' in cli(f"clusterdump -of TEXT -i {hdfs}/out").out


def test_a_missing_module_is_named_and_an_archive_cures_it(cli, tmp_path, bare_python):
    command = (EXAMPLE, "-r hadoop -o out -i", SAMPLES / "example.jsonl")
    failure = cli(*command, f"-- --python-bin {bare_python}", fails=True).err
    assert re.search("cannot import (numpy|orjson).*pack_env.*--env-archive", failure)
    subprocess.run([ROOT / "scripts" / "pack-env", "env.tar.gz"], check=True)
    cli(*command, f"--env-archive env.tar.gz -- --python-bin {bare_python}")
    assert [cluster["n"] for cluster in clusters_in("out")] == [7, 3]


def test_settings_reach_every_step(cli, tmp_path, hdfs, shared, user_measure):
    measure = user_measure(f"""
if "mapreduce_job_id" in os.environ:
    with open("{shared}/seen-" + os.environ["mapreduce_job_id"], "w") as file:
        file.write(os.environ["my_setting"] + " " + os.environ["mapreduce_job_queuename"])
""")
    settings = "-Dmy.setting=on -D mapreduce.job.reduces=3 --queue default"
    cli(
        f"canopy {settings} -dm {measure} -t1 9 -t2 5 -cl -r hadoop -o {hdfs}/out -i",
        SAMPLES / "example.jsonl",
    )
    assert [path.read_text() for path in shared.glob("seen-*")] == ["on default"] * 2
    assert len(points_in(fetched(f"{hdfs}/out"))) == 10


def test_a_slow_task_outlasts_hadoops_timeout(cli, user_measure):
    measure = user_measure("time.sleep(20 * (next(calls) == 0))")
    impatient = "-Dmapreduce.task.timeout=8000 -Dmapreduce.task.timeout.check-interval-ms=500"
    flags = f"{impatient} -dm {measure} -t1 9 -t2 5 -xm sequential -r hadoop -o out"
    cli("canopy -i", SAMPLES / "example.jsonl", flags)
    assert [cluster["n"] for cluster in clusters_in("out")] == [7, 3]


def test_ctrl_c_stops_the_job_on_the_cluster(tmp_path, hdfs, shared, user_measure):
    measure = user_measure(f"""
with open("{shared}/task", "w") as file:
    file.write(os.environ["mapreduce_job_id"])
time.sleep(300)
""")
    flags = f"canopy -dm {measure} -t1 9 -t2 5 -r hadoop -o {hdfs}/out -i".split()
    command = [
        sys.executable,
        "-m",
        "mr_canopy",
        *flags,
        SAMPLES / "example.jsonl",
    ]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as driver:
        task = shared / "task"
        while driver.poll() is None and not (task.exists() and task.read_text()):
            time.sleep(0.2)
        driver.send_signal(signal.SIGINT)
        assert driver.stderr.read().endswith("interrupted\n")
    assert driver.returncode == 130
    status = ["yarn", "application", "-status", task.read_text().replace("job", "application")]
    assert "Final-State : KILLED" in subprocess.run(status, capture_output=True, text=True).stdout
    assert hadoop("fs", "-ls", f"{hdfs}/out") == ""


def test_centroid_job_runs_alone(cli, tmp_path, hdfs):
    hadoop("fs", "-put", write_points(tmp_path / "points", POINTS), hdfs)

    def canopies(*where):
        job = CentroidJob(["--t1", "16", "--t2", "9", "--split-size", "40000", *where])
        with job.make_runner() as runner:
            runner.run()
            assert runner.counters()[0]["mr_canopy"]["points"] == len(POINTS)
            return list(job.parse_output(runner.cat_output()))

    assert canopies("-r", "hadoop", f"{hdfs}/points") == canopies("points")


def test_classic_kmeans_and_density_give_the_result_of_inline(cli, tmp_path, hdfs):
    hadoop("fs", "-put", write_points(tmp_path / "points", POINTS), hdfs)
    for here, runner in ((".", "-r inline"), (hdfs, HADOOP)):
        paths = f"--split-size 40000 -i {here}/points -o {here}"
        cli(
            "canopy --algorithm classic -dm euclidean -t1 5 -t2 4 -cl --membership all",
            f"{paths}/classic",
            runner,
        )
        cli(f"kmeans -c {here}/classic -x 2 -cd 0 -cl", f"{paths}/kmeans", runner)
        cli(f"density -c {here}/kmeans", f"{paths}/density", runner)
    found = fetched(hdfs)
    assert_same_result(found / "classic", "classic")
    assert_same_result(found / "kmeans", "kmeans")
    assert list(found.glob("kmeans/clusteredPoints/*.deflate"))
    dumps = (cli(f"clusterdump -of CSV -i {at}/kmeans -p {at}/kmeans").out for at in (hdfs, "."))
    assert (
        len({str([sorted(line.split(",")) for line in dump.splitlines()]) for dump in dumps}) == 1
    )
    ours, theirs = (
        json.loads(Path(place, "density/density-model.json").read_text()) for place in (found, ".")
    )
    assert ours["priors"] == theirs["priors"]
    assert ours["logLikelihood"] == pytest.approx(theirs["logLikelihood"], abs=1e-9)
    ours, theirs = (
        {value["name"]: key for key, value in records(Path(place, "density/scoredPoints"))}
        for place in (found, ".")
    )
    assert ours == theirs
    suggested = (
        cli("suggest --split-size 40000 -i", place, runner).out
        for place, runner in (("points", ""), (f"{hdfs}/points", HADOOP))
    )
    assert len(set(suggested)) == 1


def test_sequence_files_are_written_and_read_by_tasks(cli, tmp_path, hdfs):
    hadoop("fs", "-put", write_points(tmp_path / "points", blobs(8, 2000, 3, box=6)), hdfs)
    cli("export -i points -o vectors")
    cli(f"export -i {hdfs}/points -o {hdfs}/vectors", HADOOP)
    assert (
        snapshot(fetched(f"{hdfs}/vectors"))["part-m-00000"]
        == Path("vectors/part-m-00000").read_bytes()
    )
    cli(CANOPY, "--split-size 200000 -r inline -i vectors -o expected")
    assert (
        "from 4 splits"
        in cli(CANOPY, f"--split-size 200000 -i {hdfs}/vectors -o {hdfs}/out", HADOOP).out
    )
    assert_same_result(fetched(f"{hdfs}/out"), "expected")


@needs_shared
def test_text_to_canopies(cli, hdfs):
    texts = SHARED / "data" / "dbpedia14.jsonl.gz"
    hadoop("fs", "-put", texts, hdfs)
    for here, source, runner in ((".", str(texts), ""), (hdfs, f"{hdfs}/{texts.name}", HADOOP)):
        cli(f"vectorize -i {source} -o {here}/vectors", runner)
        cli(
            f"canopy -dm cosine -t1 0.95 -t2 0.9 -cl -i {here}/vectors/tfidf-vectors -o {here}/out",
            runner,
        )
    assert_same_result(fetched(f"{hdfs}/out"), "out")
    ids = [json.loads(line)["id"] for line in gzip.decompress(texts.read_bytes()).splitlines()]
    assert [point["name"] for _, point in points_in("out")] == ids
    assert (
        "Top Terms"
        in cli(f"clusterdump -of TEXT -i {hdfs}/out -d {hdfs}/vectors/dictionary.file-0").out
    )


def test_the_examples_in_the_docs(tmp_path):
    assert (
        run_examples(ROOT / "docs" / "clusters.md", tmp_path).count("5 clusters of 350 points") == 1
    )


def test_a_second_run_is_refused_until_the_first_has_died(cli, hdfs):
    command = (EXAMPLE, f"-r inline -o {hdfs} -i", SAMPLES / "example.jsonl")
    with subprocess.Popen(["sleep", "300"]) as other:
        Storages().hadoop.write(
            f"{hdfs}/_mr_canopy/lock", f"{other.pid} {socket.gethostname()}".encode()
        )
        failure = cli(*command, fails=True).err
        other.kill()
    assert f"another run (process {other.pid}" in failure
    cli(*command)
    assert os.listdir(fetched(hdfs)) == ["clusters-0-final"]
    assert "cannot create a folder with [" in cli(*command, f"-o {hdfs}/[1]", fails=True).err


def test_the_subclasses_in_the_docs(tmp_path):
    check_subclasses(tmp_path, "-r", "hadoop")


def test_a_subclasss_own_error_is_the_last_thing_said(tmp_path):
    (tmp_path / "beside.py").write_text("def fail(): raise KeyError('mine')")
    (tmp_path / "job.py").write_text(
        "import beside, mr_canopy\n"
        "class Job(mr_canopy.CentroidJob):\n"
        "    def mapper(self, name, block): beside.fail()\n"
        "if __name__ == '__main__': Job.run()\n"
    )
    flags = ["-r", "hadoop", "--t1", "1", "--t2", "1", "-D", "mapreduce.map.maxattempts=1"]
    command = [sys.executable, tmp_path / "job.py", *flags, SAMPLES / "example.jsonl"]
    assert subprocess.run(command, capture_output=True, text=True).stderr.endswith("'mine'\n")


def test_a_file_that_lands_in_the_folder_during_a_run_is_not_read(cli, tmp_path, hdfs, monkeypatch):
    hadoop("fs", "-mkdir", f"{hdfs}/in")
    hadoop("fs", "-put", SAMPLES / "example.jsonl", f"{hdfs}/in/a")
    last_pass = assignment.last_pass

    def after_it_has_landed(*arguments):
        hadoop("fs", "-put", SAMPLES / "example.jsonl", f"{hdfs}/in/b")
        return last_pass(*arguments)

    monkeypatch.setattr(assignment, "last_pass", after_it_has_landed)
    cli(EXAMPLE, f"-cl -i {hdfs}/in -o {hdfs}/out", HADOOP)
    assert len(points_in(fetched(f"{hdfs}/out"))) == 10


def test_many_reports_are_merged_by_a_reducer(cli, tmp_path, hdfs, monkeypatch):
    monkeypatch.setattr(submission, "_FEW_REPORTS", 1)
    hadoop("fs", "-put", write_points(tmp_path / "points", POINTS), hdfs)
    command = "suggest --split-size 40000 -i"
    assert cli(command, f"{hdfs}/points", HADOOP).out == cli(command, "points").out


def test_a_small_input_is_read_here_with_no_job(cli, tmp_path, hdfs, calls):
    hadoop("fs", "-put", write_points(tmp_path / "points", POINTS), hdfs)
    cli(CANOPY, "--split-size 40000 -i points -o expected")
    outcome = cli(CANOPY, f"--split-size 40000 -i {hdfs}/points -o {hdfs}/out", calls.flags)
    assert "read here, with no job" in outcome.err
    assert snapshot(fetched(f"{hdfs}/out")) == snapshot("expected")
    assert sorted(call.split()[1] for call in calls()) == [
        "-cat",
        "-ls",
        "-ls",
        "-mv",
        "-put",
        "-put",
        "-rm",
    ]


def test_a_larger_one_is_two_named_jobs_that_share_one_upload(cli, tmp_path, hdfs, calls):
    hadoop("fs", "-put", write_points(tmp_path / "points", POINTS), hdfs)
    outcome = cli(CANOPY, f"--split-size 25000 -i {hdfs}/points -o {hdfs}/out", calls.flags)
    jobs = [call for call in calls() if call.startswith("jar")]
    assert [re.search("job.name=(.*?) -", job)[1] for job in jobs] == [
        "mr-canopy: Finding canopies",
        "mr-canopy: Assigning points",
    ]
    assert len({re.search(r"hdfs:[^,]*mr_canopy.zip", job)[0] for job in jobs}) == 1
    assert (
        len(
            re.findall(r"Submitted application application_.*\n.* track the job: http", outcome.err)
        )
        == 2
    )


def test_inputs_may_lie_on_several_file_systems(cli, tmp_path, hdfs):
    site = jobconf.of_site("hadoop")
    other = hdfs.replace("hdfs://", f"webhdfs://{site['dfs.namenode.http-address']}")
    for name, part in (("a", POINTS[:700]), ("b", POINTS[700:1400]), ("c", POINTS[1400:])):
        write_points(tmp_path / "in" / name, part)
    hadoop("fs", "-put", tmp_path / "in" / "b", tmp_path / "in" / "c", hdfs)
    cli(CANOPY, "-i in -o expected")
    cli(CANOPY, f"-i in/a {hdfs}/b {other}/c -o mixed", HADOOP)
    assert_same_result("mixed", "expected")
    cli(CANOPY, "-ow -i in/b in/c -o expected")
    cli(CANOPY, f"-i {hdfs}/b {other}/c -o {other}/out", HADOOP)
    assert_same_result(fetched(f"{hdfs}/out"), "expected")


def test_settings_reach_every_hadoop_fs(cli, tmp_path, hdfs):
    """Only this setting makes the scheme known, to the driver and to the task that fetches."""
    np.save(tmp_path / "points.npy", POINTS)
    hadoop("fs", "-put", tmp_path / "points.npy", hdfs)
    mount = f"-Dfs.viewfs.mounttable.lake.link./data={hdfs}"
    assert (
        "Points:         2,000"
        in cli("suggest -i viewfs://lake/data/points.npy", mount, HADOOP).out
    )


def test_a_task_has_room_for_a_gigabyte_and_a_memory_kill_is_named(cli, user_measure):
    measure = user_measure("if next(calls) == 0: distance.held = b'x' * (1 << 30); time.sleep(4)")
    command = (
        f"canopy -dm {measure} -t1 9 -t2 5 -xm sequential -o out -ow -i",
        SAMPLES / "example.jsonl",
        HADOOP,
    )
    cli(*command)
    small = "-Dmapreduce.map.memory.mb=768 -Dmapreduce.map.maxattempts=2"
    assert "YARN killed a task for using too much" in cli(*command, small, fails=True).err


@pytest.mark.parametrize("moves_at_once", [True, False])
def test_a_swap_that_is_cut_short_is_finished_by_the_next_reader(
    cli, hdfs, monkeypatch, moves_at_once
):
    """On an object store, a folder can be left half moved."""
    command = (f"-r inline -ow -cl -o {hdfs} -i", SAMPLES / "example.jsonl")
    cli("kmeans -k 3", *command)
    cli(EXAMPLE, "-cl -o expected -i", SAMPLES / "example.jsonl")

    def cut_short(_, paths, folder):
        if moves_at_once:
            hadoop("fs", "-mv", paths[0], folder)
        else:
            hadoop("fs", "-mkdir", f"{folder}/clusteredPoints")
            hadoop("fs", "-mv", f"{paths[0]}/part-00000", f"{folder}/clusteredPoints")
        patch.setattr(HadoopStorage, "children", None)  # so that it cannot recover either
        raise OSError("the network is down")

    with monkeypatch.context() as patch:
        patch.setattr(HadoopStorage, "moves_at_once", lambda *_: moves_at_once)
        patch.setattr(HadoopStorage, "promote", cut_short)
        with pytest.raises(TypeError):
            cli(EXAMPLE, *command)
    cli(f"clusterdump -i {hdfs}")
    assert snapshot(fetched(hdfs)) == snapshot("expected")


def test_an_upload_that_fails_part_way_leaves_no_result(cli, hdfs, monkeypatch):
    upload = HadoopStorage.upload

    def lossy(storage, sources, folder):
        (sources[0] / "new" / "clusteredPoints" / "part-00000").unlink()
        upload(storage, sources, folder)
        raise OSError("the quota is exceeded")

    monkeypatch.setattr(HadoopStorage, "upload", lossy)
    cli(EXAMPLE, f"-r inline -cl -o {hdfs} -i", SAMPLES / "example.jsonl", fails=True)
    assert hadoop("fs", "-ls", hdfs) == ""
