"""The Hadoop settings that our jobs need, and those that they get unless the user has their own."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any
from xml.etree import ElementTree

from mr_canopy.execution import line_input
from mr_canopy.execution.plan import Plan
from mr_canopy.inputs.dataset import Dataset
from mr_canopy.passes.task import Pass
from mr_canopy.storage.hadoop import file_system_of

# A task's Python may hold 1 GB of canopies beside its JVM, which only passes lines along.
_CONTAINER_MB, _HEAP_MB, _SORT_MB = 2048, 512, 100
_HEAP_KEYS = ("mapred.child.java.opts", "mapreduce.job.heap.memory-mb.ratio")
_SORT_KEYS = ("mapreduce.task.io.sort.mb", "io.sort.mb")
# A setting is left alone if the user has set it, or any of these.
_RIVALS = {
    "mapreduce.job.name": ("mapred.job.name",),
    "mapreduce.map.memory.mb": ("mapred.job.map.memory.mb",),
    "mapreduce.reduce.memory.mb": ("mapred.job.reduce.memory.mb",),
    "mapreduce.map.java.opts": ("mapred.map.child.java.opts", *_HEAP_KEYS, *_SORT_KEYS),
    "mapreduce.reduce.java.opts": ("mapred.reduce.child.java.opts", *_HEAP_KEYS),
    "mapreduce.task.io.sort.mb": _SORT_KEYS,
}


def required(plan: Plan, dataset: Dataset) -> dict[str, str]:
    """For the first step, whatever the user or the site says."""
    settings = {"mapreduce.input.lineinputformat.linespermap": "1"}
    if plan.is_fed:
        settings = line_input.split_settings(dataset)
    work = plan.work if isinstance(plan.work, Pass) else None
    if work and work.writes_files:
        settings["mapreduce.map.speculative"] = "false"  # twins would fight over a file
    # A compressed file is one split, and the splits of vectors decide their canopies.
    if work and (work.is_one_file or not plan.reports):
        settings["mapreduce.output.fileoutputformat.compress"] = "false"
    return settings


def unless_set(
    defaults: Mapping[str, str], configured: Mapping[str, Any], given: Mapping[str, Any]
) -> dict[str, Any]:
    own = {*configured.get("jobconf", ()), *given}
    wanted = {
        key: value
        for key, value in defaults.items()
        if own.isdisjoint((key, *_RIVALS.get(key, ())))
    }
    return {**wanted, **given}


def heaps(site: Mapping[str, str]) -> dict[str, str]:
    """By default the JVM may take 80% of a container, and leave Python too little."""
    settings = {"mapreduce.task.io.sort.mb": str(_SORT_MB)}
    for key in ("mapreduce.map.java.opts", "mapreduce.reduce.java.opts"):
        others = re.sub(r"-Xm[nsx]\S+", "", site.get(key) or site.get(_HEAP_KEYS[0], ""))
        settings[key] = " ".join([*others.split(), f"-Xmx{_HEAP_MB}m"])
    return settings


def containers(site: Mapping[str, str]) -> dict[str, str]:
    """The memory of each container. If the site gives more, that is left as it is."""

    def megabytes(key: str, default: int) -> int:
        return int(site[key]) if site.get(key, "").isdecimal() else default

    wanted = min(_CONTAINER_MB, megabytes("yarn.scheduler.maximum-allocation-mb", _CONTAINER_MB))
    keys = ("mapreduce.map.memory.mb", "mapreduce.reduce.memory.mb")
    return {key: str(wanted) for key in keys if megabytes(key, 0) < wanted}


def name_services(places: Iterable[str], site: Mapping[str, str]) -> dict[str, str]:
    """Under Kerberos, tasks get a token only for the file systems that this setting lists."""
    key, named = "mapreduce.job.hdfs-servers", named_file_systems(places)
    return {key: ",".join([site.get(key, "${fs.defaultFS}"), *named])} if named else {}


def named_file_systems(places: Iterable[str]) -> list[str]:
    roots = set(map(file_system_of, places))
    return sorted(root for root in roots if re.fullmatch(r"\w*hdfs://.+", root))


def of_site(hadoop: str) -> dict[str, str]:
    """What the cluster's own files say, as far as they can be found from its `hadoop` command."""
    home = os.environ.get("HADOOP_HOME") or os.path.dirname(os.path.dirname(hadoop))
    folders = (os.environ.get("HADOOP_CONF_DIR", ""), f"{home}/etc/hadoop", "/etc/hadoop/conf")
    folder, settings = next(filter(os.path.isdir, folders), None), {}
    for name in ("yarn-site.xml", "mapred-site.xml") if folder else ():
        with suppress(OSError, ElementTree.ParseError):
            for item in ElementTree.parse(f"{folder}/{name}").iter("property"):
                settings[item.findtext("name", "").strip()] = item.findtext("value", "").strip()
    return settings
