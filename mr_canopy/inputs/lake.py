"""What the names in a folder say about it: which are markers, and whether it is a lake table."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress

from mr_canopy.errors import UsageError
from mr_canopy.storage import Entry, Storage
from mr_canopy.storage.interface import StorageError, is_hidden

_MARKER = re.compile(
    r"_(?:SUCCESS|started|committed|temporary|logs|policy|manifest|mr_canopy|(?:common_)?metadata).*"
    r"|\.(?:.*\.crc|_.*|DS_Store|git.*|ipynb_checkpoints|hive-staging.*|spark-staging.*)"
)
_LOGS = {
    "Delta": re.compile(r"/_delta_log(?:/|$)"),
    "Hudi": re.compile(r"/\.hoodie(?:/|$|_partition_metadata)"),
    "Iceberg": re.compile(r"/metadata/[^/]*\.metadata\.json(?:\.gz)?$"),
}
_WITHIN_TABLE = re.compile(r"(/data)?(?:/[^/=]+=[^/]*)*$")


def skipped_in(folder: str, entries: Sequence[Entry]) -> list[str]:
    """The hidden files and folders that could hold someone's data."""
    found = set()
    for entry in entries:
        parts = entry.path[len(folder) :].strip("/").split("/")
        at = next((at for at, part in enumerate(parts) if is_hidden(part)), None)
        if at is not None and not _MARKER.fullmatch(parts[at]):
            found.add("/".join([folder.rstrip("/"), *parts[: at + 1]]))
    return sorted(found)


def refuse_tables(paths: Sequence[str]) -> None:
    """A lake table keeps files that its log has removed, so reading them all repeats rows."""
    for kind, log in _LOGS.items():
        if found := next(filter(None, map(log.search, paths)), None):
            raise UsageError(
                f"{found.string[: found.start()]} is a {kind} table, whose log says which files "
                "count; write it out as plain Parquet first, as with Spark's "
                f"read.format('{kind.lower()}').load(...).write.parquet(...)"
            )


def refuse_parts_of_tables(storage: Storage, files: Sequence[str], listed: set[str]) -> None:
    """Look above the files for a log, unless that folder has been `listed` already."""
    folders = {os.path.dirname(path) for path in files if path.endswith((".parquet", ".orc"))}
    tops = {
        folder[: within.start()]: within[1]
        for folder in folders
        if (within := _WITHIN_TABLE.search(folder))
    }
    unseen = [top for top in tops if not any(f"{top}/".startswith(f"{up}/") for up in listed)]
    with suppress(StorageError, OSError):  # a folder above the input need not be readable
        for entry in storage.children(unseen):
            if entry.name == "metadata" and tops.get(entry.folder):
                refuse_tables([other.path for other in storage.children([entry.path])])
            refuse_tables([entry.path])
