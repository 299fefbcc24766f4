"""What all our jobs share: blocks in, and records or a report out.

A job that the driver runs gets its settings in a plan. Each mapper returns a summary, and the one
reducer merges the summaries into a report for the driver. Reports travel as ordinary lines,
because counters are not to be had on every runner.
"""

import base64
import pickle
from collections import deque
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, takewhile
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from mrjob.job import MRJob
from mrjob.step import MRStep

from mr_canopy.formats.layout import Layout
from mr_canopy.formats.lines import LineReader
from mr_canopy.formats.splits import Split
from mr_canopy.jobs.reading import SplitReader, TaskInput
from mr_canopy.runners import feeding
from mr_canopy.runners.plan import COUNTER_GROUP, Cut, Plan, Report, Tally

Settings = TypeVar("Settings")
Summary = TypeVar("Summary")
_REPORT = b'"report"\t'  # sorts after the key of every record that a mapper writes


class Job(MRJob, Generic[Settings, Summary]):
    title: ClassVar[str]  # for the progress line
    cut: ClassVar[Cut] = Cut.FREE
    shuffles_records: ClassVar[bool] = False  # mappers write for the reducer, in sorted order
    needs_task_numbers: ClassVar[bool] = False

    SORT_VALUES = True
    input: TaskInput
    task_number = 0

    def map_splits(self, splits: Iterator[SplitReader]) -> Summary:
        """The mapper. It may `write` records as well."""
        raise NotImplementedError

    def merge(self, summaries: Iterator[Summary]) -> Summary:
        """The reducer, given the mappers' summaries in input order."""
        raise NotImplementedError

    def reduce(self, records: Iterator[bytes], summaries: Iterator[Summary]) -> Summary:
        """The reducer of a job that shuffles records. They must be read before the summaries."""
        return self.merge(summaries)

    @cached_property
    def plan(self) -> Plan | None:
        if self.options.plan is None:
            return None
        plan: Plan = pickle.loads(Path(self.options.plan).read_bytes())
        return plan

    @cached_property
    def settings(self) -> Settings:
        assert self.plan is not None
        settings: Settings = self.plan.settings
        return settings

    @property
    def layout(self) -> Layout:
        return self.plan.dataset.layout if self.plan else self.input.layout

    @property
    def writes(self) -> bool:
        return self.plan is None or self.plan.writes

    @property
    def reports(self) -> bool:
        return self.plan is not None and self.plan.reports

    def write(self, records: bytes) -> None:
        self.stdout.write(records)

    def count(self, counter: str, amount: int) -> None:
        self.increment_counter(COUNTER_GROUP, counter, int(amount))

    def place(self, split: Split) -> bytes:
        """Text that sorts as the splits stand in the input: by file name, then by offset."""
        rank = self._ranks.get(split.file.path)
        file = split.file.path.encode(errors="replace").hex() if rank is None else f"{rank:08}"
        return f"{file}-{split.start:016}".encode()

    def share_of_input(self) -> float:
        assert self.plan is not None
        return sum(split.size for split in self._splits) / self.plan.dataset.size

    def release(self) -> None:
        """Free its arrays now. A job and its parser refer to each other, so they would linger."""
        self.__dict__.clear()

    def configure_args(self) -> None:
        super().configure_args()
        self.add_file_arg("--plan", help="set by the driver")

    def steps(self) -> list[MRStep]:
        return [MRStep(mapper=self.mapper, reducer=self.reducer if self.shuffles_records else None)]

    def run_mapper(self, step_num: int = 0) -> None:
        summary = self.map_splits(self._announced(self.open_input()))
        if self.plan and self.plan.reports:
            report, place = Report(self.input.tally, summary), self.place(self._splits[0])
            if self.plan.report_folder is None:
                self.write(_report_line(place, report))
            else:
                with Path(self.plan.report_folder, place.decode()).open("wb") as file:
                    pickle.dump(report, file, protocol=5)
        self.stdout.flush()

    def run_reducer(self, step_num: int = 0) -> None:
        lines, first_report = self.reducer_input(), []

        def is_record(line: bytes) -> bool:
            if line.startswith(_REPORT):
                first_report.append(line)
            return not first_report

        reports = map(parsed_report, chain(first_report, lines))
        report = self.merged_report(reports, takewhile(is_record, lines))
        if self.reports:
            self.write(_report_line(b"", report))
        self.stdout.flush()

    def merged_report(
        self, reports: Iterable[Report[Summary]], records: Iterable[bytes] = ()
    ) -> Report[Summary]:
        tally = Tally()

        def summaries() -> Iterator[Summary]:
            for report in reports:
                tally.absorb(report.tally)
                yield report.summary

        waiting = summaries()
        summary = self.reduce(iter(records), waiting)
        for _ in waiting:  # a job may have no use for them, but their tallies count
            pass
        return Report(tally, summary)

    def open_input(self) -> Iterator[SplitReader]:
        """The splits of this task. Sets `input`."""
        plan = self.plan
        assert plan is not None
        self.input = TaskInput(plan.dataset.layout, plan.threads, self.count)
        if plan.is_fed:
            split = feeding.fed_split(plan.dataset.files)
            self._splits = [split or Split(plan.dataset.files[0], 0, 0)]
            if split is None:
                deque(self.stdin, maxlen=0)
                return iter(())
            lines = LineReader(self.stdin.read, self._splits[0].file.label)
            return iter([self.input.fed(self._splits[0], lines)])
        self.task_number = int(self.stdin.read().split()[-1])  # Hadoop puts an offset before it
        self._splits = plan.tasks[self.task_number]
        return self.input.stored(self._splits)

    def reducer_input(self) -> Iterator[bytes]:
        return iter(self.stdin)

    def _announced(self, splits: Iterator[SplitReader]) -> Iterator[SplitReader]:
        for reader in splits:
            self.set_status(f"reading {reader.split.file.label!a} from byte {reader.split.start}")
            yield reader

    @cached_property
    def _ranks(self) -> dict[str, int]:
        return {
            file.path: rank
            for rank, file in enumerate(self.plan.dataset.files if self.plan else ())
        }


def parsed_report(line: bytes) -> Report[Any]:
    report: Report[Any] = pickle.loads(
        base64.b64decode(memoryview(line)[line.index(b"\t", len(_REPORT)) :])
    )
    return report


def _report_line(place: bytes, report: Report[Any]) -> bytes:
    return b"%b%b\t%b\n" % (
        _REPORT,
        place or b"-",
        base64.b64encode(pickle.dumps(report, protocol=5)),
    )
