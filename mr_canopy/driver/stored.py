"""Reads back, on the driver's machine, what earlier commands wrote."""

import os
import re
from collections.abc import Iterator

from mr_canopy.driver.options import PathLike
from mr_canopy.driver.session import Session
from mr_canopy.errors import UsageError
from mr_canopy.formats.block import Block
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.results.dictionary import read_dictionary
from mr_canopy.formats.splits import Split
from mr_canopy.jobs.reading import TaskInput, map_blocks, naming
from mr_canopy.jobs.survey import first_layout
from mr_canopy.results.output import finish_interrupted_swap
from mr_canopy.results.parts import CLUSTERED_POINTS, DICTIONARY
from mr_canopy.storage import join
from mr_canopy.storage.base import normalised


def load_dictionary(session: Session, place: PathLike) -> dict[int, str]:
    """`dictionary.file-0`, or a glob like it, stands for our `dictionary` if only that exists."""
    path = normalised(place)
    storage = session.engine.storages(path)
    ours = re.sub(r"\.file-[^/]*$", "", path)
    finish_interrupted_swap(storage, ours)
    if any(name.startswith(DICTIONARY) for name in storage.names(path)):
        path = ours = join(path, DICTIONARY)
    files = (
        storage.files(path)
        or storage.glob(path)
        or storage.files(ours)
        or storage.glob(ours + ".file-*")
    )
    if not files:
        raise UsageError(f"the dictionary {os.fspath(place)} does not exist")
    terms = {}
    for file in files:
        session.also_reads(file.path)
        with naming(file.path):
            terms.update(read_dictionary(storage.read(file.path)))
    return terms


def clustered_blocks(session: Session, place: PathLike) -> Iterator[Block]:
    path = normalised(place)
    if CLUSTERED_POINTS in session.engine.storages(path).names(path):
        path = join(path, CLUSTERED_POINTS)
    files = [file for file in session.list_input([path]) if file.size]
    copies = session.engine.fetch([file.path for file in files])
    files = [file._replace(path=str(copy)) for file, copy in zip(files, copies, strict=True)]
    layout = first_layout(session.engine, files, ReadOptions(clustered=True))
    if layout:
        yield from map_blocks(
            TaskInput(layout).stored(list(map(Split, files))), lambda block: block
        )
