"""What the nodes of a cluster need: a zip of the pure Python, and a list of the rest."""

import ast
import json
import os
import re
import sys
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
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
    """Each file that the module needs, and its name in the zip."""
    loaded = sys.modules[module]
    if module == "__main__" and loaded.__spec__ and loaded.__spec__.parent:
        loaded = sys.modules[module := loaded.__spec__.parent.partition(".")[0]]
    for place in map(Path, getattr(loaded, "__path__", [getattr(loaded, "__file__", "")])):
        is_installed = not {"site-packages", "dist-packages"}.isdisjoint(place.parts)
        if module in _OWN_MODULES or (is_installed and place.is_file()):
            sources = _files_of(place)
        elif is_installed:  # it may have compiled parts, so the nodes must have their own
            continue
        else:
            sources = _with_neighbours(place)
        yield from ((source, str(source.relative_to(place.parent))) for source in sources)


def _files_of(place: Path) -> list[Path]:
    if place.suffix == ".py":
        return [place]
    return sorted(place.rglob("*.py")) if place.name else []


def _with_neighbours(place: Path) -> list[Path]:
    """The files of a module or package of the user's, and of those beside it that it imports."""
    sources, seen = _files_of(place), {place.stem, *_OWN_MODULES, *sys.stdlib_module_names}
    for source in sources:  # which grows
        for name in _imported_by(source) - seen:
            seen.add(name)
            package, module = place.with_name(name), place.with_name(f"{name}.py")
            if (package / "__init__.py").is_file() and not any(package.rglob("*.so")):
                sources += _files_of(package)
            elif module.is_file():
                sources.append(module)
    return sources


def _imported_by(source: Path) -> set[str]:
    names = []
    with suppress(SyntaxError):  # a package may hold a file that is never imported
        for node in ast.walk(ast.parse(source.read_bytes())):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names.append(node.module)
    return {name.partition(".")[0] for name in names}
