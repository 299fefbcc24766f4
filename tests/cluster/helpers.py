import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from mr_canopy.storage.hadoop import java_environment
from tests.helpers import clusters_in, dense, points_in


def hadoop(*arguments):
    command = ["hadoop", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", env=java_environment())
    assert done.returncode == 0, done.stderr
    return done.stdout


def fetched(folder):
    """A copy of an HDFS folder, in the current one."""
    copy = Path(tempfile.mkdtemp(dir=".")).absolute() / "copy"
    hadoop("fs", "-get", folder, copy)
    return copy


def node_folder():
    """A new folder that the tasks see too, unlike the rest of the driver's files."""
    folder = Path(tempfile.mkdtemp(dir=os.environ["NODE_FOLDER"]))
    folder.chmod(0o777)
    return folder


def make_python(folder, *packages):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    python = folder / "bin" / "python"
    if packages:
        install = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet"]
        subprocess.run([*install, *packages], check=True)
    return python


def assert_same_result(found, expected):
    """A cluster numbers its parts as it likes, so points are compared in any order."""
    for ours, theirs in zip(clusters_in(found), clusters_in(expected), strict=True):
        assert ours.keys() == theirs.keys()
        for field, value in theirs.items():
            if isinstance(value, list | dict):
                assert dense(ours[field]) == pytest.approx(dense(value), abs=1e-9)
            else:
                assert ours[field] == value
    ours, theirs = (
        sorted(
            (str(point.get("name")), str(point["vector"]), str(point.get("labels")), key)
            for key, point in points_in(result)
        )
        for result in (found, expected)
    )
    assert ours == theirs
