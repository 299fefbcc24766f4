"""What is decided about a cluster before any job reaches it."""

import sys
import types
import zipfile

import pytest

from mr_canopy.execution import jobconf, shipping
from mr_canopy.execution.client import Client
from mr_canopy.storage import Storages
from mr_canopy.storage.interface import StorageError

NOISE = """bash: warning: setlocale: LC_ALL: cannot change locale (en_US.UTF-8)
SLF4J: Class path contains multiple SLF4J bindings.
2027-01-01 10:00:00,000 WARN util.NativeCodeLoader: Unable to load native-hadoop library
"""


def hadoop_that_says(text):
    program = f"import sys; sys.exit({NOISE + text!r})"
    return Storages({"hadoop_bin": [sys.executable, "-c", program]}).hadoop


def test_noise_is_not_taken_for_the_error():
    absent = "ls: `/a': No such file or directory\n"
    assert hadoop_that_says(absent).files("hdfs:///a") is None
    assert hadoop_that_says("ls: /a (is not a directory)").files("hdfs:///a/b") is None
    with pytest.raises(StorageError, match="failed: ls: Permission denied"):
        hadoop_that_says(absent + "ls: Permission denied: user=me").children(
            ["hdfs:///a", "hdfs:///b"]
        )


def test_containers_and_heaps_are_sized_unless_the_site_or_the_user_has():
    site = {"mapreduce.reduce.memory.mb": "8192", "mapreduce.map.java.opts": "-Xms2g -Dx=1 -Xmx6g"}
    defaults = jobconf.containers(site) | jobconf.heaps(site)
    assert jobconf.unless_set(defaults, {}, {}) == {
        "mapreduce.map.memory.mb": "2048",
        "mapreduce.map.java.opts": "-Dx=1 -Xmx512m",
        "mapreduce.reduce.java.opts": "-Xmx512m",
        "mapreduce.task.io.sort.mb": "100",
    }
    configured, given = (
        {"jobconf": {"mapred.job.map.memory.mb": 999}},
        {"mapred.child.java.opts": "-Xmx1g"},
    )
    assert jobconf.unless_set(defaults, configured, given).keys() == {
        *given,
        "mapreduce.task.io.sort.mb",
    }


def test_every_name_service_gets_a_token():
    places = ["hdfs:///a", "hdfs://other/b", "s3a://bucket/c", "hdfs://other/d"]
    assert jobconf.name_services(places, {}) == {
        "mapreduce.job.hdfs-servers": "${fs.defaultFS},hdfs://other"
    }


def test_a_memory_kill_in_hadoop_2s_words_is_named():
    client = Client()
    client.lines = [
        "Error: x",
        "Container [pid=1] is running beyond physical memory limits. "
        "Current usage: 1.1 GB of 1 GB physical memory used; 2 GB. Killing container.",
    ]
    assert "too much physical memory (Current usage: 1.1 GB of 1 GB" in client.complaint()


@pytest.mark.parametrize(
    ("home", "is_shipped"), [("work", True), ("site-packages", False), ("dist-packages", False)]
)
def test_only_the_users_own_packages_are_shipped(tmp_path, monkeypatch, home, is_shipped):
    (folder := tmp_path / home / "metrics").mkdir(parents=True)
    (folder / "__init__.py").touch()
    monkeypatch.setitem(sys.modules, "metrics", types.SimpleNamespace(__path__=[str(folder)]))
    shipping.write_package_zip(tmp_path / "zip", ["metrics:distance"], {})
    assert ("metrics/__init__.py" in zipfile.ZipFile(tmp_path / "zip").namelist()) == is_shipped


def test_requirements_follow_the_nodes_python():
    older, newer = (" ".join(shipping.task_requirements(version)) for version in ("3.11", "3.14"))
    assert ("pysimdjson" in older, "pysimdjson" in newer, "numpy" in newer) == (True, False, True)
