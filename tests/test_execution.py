"""What lies between a pass and its tasks: packing, sorting, and a shuffle to many reducers."""

import errno
import io
import itertools
import json
import os
import resource
import signal
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from mr_canopy.core.measures import Untrusted, measure_named
from mr_canopy.core.points import from_rows
from mr_canopy.core.thresholds import Thresholds
from mr_canopy.driver.session import started
from mr_canopy.errors import CanopyError, DataError
from mr_canopy.execution import point_reader, sorting, workers
from mr_canopy.execution.scratch import LocalFolder
from mr_canopy.formats.packing import pack, unpack
from mr_canopy.inputs import memory
from mr_canopy.inputs.reading import Reader
from mr_canopy.passes.task import Pass
from tests.helpers import snapshot, write_points


def repacked(value, **options):
    pack(value, file := io.BytesIO())
    file.seek(0)
    return unpack(file, **options)


def test_packing_keeps_values_and_their_types():
    plain = [
        None,
        2**70,
        "\udcff",
        (1, [2.5, {"a"}]),
        {(None, "x"): 1},
        Counter(a=2),
        Thresholds(2, 1),
    ]
    assert [(type(value), value) for value in repacked(plain)] == [(type(v), v) for v in plain]
    dense, sparse = repacked(
        [np.array([[np.nan, 1]]), from_rows([1.5], [2**30], [0, 1], 2**31 - 1)]
    )
    np.testing.assert_array_equal(dense, [[np.nan, 1]])
    assert (sparse.shape, sparse.indices.tolist()) == ((1, 2**31 - 1), [2**30])


def test_a_users_measure_comes_back_usable_only_if_it_is_trusted():
    measure = measure_named("math:dist")
    assert isinstance(repacked(measure), Untrusted)
    assert repacked(measure, trusted=["math:dist"]).between(np.eye(1), np.zeros((1, 1))) == 1


@pytest.mark.parametrize(
    "name",
    [
        "os:system",
        "subprocess:Popen",
        "mr_canopy.execution.client:subprocess",
        "mr_canopy.execution.client:Client",
        "mr_canopy.process:tune",
        "mr_canopy.core.measures:Custom",
    ],
)
def test_unpacking_builds_nothing_but_our_records(name):
    with pytest.raises(DataError, match="damaged"):
        unpack(io.BytesIO(json.dumps({name: [{"dict": [[], []]}]}).encode()))


def test_lines_are_sorted_through_runs_on_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(sorting, "_BYTES_AT_ONCE", 500)
    monkeypatch.setattr(sorting, "_RUNS_AT_ONCE", 5)
    lines = [b"%d\n" % number for number in np.random.default_rng(0).integers(999, size=2000)]
    assert list(sorting.sorted_lines(lines, tmp_path)) == sorted(lines)


def test_a_worker_can_say_that_the_disk_is_full(tmp_path):
    def task():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(CanopyError, match=r"No space left on device; make room.*TMPDIR"):
        list(workers.outcomes([task], 1, tmp_path))


def test_an_array_that_does_not_fit_on_the_disk_gives_the_cause(tmp_path):
    def task():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
        memory.saved(np.ones((10_000, 4)), tmp_path)

    with pytest.raises(CanopyError, match="File too large"):
        list(workers.outcomes([task], 1, tmp_path))


def test_running_out_of_memory_says_what_to_change(cli, monkeypatch):
    monkeypatch.setattr(Reader, "_complete", lambda *_, **__: np.empty(1 << 60, np.uint8))
    np.save("a.npy", np.ones((10, 2)))
    complaint = cli("canopy -i a.npy -o out -t2 1", fails=True).err
    assert "out of memory; use fewer cores" in complaint and "a larger T2" in complaint


def test_a_worker_that_is_interrupted_at_birth_does_not_run_the_drivers_code(tmp_path, monkeypatch):
    fork, driver = os.fork, os.getpid()

    def interrupted_fork():
        if (process := fork()) == 0:
            signal.raise_signal(signal.SIGINT)
        return process

    monkeypatch.setattr(os, "fork", interrupted_fork)
    try:
        assert list(workers.outcomes([lambda: 7], 1, tmp_path)) == [7]
    finally:
        if os.getpid() != driver:
            os._exit(1)


