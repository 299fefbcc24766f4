"""These tests run under scripts/with-hadoop, against real HDFS and YARN on 127.0.0.1."""

import os
import shlex
import uuid

import pytest

from tests.cluster.helpers import hadoop, make_python, node_folder


@pytest.fixture(scope="session")
def bare_python():
    return make_python(node_folder())


@pytest.fixture
def shared():
    """A folder that tasks can write to."""
    return node_folder()


@pytest.fixture
def calls(tmp_path):
    """Gives the arguments of each `hadoop` that the driver has started so far."""
    folder, log = tmp_path / "spy" / "bin", tmp_path / "spy" / "log"
    folder.mkdir(parents=True)
    real = shlex.quote(os.path.join(os.environ["HADOOP_HOME"], "bin", "hadoop"))
    (folder / "hadoop").write_text(
        f'#!/bin/sh\necho "$*" >>{shlex.quote(str(log))}\nexec {real} "$@"\n'
    )
    (folder / "hadoop").chmod(0o755)

    def so_far():
        return log.read_text().splitlines()

    so_far.flags = f"-- --hadoop-bin {folder / 'hadoop'}"
    return so_far


@pytest.fixture
def hdfs():
    """A new folder."""
    folder = f"hdfs:///tmp/tests/{uuid.uuid4().hex}"
    hadoop("fs", "-mkdir", "-p", folder)
    return folder


@pytest.fixture
def user_measure(tmp_path, monkeypatch):
    """Makes a module of the user's, with a Euclidean `distance` that first runs `prelude`."""

    def make(prelude):
        name = f"measure_{uuid.uuid4().hex}"
        body = "\n    ".join([*prelude.strip().splitlines(), "return math.dist(a, b)"])
        head = "import itertools, math, os, signal, time\ncalls = itertools.count()\n"
        (tmp_path / f"{name}.py").write_text(f"{head}def distance(a, b):\n    {body}\n")
        monkeypatch.syspath_prepend(tmp_path)
        return f"{name}:distance"

    return make
