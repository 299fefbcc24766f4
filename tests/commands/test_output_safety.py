"""Whatever happens, the old result or the new one is whole, and the input is untouched."""

import itertools
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from mr_canopy.cli import main
from tests.helpers import SAMPLES, blobs, points_in, snapshot, write_points

EXAMPLE = SAMPLES / "example.jsonl"
OLD, NEW = "kmeans -k 2 -cl -i points", "canopy -t1 1 -t2 1 -cl -i points"


@pytest.fixture
def results(cli, tmp_path):
    """The old result, in out, and what the new one will be."""
    shutil.copy(EXAMPLE, tmp_path / "points")
    for folder, command in (("new", NEW), ("out", OLD)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "notes.txt").write_text("mine")
        cli(command, "-o", folder)
    return snapshot("out"), snapshot("new")


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


def start(*arguments, **options):
    command = [sys.executable, "-m", "mr_canopy", *" ".join(arguments).split()]
    return subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options
    )


def stalled(tmp_path, mrjob_options=""):
    """A run whose two workers are stuck in their tasks, and their process ids."""
    mark = f"open('{tmp_path}/worker-%d' % os.getpid(), 'w').close()"
    (tmp_path / "slow.py").write_text(
        f"import os, time\ndef distance(a, b): {mark}; time.sleep(60)"
    )
    driver = start(
        NEW, "-o out -ow -dm slow:distance --split-size 120 -- --num-cores 2", mrjob_options
    )
    while driver.poll() is None and len(list(tmp_path.glob("worker-*"))) < 2:
        time.sleep(0.02)
    return driver, [int(path.name.split("-")[1]) for path in tmp_path.glob("worker-*")]


def are_running(ids):
    states = subprocess.run(
        ["ps", "-o", "stat=", "-p", ",".join(map(str, ids))], capture_output=True, text=True
    )
    return any(not state.startswith("Z") for state in states.stdout.split())


def test_a_result_is_replaced_only_with_ow_and_then_wholly(cli, results):
    old, new = results
    assert "pass -ow" in cli(NEW, "-o out", fails=True).err
    assert snapshot("out") == old
    cli("density -i points -c out -o out")
    cli(NEW, "-o out -ow")
    assert snapshot("out") == new


def test_a_failed_run_leaves_the_old_result(cli, results):
    with open("points", "a") as file:
        file.write("[1, 2, NaN]\n")
    cli(NEW, "-o out -ow", fails=True)
    assert snapshot("out") == results[0]
    assert "_mr_canopy" not in os.listdir("out")


@pytest.mark.parametrize(
    "command",
    [
        "canopy -i out/clusteredPoints -o out",
        "canopy -i out -o out/.",
        "canopy -i link-to-points -o out",
        "canopy -i out/clusteredPoints/link-to-elsewhere -o link-to-out",
        "canopy -i folder-of-links -o out",
        "kmeans -i points -c link-to-out -x 1 -o out",
        "export -i out -o out",
    ],
)
def test_an_input_inside_the_result_is_refused(cli, results, command):
    os.symlink("out", "link-to-out")
    os.symlink("out/clusteredPoints/part-00000", "link-to-points")
    os.symlink("../../points", "out/clusteredPoints/link-to-elsewhere")
    os.mkdir("folder-of-links")
    os.symlink("../out/clusteredPoints", "folder-of-links/inner")
    before = snapshot("out")
    assert "would replace" in cli(command, "-ow", fails=True).err
    assert snapshot("out") == before


def test_an_input_beside_the_result_is_fine(cli, results):
    shutil.copy("points", "out/points")
    cli("canopy -t1 1 -t2 1 -i out/points -o out -ow")
    assert Path("out/points").read_bytes() == EXAMPLE.read_bytes()


def test_a_driver_killed_at_any_step_leaves_a_whole_result(cli, results, scratch):
    old, new = results
    shutil.copytree("out", "pristine")
    seen = set()
    for step in itertools.count(1):
        shutil.rmtree("out")
        shutil.copytree("pristine", "out")
        if not dies_at(step, [*NEW.split(), "-o", "out", "-ow", "-r", "inline"], scratch):
            break
        if step % 2:
            cli("clusterdump -i out")
        else:
            cli(NEW, "-o out", fails=True)
        visible = {
            name: content
            for name, content in snapshot("out").items()
            if not name.startswith("_mr_canopy")
        }
        assert visible in (old, new)
        seen.add(visible == new)
    assert seen == {False, True}


