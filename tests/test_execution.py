"""What lies between a pass and its tasks: packing, sorting, and a shuffle to many reducers."""

import errno
import io
import json
import os
import resource
import signal
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pytest

from mr_canopy.core.measures import Untrusted, measure_named
from mr_canopy.core.points import from_rows
from mr_canopy.core.thresholds import Thresholds
from mr_canopy.driver.session import started
from mr_canopy.errors import CanopyError, DataError
from mr_canopy.execution import sorting, workers
from mr_canopy.formats.packing import pack, unpack
from mr_canopy.passes.task import Pass
from tests.helpers import write_points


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
