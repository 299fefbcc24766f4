"""What the passes share that write the table of assignments."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from mr_canopy.core.points import Ints
from mr_canopy.formats.block import Block
from mr_canopy.formats.fields import INT, TEXT, Columns
from mr_canopy.formats.results.assignments import FILE, ROW, TablePlan
from mr_canopy.formats.results.table_files import CsvFile, TableFile
from mr_canopy.formats.splits import Split
from mr_canopy.inputs.dataset import Cut
from mr_canopy.inputs.tally import Start
from mr_canopy.passes.task import Pass, Summary, Task
from mr_canopy.results.parts import ASSIGNMENTS, SKIPPED_RECORDS

Part = TypeVar("Part")
_SKIPPED_KINDS = {FILE: TEXT, ROW: INT, "place": TEXT, "cause": TEXT}


class Numbering(NamedTuple):
    """A way to cut the input, and where each of its splits then starts, if that matters."""

    cut: Cut
    starts: dict[str, Start]

    def start_of(self, split: Split) -> Start:
        return self.starts.get(split.place, Start())

    def positions(self, block: Block) -> Ints:
        """Of its points, among all the rows of the input."""
        firsts = (
            (self.start_of(split).position + row, count) for split, _, row, count in block.origins
        )
        of_rows = np.concatenate([np.arange(count) + first for first, count in firsts])
        return of_rows[block.point_rows()]

    def located(self, positions: Ints) -> tuple[list[str], Ints]:
        """The file of each of these rows, and its number there."""
        starts = list(self.starts.values())
        found = np.searchsorted([start.position for start in starts], positions, "right") - 1
        offsets = np.array([start.position - start.row for start in starts])
        return [starts[at].file for at in found.tolist()], positions - offsets[found]

    def places(self, block: Block) -> Columns:
        """The file of each row, and its number there."""
        files, rows = list[str](), []
        for split, _, row, count in block.origins:
            files += [split.file.label] * count
            rows.append(np.arange(count) + self.start_of(split).row + row)
        return {FILE: files, ROW: np.concatenate(rows)}


@dataclass(frozen=True)
class TablePass(Pass[Summary]):
    """Each task writes a file. On one machine they are then joined."""

    plan: TablePlan = field(kw_only=True)
    numbering: Numbering = field(kw_only=True)

    writes_files = is_one_file = reads_cells = True

    @property
    def cut(self) -> Cut:
        return self.numbering.cut

    def join(self, folder: Path) -> None:
        join_tables(folder / ASSIGNMENTS, self.plan.file_type, self.plan.kinds)
        join_tables(folder / SKIPPED_RECORDS, CsvFile, _SKIPPED_KINDS)

    def write_rows(
        self, task: Task, judge: Callable[[Block], tuple[Columns, Part]]
    ) -> Iterator[Part]:
        """`judge` gives the results of a block's points, and something more for the summary."""
        plan, reader, skipped = self.plan, task.input, None
        with ExitStack() as files:

            def opened(
                part: str, kind: type[TableFile], suffix: str, kinds: dict[str, str]
            ) -> TableFile:
                name = f"{part}/part-{int(reader.all_splits[0].place):05}.{suffix}"
                file = files.enter_context(task.new_file(name))
                return files.enter_context(closing(kind(file, kinds, task.is_joined)))

            table = opened(ASSIGNMENTS, plan.file_type, plan.format, plan.kinds)
            for block, (results, part) in reader.map(lambda block: (block, judge(block))):
                places = self.numbering.places(block) if plan.places or block.faults else {}
                columns, misfits = plan.columns(block, places, results)
                reader.tally.note_kinds(misfits)
                if not reader.tally.kinds:  # or the table will be written again
                    table.write(columns, block.rows)
                if block.faults:
                    skipped = skipped or opened(SKIPPED_RECORDS, CsvFile, "csv", _SKIPPED_KINDS)
                    skipped.write(
                        self._skipped(block, reader.layout.record_word), len(block.faults)
                    )
                yield part

    def _skipped(self, block: Block, word: str) -> Columns:
        [(split, record, row, _)] = block.origins
        start = self.numbering.start_of(split)
        return {
            FILE: [split.file.label] * len(block.faults),
            ROW: [start.row + row + fault.row for fault in block.faults],
            "place": [f"{word} {start.record + record + f.record + 1}" for f in block.faults],
            "cause": [fault.cause for fault in block.faults],
        }


def join_tables(folder: Path, kind: type[TableFile], kinds: dict[str, str]) -> None:
    parts = sorted(folder.glob("part-*"), key=lambda part: (len(part.name), part.name))
    if parts[1:]:
        kind.join(parts, kinds)
    for part in parts[1:]:
        part.unlink()


@dataclass(frozen=True)
class CountRows(Pass[None]):
    """Its tally is all that it gives."""

    title = "Numbering rows"

    def summarise(self, task: Task) -> None:
        for _ in task.input.blocks():
            pass

    def merge(self, summaries: Iterator[None]) -> None:
        return None
