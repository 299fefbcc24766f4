"""The files and folders that results consist of, told from anyone else's by name and content."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mr_canopy.formats.results.density_model import MODEL_NAME
from mr_canopy.formats.results.manifest import MANIFEST_NAME, sources_in
from mr_canopy.storage import Entry, Storage

VECTORS, DICTIONARY = "tfidf-vectors", "dictionary"
CLUSTERED_POINTS, SCORED_POINTS = "clusteredPoints", "scoredPoints"
ASSIGNMENTS, SKIPPED_RECORDS, PAIRS = "assignments", "skipped", "pairs"
CLUSTERS = r"clusters-\d+(?:-final)?"
UNFINISHED = "unfinished"  # the kind, and the end of the name, of what a stopped k-means leaves
SUCCESS = "_SUCCESS"

_PART_FILE = r"part-(?:[mr]-)?\d+"
_CODECS = r"\.(?:deflate|gz|bz2|snappy|lz4|zst)"
RECORDS_FILE = re.compile(f"{_PART_FILE}(?:{_CODECS})?")
TABLE_FILE = re.compile(r"part-\d+\.(?:csv|jsonl|parquet)")
_MARKERS = r"_manifest\.json|_policy|_SUCCESS"


class _Shape(NamedTuple):
    kind: str  # of result
    is_folder: bool
    start: bytes  # a pattern for the start of the file, or of a file in the folder


_MAHOUTS = rb"SEQ.{0,80}org\.apache\.mahout\.[\w.]*"
_VERSIONED = rb'\{\s*"formatVersion"'
_SHAPES = {
    CLUSTERS: _Shape(
        "clusters", True, rb'%b|"[CV]L?-\d+"\t\{|%bClusterWritable' % (_VERSIONED, _MAHOUTS)
    ),
    rf"clusters-\d+-{UNFINISHED}": _Shape(UNFINISHED, True, _VERSIONED),
    CLUSTERED_POINTS: _Shape(
        "clusters", True, rb'-?\d+\t\{"(?:name|weight)":|%bWeighted' % _MAHOUTS
    ),
    VECTORS: _Shape(
        "vectors",
        True,
        rb'%b|(?:null|"[^\t]*")\t\{"size":|%bVectorWritable' % (_VERSIONED, _MAHOUTS),
    ),
    DICTIONARY: _Shape("vectors", False, rb'"[^\t]+"\t0\n'),
    r"dictionary\.file-\d+": _Shape("vectors", False, rb"SEQ.{0,40}Text.{0,40}IntWritable"),
    re.escape(MODEL_NAME): _Shape("density", False, _VERSIONED),
    SCORED_POINTS: _Shape("density", True, rb'[^\t]+\t\{"(?:name|probability)":'),
    ASSIGNMENTS: _Shape("table", True, _VERSIONED),
    PAIRS: _Shape("table", True, _VERSIONED),
    SKIPPED_RECORDS: _Shape("table", True, rb"file,row,place,cause\n"),
    r"part-[mr]-\d+|_policy": _Shape("export", False, _MAHOUTS),
}
PART_NAME = re.compile("|".join(_SHAPES))


class Part(NamedTuple):
    """A file or folder of a result."""

    path: str
    name: str
    own: list[str]  # what to remove to replace it, in order; not itself, if others have files in it
    sources: list[str]  # the kinds of result in the same folder that it was made from

    @property
    def kind(self) -> str:
        return kind_of(self.name)

    @property
    def is_shared(self) -> bool:
        return self.path not in self.own


def kind_of(name: str) -> str:
    return _shape(name).kind


def is_folder(name: str) -> bool:
    return _shape(name).is_folder


def recognised(storage: Storage, entries: Iterable[Entry]) -> list[Part]:
    """Those of these that we wrote, or Mahout did."""
    named = [
        entry
        for entry in entries
        if PART_NAME.fullmatch(entry.name)
        and entry.kind == ("folder" if is_folder(entry.name) else "file")
    ]
    inside: dict[str, list[Entry]] = {entry.path: [] for entry in named if entry.kind == "folder"}
    for entry in storage.children(list(inside)):
        inside[entry.folder].append(entry)
    witnesses = {entry: _witness(entry, inside.get(entry.path)) for entry in named}
    files = list(filter(None, witnesses.values()))
    heads = dict(zip(files, storage.heads(files), strict=True))
    parts = []
    for entry, witness in witnesses.items():
        held = inside.get(entry.path, [])
        own = [file for file in held if _is_own(file.name, entry.name)]
        if witness and not re.match(_shape(entry.name).start, heads[witness], re.S):
            continue
        if not witness and any(file.name.startswith("part-") for file in {*held} - {*own}):
            continue  # another program's output, such as Spark's, has markers like ours
        if all(file.kind == "file" for file in own):
            sources = sources_in(heads[witness]) if witness else []
            parts.append(Part(entry.path, entry.name, _removals(entry, own, held), sources))
    return parts


def manifest_last(files: Iterable[Entry]) -> list[str]:
    """Their paths. Only its manifest shows that a table is ours, so it must outlast the rest."""
    return [file.path for file in sorted(files, key=lambda file: file.name == MANIFEST_NAME)]


def replaced_by(names: Iterable[str], parts: Sequence[Part]) -> list[Part]:
    """The parts that give way to a new result: those of its kind, and all that was made from them.

    What was made from a result comes before it, and the record of its sources comes last, so that
    a removal which is cut short can be worked out again.
    """
    replaced: list[Part] = []
    left = sorted((part for part in parts if part.own), key=lambda part: bool(part.sources))
    kinds = set(map(kind_of, names))
    while found := [part for part in left if part.kind in kinds]:
        replaced, left = found + replaced, [part for part in left if part not in found]
        gone = {part.kind for part in found}
        kinds = {part.kind for part in left if not gone.isdisjoint(part.sources)}
    return replaced


def _removals(entry: Entry, own: list[Entry], held: list[Entry]) -> list[str]:
    if own != held:
        return manifest_last(own)
    has_manifest = any(file.name == MANIFEST_NAME for file in own)
    return [*manifest_last(own), entry.path] if has_manifest else [entry.path]


def _shape(name: str) -> _Shape:
    return next(shape for pattern, shape in _SHAPES.items() if re.fullmatch(pattern, name))


def _is_own(name: str, folder: str) -> bool:
    parts = TABLE_FILE if kind_of(folder) == "table" else RECORDS_FILE
    return bool(re.fullmatch(rf"(\.)?(?:{parts.pattern}|{_MARKERS})(?(1)\.crc)", name))


def _witness(entry: Entry, held: list[Entry] | None) -> Entry | None:
    """The file whose start shows whose this is. None if there is nothing to go by, or to lose."""
    if held is None:
        return entry
    # A cluster may compress the points that its tasks write. It never writes our clusters.
    telling = RECORDS_FILE if re.fullmatch(CLUSTERS, entry.name) else re.compile(_PART_FILE)
    telling = TABLE_FILE if kind_of(entry.name) == "table" else telling
    files = [
        file
        for file in held
        if file.size and (file.name == MANIFEST_NAME or telling.fullmatch(file.name))
    ]
    return min(files, key=lambda file: (file.name != MANIFEST_NAME, file.size), default=None)
