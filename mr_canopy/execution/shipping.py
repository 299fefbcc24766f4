"""What the nodes of a cluster need: a zip of the pure Python, and a list of the rest."""

import json
import os
import re
import sys
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from importlib import metadata
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any

from mr_canopy.execution import launcher

_BACKPORTS = ("standard-distutils", "standard-pipes")  # mrjob needs them from Python 3.12 on
_OWN_MODULES = ("mr_canopy", "mrjob")
_STORAGE_OPTIONS = ("jobconf", "region")
_ZIPPED = ("mrjob", *_BACKPORTS)


def write_package_zip(path: Path, user_code: Iterable[str], options: Mapping[str, Any]) -> None:
    """mr_canopy, mrjob and its backports, the user's own code, and their settings for storage."""
    with zipfile.ZipFile(path, "w", strict_timestamps=False) as archive:
        modules = {*_OWN_MODULES, *(re.split("[.:]", name)[0] for name in user_code)}
        for source, name in {found for module in modules for found in _sources(module)}:
            archive.write(source, name)
            # Python compiles a zip's sources anew for every task, but skips bytecode that is stale.
            if os.path.exists(compiled := cache_from_source(source)):
                archive.write(compiled, f"{name}c")
        for backport in _BACKPORTS:
            for file in metadata.files(backport) or ():
                if file.suffix == ".py":
                    archive.write(str(file.locate()), f"backports/{file}")
        settings = {name: options[name] for name in _STORAGE_OPTIONS if name in options}
        archive.writestr(launcher.SETTINGS_FILE, json.dumps(settings))


def importable_name(job: type) -> str:
    """As `module:name`. A task imports the main script under the name of its file."""
    module = sys.modules[job.__module__]
    name = module.__spec__.name if module.__spec__ else Path(module.__file__ or "").stem
    return f"{name}:{job.__qualname__}"


def task_requirements(python: str | None = None) -> list[str]:
    """The compiled dependencies, which cannot travel in a zip, for a Python such as "3.11"."""
    minor, needed = int(re.findall(r"3\.?(\d+)", python)[0]) if python else sys.version_info[1], []
    for requirement in metadata.requires("mr_canopy") or ():
        wanted, _, marker = requirement.partition(";")
        below = re.search(r'python_version < "3\.(\d+)"', marker)
        is_for_tasks = "extra ==" not in marker and re.split(r"[^\w-]", wanted)[0] not in _ZIPPED
        if is_for_tasks and not (below and minor >= int(below[1])):
            needed.append(wanted.strip())
    return needed


def _sources(module: str) -> Iterator[tuple[Path, str]]:
    loaded = sys.modules[module]
    if module == "__main__" and loaded.__spec__ and loaded.__spec__.parent:
        loaded = sys.modules[module := loaded.__spec__.parent.partition(".")[0]]
    if not hasattr(loaded, "__path__"):
        origin = Path(getattr(loaded, "__file__", ""))
        if origin.suffix == ".py":
            yield origin, origin.name
    for folder in map(Path, getattr(loaded, "__path__", ())):
        # Another installed package may have compiled parts, so the nodes must have their own.
        if module in _OWN_MODULES or {"site-packages", "dist-packages"}.isdisjoint(folder.parts):
            for source in sorted(folder.rglob("*.py")):
                yield source, str(source.relative_to(folder.parent))
