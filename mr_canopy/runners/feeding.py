"""When and how Hadoop's own line reader can feed our mappers, which keeps reads on the node."""

import os
from collections.abc import Sequence
from itertools import takewhile

from mr_canopy.errors import DataError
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
        and all(map(str.isascii, _endings(files)))  # a task's Java may garble other names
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


def fed_split(files: Sequence[InputFile] = ()) -> Split:
    """The split on this task's standard input, as a part of one of `files` if any are given."""
    path, start = os.environ.get(_FILE, ""), int(os.environ.get(_START, "0"))
    length = int(os.environ.get(_LENGTH, "0"))
    file = InputFile(path, start + length, path or "standard input")
    if files and length:
        matches = [
            (len(end), known)
            for known, end in zip(files, _endings(files), strict=True)
            if path.endswith(end)
        ]
        if not matches:
            raise DataError(f"{path} was not in the input when the run began")
        file = max(matches)[1]
    return Split(file, start, start + length)


def _endings(files: Sequence[InputFile]) -> list[str]:
    """The paths less their common folder, since Hadoop spells the start of a URI its own way."""
    if len(files) == 1:
        return [""]
    parts = [file.path.split("/") for file in files]
    alike = (len(set(level)) == 1 for level in zip(*parts, strict=False))
    shared = sum(takewhile(bool, alike))
    return ["/" + "/".join(own[shared:]) for own in parts]
