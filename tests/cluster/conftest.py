"""These tests run under scripts/with-hadoop, against real HDFS and YARN on 127.0.0.1."""

import subprocess
import uuid

import pytest

from mr_canopy.execution.shipping import task_requirements
from tests.cluster.helpers import hadoop, make_python


@pytest.fixture(scope="session")
def node_python(tmp_path_factory):
    """A Python with numpy and the rest, but neither mr_canopy nor mrjob."""
    python = make_python(tmp_path_factory.mktemp("node"), *task_requirements(), "pyarrow")
    for module in ("mr_canopy", "mrjob"):
        assert subprocess.run([python, "-Ic", f"import {module}"], capture_output=True).returncode
    return python


@pytest.fixture(scope="session")
def bare_python(tmp_path_factory):
    return make_python(tmp_path_factory.mktemp("bare"))


@pytest.fixture
def on_nodes(node_python):
    return f"-- --python-bin {node_python}"


@pytest.fixture
def hdfs():
    """A new folder."""
    folder = f"hdfs:///tests/{uuid.uuid4().hex}"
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
