"""What the passes share that write the table of assignments."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar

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


@dataclass(frozen=True)
class TablePass(Pass[Summary]):
    """Each task writes a file. On one machine they are then joined."""

    plan: TablePlan = field(kw_only=True)
    numbering: Numbering = field(kw_only=True)

    writes_files = is_one_file = True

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
            for split in reader.splits():
                start = self.numbering.starts.get(split.place, Start())
                for block, (results, part) in reader.map_split(split, lambda b: (b, judge(b))):
                    first_row = start.row + block.first_row
                    columns, misfits = plan.columns(block, split.file, first_row, results)
                    reader.tally.note_kinds(misfits)
                    if not reader.tally.kinds:  # or the table will be written again
                        table.write(columns, block.rows)
                    if block.faults:
                        skipped = skipped or opened(SKIPPED_RECORDS, CsvFile, "csv", _SKIPPED_KINDS)
                        word = reader.layout.record_word
                        skipped.write(_skipped(block, split, start, word), len(block.faults))
                    yield part


def join_tables(folder: Path, kind: type[TableFile], kinds: dict[str, str]) -> None:
    parts = sorted(folder.glob("part-*"), key=lambda part: (len(part.name), part.name))
    if parts[1:]:
        kind.join(parts, kinds)
    for part in parts[1:]:
        part.unlink()


def _skipped(block: Block, split: Split, start: Start, word: str) -> Columns:
    record, row = start.record + block.first_record + 1, start.row + block.first_row
    return {
        FILE: [split.file.label] * len(block.faults),
        ROW: [row + fault.row for fault in block.faults],
        "place": [f"{word} {record + fault.record}" for fault in block.faults],
        "cause": [fault.cause for fault in block.faults],
    }


@dataclass(frozen=True)
class CountRows(Pass[None]):
    """Its tally is all that it gives."""

    title = "Numbering rows"

    def summarise(self, task: Task) -> None:
        for _ in task.input.blocks():
            pass

    def merge(self, summaries: Iterator[None]) -> None:
        return None
