"""`mr-canopy export`."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from mr_canopy.driver.options import Inputs, Options, PathLike, Result, command
from mr_canopy.driver.session import Session, started
from mr_canopy.errors import UsageError
from mr_canopy.formats.mahout import mahout_clusters
from mr_canopy.formats.results.density_model import MODEL_NAME
from mr_canopy.formats.results.dictionary import dictionary_seqfile
from mr_canopy.formats.results.manifest import MANIFEST_NAME
from mr_canopy.inputs.listing import Listing
from mr_canopy.passes.export import WriteSequenceFiles
from mr_canopy.results.output import Output
from mr_canopy.results.parts import (
    ASSIGNMENTS,
    CLUSTERED_POINTS,
    CLUSTERS,
    DICTIONARY,
    VECTORS,
    recognised,
)
from mr_canopy.storage import join
from mr_canopy.storage.watch import Watch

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
        paths = session.inputs or []
        parts = _parts(session, paths[0]) if len(paths) == 1 else {}
        session.store.spare(parts.values())
        listing = Listing() if parts else session.list_input()
        outcome: dict[str, Any] = {}
        with session.replacing(list(map(_new_name, parts or [""])), overwrite) as result:
            with Watch.of_parts(*parts.values()):
                for name, path in parts.items():
                    outcome |= _export_part(session, result, name, path)
            if not parts:
                outcome = _export_points(session, result, listing, "", clustered=False)
    written = [session.place(_new_name(name)) for name in parts if name] or [os.fspath(output)]
    return ExportResult(written=written, **outcome | session.outcome())


def _parts(session: Session, place: str) -> dict[str, str]:
    """The parts of a result, by the name that each gets in the output; nothing for plain points."""
    storage, path = session.store.locate(place)
    entries, own_name = storage.children([path]), path.rstrip("/").rpartition("/")[2]
    names = [entry.name for entry in entries]
    if MANIFEST_NAME in names or re.fullmatch(f"{CLUSTERS}|{CLUSTERED_POINTS}", own_name):
        return {"": path}
    wanted = f"{CLUSTERS}|{CLUSTERED_POINTS}|{VECTORS}|{DICTIONARY}"
    found = [part.name for part in recognised(storage, entries) if part.own]
    parts = {name: join(path, name) for name in sorted(found) if re.fullmatch(wanted, name)}
    if MODEL_NAME in found and not parts:
        raise UsageError("Mahout has no density model, so this result cannot be exported")
    if ASSIGNMENTS in found:
        session.notice("The table of assignments is left out; -cl writes points that Mahout reads.")
    if MODEL_NAME in found:
        session.notice("Mahout has no density model, so that is left out.")
    return parts


def _new_name(name: str) -> str:
    return {"": "part-m-00000", DICTIONARY: f"{DICTIONARY}.file-0"}.get(name, name)


def _export_part(session: Session, result: Output, name: str, path: str) -> dict[str, Any]:
    """Gives the outcome of reading any points."""
    kind = path.rstrip("/").rpartition("/")[2]
    if kind in (CLUSTERED_POINTS, VECTORS):
        listing = session.list_input([path])
        return _export_points(session, result, listing, name, clustered=kind == CLUSTERED_POINTS)
    if name == DICTIONARY:
        terms = session.store.dictionary(path)
        (result.local / _new_name(name)).write_bytes(dictionary_seqfile(terms))
    else:
        _export_clusters(session, result.local / name, path)
    return {}


def _export_points(
    session: Session, result: Output, listing: Listing, name: str, clustered: bool
) -> dict[str, Any]:
    data = session.read(listing, clustered=clustered)
    files = data.run(WriteSequenceFiles(), name).summary
    result.written.update(() if name else files)
    return data.outcome()


def _export_clusters(session: Session, target: Path, path: str) -> None:
    clusters, manifest = session.store.clusters(path)
    target.mkdir(exist_ok=True)
    with (target / "part-r-00000").open("wb") as file:
        mahout_clusters.write(file, clusters, manifest.measure or session.measure(None))
    delta = manifest.settings.get("convergenceDelta", _MAHOUT_DELTA)
    with (target / "_policy").open("wb") as file:
        mahout_clusters.write_policy(file, None if clusters.converged is None else delta)