def test_another_run_may_clear_a_temporary_folder_while_its_own_run_does(tmp_path, monkeypatch):
    folder, scandir = LocalFolder(tmp_path), os.scandir

    def scandir_after_another_run(path):
        monkeypatch.undo()
        LocalFolder(tmp_path).close()
        return scandir(path)

    monkeypatch.setattr(os, "scandir", scandir_after_another_run)
    folder.close()
    assert list(tmp_path.iterdir()) == []


def test_a_temporary_folder_that_is_half_removed_is_cleared_by_the_next_run(tmp_path, monkeypatch):
    folder, rmdir = LocalFolder(tmp_path), os.rmdir
    for name in "abcdefghijklmnop":
        (folder.path / name).mkdir()

    def interrupted_at_the_last(path, **options):
        if len(list(folder.path.glob("*/"))) == 1:
            raise KeyboardInterrupt
        rmdir(path, **options)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "rmdir", interrupted_at_the_last)
        folder.close()
    LocalFolder(tmp_path).close()
    assert list(tmp_path.iterdir()) == []


def test_a_stream_is_made_in_another_process():
    items = list(workers.streamed((at, os.getpid()) for at in range(50_000)))
    assert [at for at, _ in items] == list(range(50_000))
    assert items[0][1] != os.getpid()


def refuse():
    raise DataError("a line is too long")


def die():
    os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.parametrize(("ending", "message"), [(refuse, "too long"), (die, "was killed")])
def test_a_stream_that_breaks_off_is_not_taken_for_whole(ending, message):
    items = (np.zeros(100_000) if at < 3 else ending() for at in range(5))
    with pytest.raises(CanopyError, match=message):
        list(workers.streamed(items))


def test_a_stream_that_is_killed_within_an_item_says_so():
    # No pipe holds the second item whole, so the fork is still writing it.
    stream = workers.streamed(np.zeros(1 << 22) if at else os.getpid() for at in range(2))
    os.kill(next(stream), signal.SIGKILL)
    with pytest.raises(CanopyError, match="was killed"):
        list(stream)


def test_a_stream_that_is_left_ends_its_process():
    stream = workers.streamed(os.getpid() for _ in itertools.count())
    process = next(stream)
    stream.close()
    with pytest.raises(ProcessLookupError):
        os.kill(process, 0)


@pytest.mark.parametrize("method", ["mapreduce", "sequential"])
def test_parsing_in_a_fork_changes_neither_results_nor_messages(cli, monkeypatch, method):
    points = np.random.default_rng(0).normal(size=(40_000, 4))
    rows = [f"p{at},{','.join(map(str, point))}" for at, point in enumerate(points)]
    rows[30_000] = "broken,1,2,three,4"
    Path("in.csv").write_text("\n".join(["name,a,b,c,d", *rows]))
    command = f"canopy -i in.csv -dm euclidean -t1 3 -t2 2 -xm {method} --table csv -o"

    def outcome(folder):
        refusal = cli(command, folder, "-- --num-cores 2", fails=True).err
        cli(command, folder, "--skip-bad-records -- --num-cores 2")
        return refusal, snapshot(folder)

    in_threads = outcome("threads")
    monkeypatch.setattr(point_reader, "_WORTH_A_FORK", 0)
    streamed = workers.streamed
    monkeypatch.setattr(
        workers, "streamed", lambda items: Path("forked").touch() or streamed(items)
    )
    assert outcome("fork") == in_threads
    assert "line 30,002" in in_threads[0]
    assert Path("forked").exists()


@dataclass(frozen=True)
class CountValues(Pass):
    title, reducers = "Counting", 3

    def summarise(self, task):
        for block in task.input.blocks():
            task.out.writelines(b"%d\t-\n" % value for value in block.points.ravel())
        return []

    def reduce(self, task, lines):
        return [Counter(int(line.split()[0]) for line in lines)]

    def merge(self, summaries):
        return [counts for summary in summaries for counts in summary]


@pytest.mark.parametrize("runner", ["inline", "local"])
def test_each_key_goes_to_one_of_several_reducers(tmp_path, runner):
    values = np.random.default_rng(0).integers(20, size=(500, 2))
    path = write_points(tmp_path / "points", values)
    with started(path, None, {"runner": runner, "split_size": 1000}) as session:
        found = session.read(session.list_input()).run(CountValues()).summary
    assert (len(found), sum(map(len, found))) == (3, 20)
    assert sum(found, Counter()) == Counter(values.ravel().tolist())
