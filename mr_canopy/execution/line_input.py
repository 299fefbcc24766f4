"""When and how Hadoop's own line reader can feed our mappers, which keeps reads on the node."""

import os
import re

from mr_canopy.errors import input_changed
from mr_canopy.formats.layout import LineLayout
from mr_canopy.formats.splits import Split
from mr_canopy.inputs.dataset import Dataset, Tasks
from mr_canopy.storage.interface import is_hidden, is_remote

_FILE, _START, _LENGTH = (f"mapreduce_map_input_{name}" for name in ("file", "start", "length"))
_JAVA_CODECS = (".gz", ".bz2", ".deflate")  # the others need libraries that a node may lack
_LONGEST_INPUT_LIST = 6_000  # an EMR step may have 10,240 characters in all


def can_feed(dataset: Dataset) -> bool:
    """Whether Hadoop would find the same files, and cut and decompress them as we do."""
    files, roots, split_size = dataset.files, dataset.roots, dataset.split_size
    return (
        isinstance(dataset.layout, LineLayout)
        and dataset.layout.splittable
        and all(is_remote(file.path) for file in files)
        and 0 < sum(len(root) + len("-input") for root in roots) < _LONGEST_INPUT_LIST
        and not any(
            "," in root or "${" in root or is_hidden(root.rpartition("/")[2]) for root in roots
        )
        and all(file.path.endswith(_JAVA_CODECS) for file in files if file.codec)
        and not any(file.path.endswith(".bz2") and file.size > split_size for file in files)
        and len({_ending(file.path) for file in files}) == len(files)
    )


def split_settings(dataset: Dataset) -> dict[str, str]:
    """Hadoop's split size is max(minsize, min(total / maps, block size))."""
    return {
        "mapreduce.input.fileinputformat.split.minsize": str(dataset.split_size),
        "mapreduce.job.maps": str(dataset.size // dataset.split_size + 1),
        "mapreduce.input.fileinputformat.input.dir.recursive": "true",
        "stream.jobconf.truncate.limit": "20000",
    }


def fed_range() -> tuple[str, int, int]:
    """The file, start and length of what Hadoop feeds this mapper."""
    start, length = (int(os.environ.get(name, "0")) for name in (_START, _LENGTH))
    return os.environ.get(_FILE, ""), start, length


def fed_splits(tasks: Tasks) -> list[Split]:
    """The one that this mapper is fed, or none if its file was not there when the run began."""
    path, start, length = fed_range()
    seen = _ending(path)
    files = [
        file for file in {split.file for [split] in tasks} if seen.endswith(_ending(file.path))
    ]
    if not files:
        return []
    file = max(files, key=lambda file: len(file.path))
    for [split] in tasks:
        if (split.file, split.start, split.size) == (file, start, length):
            return [split]
    raise input_changed(f"{file.label} no longer has {file.size:,} bytes")


def _ending(path: str) -> str:
    """Hadoop spells the start of a URI its own way, and a task's Java may garble all but ASCII."""
    return re.sub(r"[^ ->@-~]+", "?", re.sub(r"^[^/]+//[^/]*", "", path))
