"""What a pass met on its way through the input."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mr_canopy.errors import DataError, input_changed
from mr_canopy.formats import lines
from mr_canopy.formats.block import FILL_MISSING
from mr_canopy.formats.fields import NULL, wider
from mr_canopy.formats.splits import Split
from mr_canopy.storage import is_remote

POINTS, SKIPPED, WEIGHTED = "points", "bad records skipped", "weighted rows"
SPLITS, BYTES_READ = "splits", "bytes read"
_EXAMPLES = 3


class BadRecord(NamedTuple):
    split: Split
    word: str  # for a record in this format
    record: int  # from 0 in the split
    cause: str

    def __str__(self) -> str:
        """Counts the lines of earlier splits only now, since few faults are ever shown."""
        split, place = self.split, f"{self.word} {self.record + 1:,}"
        if split.start and self.word == "line" and not is_remote(split.file.path):
            with open(split.file.path, "rb") as file:
                place = f"line {lines.lines_before(file, split) + self.record + 1:,}"
        elif split.start:
            place += f" of the split that starts at byte {split.start:,}"
        return f"{split.file.label}, {place}: {self.cause}"

    def refusal(self) -> DataError:
        """The error that stops a run, with the flags that would let it go on."""
        fault, is_missing, _ = str(self).partition(f"; {FILL_MISSING}")
        fill = "--missing mean to fill in such values, or " if is_missing else ""
        return DataError(f"{fault}. Pass {fill}--skip-bad-records to skip such records")


class Start(NamedTuple):
    """What comes before a split. Rows are points and bad records, but not blank lines."""

    file: str = ""
    record: int = 0  # in its file
    row: int = 0  # in its file
    position: int = 0  # rows in all the input


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    examples: list[BadRecord] = field(default_factory=list)  # of skipped records
    checksum: int = 0  # of the points, in any order
    extents: dict[str, list[Any]] = field(default_factory=dict)  # of each split, for `starts`
    kinds: dict[str, str] = field(default_factory=dict)  # of fields whose values needed a wider one

    def note_skipped(self, records: list[BadRecord]) -> None:
        self.examples += records[: _EXAMPLES - len(self.examples)]

    def absorb(self, other: "Tally") -> None:
        self.counts.update(other.counts)
        self.checksum += other.checksum
        self.note_skipped(other.examples)
        self.extents |= other.extents
        self.note_kinds(other.kinds)

    def note_kinds(self, kinds: dict[str, str]) -> None:
        self.kinds |= {name: wider(self.kinds.get(name, NULL), kinds[name]) for name in kinds}

    def note_extent(self, split: Split, records: int, rows: int) -> None:
        self.extents[split.place] = [split.file.label, split.start, records, rows]

    def starts(self) -> dict[str, Start]:
        """Where each split starts, by its `place`."""
        starts, last = {}, Start()
        for place, (file, start, records, rows) in sorted(self.extents.items()):
            last = starts[place] = last if start else Start(file, position=last.position)
            last = Start(file, last.record + records, last.row + rows, last.position + rows)
        return starts

    def check_agrees_with(self, later: "Tally") -> None:
        before, after = (tally.counts[POINTS] + tally.counts[SKIPPED] for tally in (self, later))
        if before != after or (self.checksum - later.checksum) % 2**63:
            found = "other values" if before == after else f"{after:,}"
            raise input_changed(f"one pass read {before:,} records, and the next {found}")
