"""Whatever happens, the old result or the new one is whole, and the input is untouched."""

import gc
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

import mr_canopy
from mr_canopy.cli import main
from mr_canopy.inputs.reading import Reader
from tests.helpers import SAMPLES, blobs, points_in, snapshot, write_points

EXAMPLE = SAMPLES / "example.jsonl"
OLD, NEW = "kmeans -k 2 -cl -i points", "canopy -t1 1 -t2 1 -cl -i points"
DEDUPE = "dedupe --within 1 --pairs --skip-bad-records -i flawed"


@pytest.fixture
def results(cli, tmp_path):
    return old_and_new(cli, OLD, NEW)


def old_and_new(cli, old, new, mine="notes.txt"):
    """The old result, in out, and what the new one will be. Both hold a file of the user's."""
    shutil.copy(EXAMPLE, "points")
    Path("flawed").write_text(EXAMPLE.read_text() + "[1, 2, NaN]\n")
    for folder, command in (("new", new), ("out", old)):
        cli(command, "-o", folder)
        Path(folder, mine).write_text("mine")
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


def stalled(tmp_path, mrjob_options="", command=NEW):
    """A run whose two workers are stuck in their tasks, and their process ids."""
    mark = f"open('{tmp_path}/worker-%d' % os.getpid(), 'w').close()"
    (tmp_path / "slow.py").write_text(
        f"import os, time\ndef distance(a, b): {mark}; time.sleep(60)"
    )
    driver = start(
        command, "-o out -ow -dm slow:distance --split-size 120 -- --num-cores 2", mrjob_options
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


@pytest.mark.parametrize(
    ("before", "command", "mine"),
    [(OLD, NEW, "notes.txt"), (f"{DEDUPE} --table jsonl", DEDUPE, "assignments/notes.txt")],
    ids=["clusters", "tables"],
)
def test_a_driver_killed_at_any_step_leaves_a_whole_result(cli, scratch, before, command, mine):
    old, new = old_and_new(cli, before, command, mine)
    shutil.copytree("out", "pristine")
    seen = set()
    for step in itertools.count(1):
        shutil.rmtree("out")
        shutil.copytree("pristine", "out")
        if not dies_at(step, [*command.split(), "-o", "out", "-ow", "-r", "inline"], scratch):
            break
        if step % 2:
            mr_canopy.load("out")
        else:
            cli(command, "-o out", fails=True)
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


@pytest.mark.parametrize(
    ("command", "number", "cause"),
    [
        ("assign --table parquet", signal.SIGKILL, "; is the machine out of memory?"),
        ("canopy -t1 1 -t2 1 --table jsonl", signal.SIGTERM, " by signal 15"),
    ],
    ids=["assign", "canopy"],
)
def test_a_killed_worker_is_reported(tmp_path, results, scratch, command, number, cause):
    Path("centers").write_text('"C-0"\t{"id":0,"n":1,"center":[1,1,1]}\n')  # with no measure
    driver, workers = stalled(tmp_path, command=f"{command} -c centers -i points")
    with driver:
        os.kill(workers[0], number)
        assert f"a worker process was killed{cause}" in driver.stderr.read()
    assert not are_running(workers)
    assert (snapshot("out"), os.listdir(scratch)) == (results[0], [])


@pytest.mark.parametrize("command", ["canopy -t1 50 -t2 50 -cl", "dedupe --within 0.1 --pairs"])
def test_running_out_of_room_leaves_the_old_result(tmp_path, results, scratch, command):
    write_points(tmp_path / "many", blobs(2, 3000, 2))

    def cap_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    with start(command, "-i many -o out -ow", preexec_fn=cap_files) as driver:
        assert driver.stderr.read().endswith("error: File too large\n")
    assert (snapshot("out"), os.listdir(scratch)) == (results[0], [])


def test_input_that_another_run_replaces_is_not_read_half_old_and_half_new(
    cli, results, monkeypatch
):
    blocks_in = Reader.blocks_in

    def after_a_change(reader, split):
        if split.start:
            Path("draft").write_text(EXAMPLE.read_text().replace("17", "71"))
            os.replace("draft", "points")
        return blocks_in(reader, split)

    monkeypatch.setattr(Reader, "blocks_in", after_a_change)
    failure = cli("assign -c new -i points -o out -ow -r inline --split-size 120", fails=True)
    assert "points was rewritten" in failure.err
    assert snapshot("out") == results[0]


def test_a_killed_programs_results_in_memory_are_cleared_by_the_next_run(scratch):
    program = (
        "import mr_canopy, os, resource; resource.setrlimit(resource.RLIMIT_NOFILE, (20, 20)); "
        "held = [mr_canopy.dedupe([[1], [2]], within=1) for _ in range(20)]; "
        "assert all(os.listdir(result) for result in held); os.kill(os.getpid(), 15)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGTERM
    assert len(os.listdir(scratch)) == 1
    mr_canopy.dedupe([[1], [2]], within=1, mrjob_args=["--local-tmp-dir", str(scratch)])
    gc.collect()
    assert os.listdir(scratch) == []


def test_a_temporary_folder_that_mrjob_cannot_use_is_named(cli):
    os.mkdir("a#b")
    options = f"-- --local-tmp-dir a#b --python-bin {sys.executable}"
    assert "has a # in it" in cli("canopy -t1 1 -t2 1 -o out -i", EXAMPLE, options, fails=True).err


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


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
@pytest.mark.parametrize("table", ["csv", "parquet"])
def test_names_that_are_not_text(tmp_path, monkeypatch, table):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONIOENCODING", "utf-8:strict")
    name = os.fsdecode(b"%41caf\xe9")
    Path(f"{name}.jsonl").write_text("[1]\n[1]\n[NaN]\n")
    flags = f"-i {name}.jsonl -o {name} --table {table} --pairs --skip-bad-records"
    with start("dedupe --within 1", flags) as driver:
        said = driver.stderr.read()
    assert driver.returncode == 0, said
    assert mr_canopy.load(name).assignments["duplicate_of"].notna().tolist() == [False, True, False]
    assert "%41caf\ufffd.jsonl,2," in Path(name, "skipped", "part-00000.csv").read_text()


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
