"""What a pass is, and what it is handed to work with."""

import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, ClassVar, Generic, NamedTuple, TypeVar

from mr_canopy.formats.block import Block
from mr_canopy.inputs.dataset import Cut, Dataset
from mr_canopy.inputs.reading import Reader
from mr_canopy.inputs.tally import Tally
from mr_canopy.storage import Storages, is_remote, join

Summary = TypeVar("Summary")
ZERO_VECTORS = "zero vectors"


class Exchange(NamedTuple):
    """A folder that all the tasks of a pass share."""

    folder: Path
    reducer: int = 0  # the number of this one


@dataclass
class Task:
    """One mapper's or reducer's part in a pass."""

    input: Reader
    out: IO[bytes]  # for lines: to the reducers if there are any, and else to the result
    writes: bool = True  # false if no one wants the pass's records
    share: float = 1  # of all the input
    keep: Callable[[Block], None] | None = None  # takes blocks for the cache, if there is one
    folder: str = ""  # for a pass that writes files
    is_joined: bool = False  # the driver will join this task's files to those of others
    exchange: Exchange | None = None
    sent: int = 0  # values, to the reducers

    @contextmanager
    def new_file(self, name: str) -> Iterator[IO[bytes]]:
        near = "." if is_remote(self.folder) else Path(self.folder).parent
        with tempfile.TemporaryDirectory(prefix="_", dir=near) as scratch:
            with Path(scratch, "draft").open("wb") as file:
                yield file
            Storages()(self.folder).put(Path(scratch, "draft"), join(self.folder, name))


class Pass(Generic[Summary]):
    """A pass holds only its settings, as a dataclass, so that it can be sent to the tasks."""

    writes_files: ClassVar[bool] = False  # and not lines, which is all that Streaming can carry
    is_one_file: ClassVar[bool] = False  # its records must not be divided by the number of cores
    reads_only_points: ClassVar[bool] = False  # so its blocks may lack names and labels
    cache: ClassVar[str] = "points"  # passes that share this name can read what each other keep

    @property
    def title(self) -> str:
        """For the progress line, and the name of a cluster's job."""
        raise NotImplementedError

    @property
    def cut(self) -> Cut:
        return Cut.FREE

    @property
    def reads_cells(self) -> bool:
        """Whether its blocks must have the input's own columns."""
        return False

    @property
    def reducers(self) -> int:
        """With any, mappers write `key TAB value` lines, and all of a key go to one reducer."""
        return 0

    def summarise(self, task: Task) -> Summary:
        """What a mapper does."""
        raise NotImplementedError

    def reduce(self, task: Task, lines: Iterator[bytes]) -> Summary:
        """What a reducer does. Its lines are sorted."""
        raise NotImplementedError

    def merge(self, summaries: Iterator[Summary]) -> Summary:
        """Given the mappers' summaries in input order, and then those of any reducers."""
        raise NotImplementedError

    def join(self, folder: Path) -> None:
        """Make one file of the parts that this machine's tasks wrote."""
        first, *others = sorted(folder.iterdir())
        with first.open("ab") as whole:
            for part in others:
                with part.open("rb") as file:
                    shutil.copyfileobj(file, whole, 1 << 20)
                part.unlink()


class Report(NamedTuple, Generic[Summary]):
    tally: Tally
    summary: Summary
    cache: Dataset | None = None  # the blocks that the tasks kept


def merged(work: Pass[Summary], reports: Iterable[Report[Summary]]) -> Report[Summary]:
    tally = Tally()

    def summaries() -> Iterator[Summary]:
        for report in reports:
            tally.absorb(report.tally)
            yield report.summary

    waiting = summaries()
    summary = work.merge(waiting)
    for _ in waiting:  # a pass may have no use for them, but their tallies count
        pass
    return Report(tally, summary)