def dies_at(step, arguments, scratch):
    """Run the command line in a fork that is killed just before its Nth change to a folder."""
    changes = itertools.count(1)

    def watch(event, details):
        if (
            event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir")
            and "mr_canopy-" not in str(details[0])
            and next(changes) == step
        ):
            os.kill(os.getpid(), signal.SIGKILL)

    if (child := os.fork()) == 0:
        sys.addaudithook(watch)
        os._exit(main([*arguments, "--", "--local-tmp-dir", str(scratch)]))
    return os.waitpid(child, 0)[1] != 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_second_run_is_refused_and_no_process_outlives_the_first(
    cli, tmp_path, results, scratch, number
):
    driver, workers = stalled(tmp_path)
    with driver:
        assert "another run is writing" in cli(NEW, "-o out -ow", fails=True).err
        driver.send_signal(number)
        message = driver.stderr.read()  # ends when the workers, who share it, have gone too
    assert not are_running(workers)
    if number != signal.SIGKILL:
        assert message.endswith("interrupted\n")
        assert (snapshot("out"), os.listdir(scratch)) == (results[0], [])
    cli(NEW, "-o out -ow")
    assert snapshot("out") == results[1]


def test_tasks_in_a_python_of_their_own_end_with_the_run(tmp_path, results):
    driver, tasks = stalled(tmp_path, f"--python-bin {sys.executable}")
    with driver:
        driver.terminate()
        assert driver.stderr.read().endswith("interrupted\n")
    assert len(tasks) == 2
    assert not are_running(tasks)


def test_a_killed_worker_is_reported(tmp_path, results, scratch):
    driver, workers = stalled(tmp_path)
    with driver:
        os.kill(workers[0], signal.SIGKILL)
        assert "a worker process was killed" in driver.stderr.read()
    assert (snapshot("out"), os.listdir(scratch)) == (results[0], [])


def test_running_out_of_room_leaves_the_old_result(tmp_path, results, scratch):
    write_points(tmp_path / "many", blobs(2, 3000, 2))

    def cap_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    with start("canopy -t1 50 -t2 50 -cl -i many -o out -ow", preexec_fn=cap_files) as driver:
        assert driver.stderr.read().endswith("error: File too large\n")
    assert (snapshot("out"), os.listdir(scratch)) == (results[0], [])


@pytest.mark.parametrize("runner", ["inline", "local"])
def test_awkward_paths_and_names(cli, tmp_path, runner):
    folder = tmp_path / 'it\'s "点" [a-z]* {x,y} #1 $HOME\t\n'
    names = ["tab\there", "line\nbreak", "名字"]
    folder.mkdir()
    (folder / "a?.jsonl").write_text('"tab\\there"\t[1]\n"line\\nbreak"\t[2]\n"名字"\t[9]\n')
    cli(
        "canopy -t1 4 -t2 4 -i",
        folder / "a?.jsonl",
        "-o",
        folder / "out [1]",
        f"-r {runner} --split-size 20",
    )
    cli(
        "kmeans -x 1 -cl -i",
        folder / "a?.jsonl",
        "-c",
        folder / "out [1]",
        "-o",
        folder / "*",
        f"-r {runner}",
    )
    assert [(key, point["name"]) for key, point in points_in(folder / "*")] == list(
        zip([0, 0, 1], names, strict=True)
    )


def test_a_killed_drivers_temporary_folder_is_cleared_by_the_next_run(tmp_path, results, scratch):
    (scratch / "mr_canopy-not_ours").mkdir()

    def left_after_a_run():
        with start("suggest -i points") as other:
            other.communicate()
        return len(os.listdir(scratch))

    driver, _ = stalled(tmp_path)
    with driver:
        assert left_after_a_run() == 2
        driver.kill()
        driver.stderr.read()
    assert left_after_a_run() == 1
