"""What the nodes of a cluster need: a zip of the pure Python, and a list of the rest."""

import re
import sys
import zipfile
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path

_BACKPORTS = ("standard-distutils", "standard-pipes")  # mrjob needs them from Python 3.12 on
_OWN_MODULES = ("mr_canopy", "mrjob")
_ZIPPED = ("mrjob", *_BACKPORTS)


def write_package_zip(path: Path, user_code: Iterable[str]) -> None:
    """mr_canopy, mrjob and its backports, and the modules that hold the user's own code."""
    with zipfile.ZipFile(
        path, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
    ) as archive:
        modules = {*_OWN_MODULES, *(re.split("[.:]", name)[0] for name in user_code)}
        for source, name in {found for module in modules for found in _sources(module)}:
            archive.write(source, name)
        for backport in _BACKPORTS:
            for file in metadata.files(backport) or ():
                if file.suffix == ".py":
                    archive.write(str(file.locate()), f"backports/{file}")


def importable_name(job: type) -> str:
    """As `module:name`. A task imports the main script under the name of its file."""
    module = sys.modules[job.__module__]
    name = module.__spec__.name if module.__spec__ else Path(module.__file__ or "").stem
    return f"{name}:{job.__qualname__}"


def task_requirements() -> list[str]:
    """The compiled dependencies, which cannot travel in a zip, as pip takes them."""
    return [
        requirement
        for requirement in metadata.requires("mr_canopy") or ()
        if "extra ==" not in requirement and re.split(r"[^\w-]", requirement)[0] not in _ZIPPED
    ]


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
        if module in _OWN_MODULES or "site-packages" not in folder.parts:
            for source in sorted(folder.rglob("*.py")):
                yield source, str(source.relative_to(folder.parent))
