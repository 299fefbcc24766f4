"""When and how Hadoop's own line reader can feed our mappers, which keeps reads on the node."""

import os
import re
from collections.abc import Sequence

from mr_canopy.formats.layout import LineLayout
from mr_canopy.formats.splits import InputFile, Split
from mr_canopy.runners.plan import Dataset
from mr_canopy.storage.base import is_hidden

_FILE, _START, _LENGTH = (f"mapreduce_map_input_{name}" for name in ("file", "start", "length"))
_OTHER_CODECS = (".deflate", ".snappy", ".lz4", ".zst", ".GZ", ".BZ2")
_LONGEST_INPUT_LIST = 6_000  # an EMR step may have 10,240 characters in all


def can_feed(dataset: Dataset, split_size: int) -> bool:
    """Whether Hadoop would find the same files, and cut and decompress them as we do."""
    files, roots = dataset.files, dataset.roots
    return (
        isinstance(dataset.layout, LineLayout)
        and dataset.layout.splittable
        and 0 < sum(len(root) + len("-input") for root in roots) < _LONGEST_INPUT_LIST
        and not any(
            "," in root or "${" in root or is_hidden(root.rpartition("/")[2]) for root in roots
        )
        and not any(file.path.endswith(_OTHER_CODECS) for file in files)
        and not any(file.path.endswith(".bz2") and file.size > split_size for file in files)
        and len({_ending(file.path) for file in files}) == len(files)
    )


def split_settings(dataset: Dataset, split_size: int) -> dict[str, str]:
    """Hadoop's split size is max(minsize, min(total / maps, block size))."""
    return {
        "mapreduce.input.fileinputformat.split.minsize": str(split_size),
        "mapreduce.job.maps": str(dataset.size // split_size + 1),
        "mapreduce.input.fileinputformat.input.dir.recursive": "true",
        "stream.jobconf.truncate.limit": "20000",
    }


def environment_of(split: Split) -> dict[str, str]:
    return {_FILE: split.file.path, _START: str(split.start), _LENGTH: str(split.size)}


def fed_split(files: Sequence[InputFile] = ()) -> Split | None:
    """The split on this task's standard input, as a part of one of `files` if any are given.

    None if it is of a file that was not there when the run began.
    """
    path, start = os.environ.get(_FILE, ""), int(os.environ.get(_START, "0"))
    stop = start + int(os.environ.get(_LENGTH, "0"))
    if not files:
        return Split(InputFile(path, stop, path or "standard input"), start, stop)
    seen = _ending(path)
    matches = [(len(end), file) for file in files if seen.endswith(end := _ending(file.path))]
    return Split(max(matches)[1], start, stop) if matches else None


def _ending(path: str) -> str:
    """Hadoop spells the start of a URI its own way, and a task's Java may garble all but ASCII."""
    return re.sub(r"[^ ->@-~]+", "?", re.sub(r"^[^/]+//[^/]*", "", path))
