"""`mr-canopy export`."""

import re
from dataclasses import dataclass
from typing import Unpack

from mr_canopy.driver.options import Inputs, Options, PathLike, Result, command
from mr_canopy.driver.session import Session, started
from mr_canopy.driver.stored import load_dictionary
from mr_canopy.errors import UsageError
from mr_canopy.formats.mahout import mahout_clusters
from mr_canopy.formats.results.density_model import MODEL_NAME
from mr_canopy.formats.results.dictionary import dictionary_seqfile
from mr_canopy.formats.results.manifest import MANIFEST_NAME
from mr_canopy.jobs.export import ExportJob
from mr_canopy.results.output import finish_interrupted_swap
from mr_canopy.results.parts import CLUSTERED_POINTS, CLUSTERS, DICTIONARY, VECTORS, recognised
from mr_canopy.storage import join
from mr_canopy.storage.base import normalised

_MAHOUT_DELTA = 0.5


@dataclass(frozen=True, kw_only=True)
class ExportResult(Result):
    written: list[str]


@command
def export(
    input: Inputs, output: PathLike, *, overwrite: bool = False, **options: Unpack[Options]
) -> ExportResult:
    """Write points, or the result of another command, as Mahout's SequenceFiles.

    A result folder keeps its layout. Anything else becomes part files directly in `output`.
    """
    with started(input, output, options) as session:
        parts = _parts(session, normalised(session.inputs[0])) if len(session.inputs) == 1 else {}
        for path in parts.values():
            session.also_reads(path)
        if not parts:
            session.list_input()
        with session.open_output(output, overwrite, list(map(_new_name, parts or [""]))):
            names = [_export_part(session, name, path) for name, path in parts.items()]
            if not parts:
                _export_points(session, "", clustered=False)
        written = [join(str(output), name) for name in names if name] or [str(output)]
        return ExportResult(written=written, **session.outcome(output))


def _parts(session: Session, path: str) -> dict[str, str]:
    """The parts of a result, by the name that each gets in the output; nothing for plain points."""
    storage = session.engine.storages(path)
    finish_interrupted_swap(storage, path)
    entries, own_name = storage.children([path]), path.rstrip("/").rpartition("/")[2]
    names = [entry.name for entry in entries]
    if MANIFEST_NAME in names or re.fullmatch(f"{CLUSTERS}|{CLUSTERED_POINTS}", own_name):
        return {"": path}
    wanted = f"{CLUSTERS}|{CLUSTERED_POINTS}|{VECTORS}|{DICTIONARY}"
    found = [part.name for part in recognised(storage, entries) if part.own]
    parts = {name: join(path, name) for name in sorted(found) if re.fullmatch(wanted, name)}
    if MODEL_NAME in found and not parts:
        raise UsageError("Mahout has no density model, so this result cannot be exported")
    if MODEL_NAME in found:
        session.notice("Mahout has no density model, so that is left out.")
    return parts


def _new_name(name: str) -> str:
    return {"": "part-m-00000", DICTIONARY: f"{DICTIONARY}.file-0"}.get(name, name)


def _export_part(session: Session, name: str, path: str) -> str:
    kind = path.rstrip("/").rpartition("/")[2]
    if kind in (CLUSTERED_POINTS, VECTORS):
        session.list_input([path])
        _export_points(session, name, clustered=kind == CLUSTERED_POINTS)
    elif name == DICTIONARY:
        name, terms = _new_name(name), load_dictionary(session, path)
        (session.output.local / name).write_bytes(dictionary_seqfile(terms))
    else:
        _export_clusters(session, name, path)
    return name


def _export_points(session: Session, name: str, clustered: bool) -> None:
    session.read(clustered=clustered)
    with session.folder_for_tasks(name) as folder:
        assert folder is not None
        session.engine.storages(folder).make_folder(folder)
        session.run(ExportJob, folder)


def _export_clusters(session: Session, name: str, path: str) -> None:
    clusters, manifest, _ = session.load_clusters(path)
    target = session.output.local / name
    target.mkdir(exist_ok=True)
    with (target / "part-r-00000").open("wb") as file:
        mahout_clusters.write(file, clusters, manifest.measure or session.measure(None))
    delta = manifest.settings.get("convergenceDelta", _MAHOUT_DELTA)
    with (target / "_policy").open("wb") as file:
        mahout_clusters.write_policy(file, None if clusters.converged is None else delta)
