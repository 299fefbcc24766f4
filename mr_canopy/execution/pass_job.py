"""Any pass as an mrjob job, and the lines by which its tasks report to the driver.

Counters are not to be had on every runner, so a report is an ordinary line of output. If the output
is wanted for the pass's own records, each task leaves its line in a file instead.
"""

import base64
import io
import os
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from mrjob.step import MRStep

from mr_canopy.execution.plan import PlannedJob
from mr_canopy.formats.packing import pack, unpack
from mr_canopy.passes.task import Report, merged
from mr_canopy.storage import Storages, join

REPORT_FILES = "*.report"
_REPORT = b'"report"\t'


class PassJob(PlannedJob):
    """It takes over from mrjob where lines are read and written, so its steps are only shapes."""

    def sort_values(self) -> bool:
        """Only if there is a reducer, since Hadoop would otherwise end each line with a tab."""
        return "reducer" in self.steps()[0].description()

    def steps(self) -> list[MRStep]:
        assert self.plan is not None
        reducers = self.plan.work.reducers or int(self.plan.merges)
        jobconf = {"mapreduce.job.reduces": str(reducers)}
        return [
            MRStep(mapper=self.mapper, reducer=self.reducer if reducers else None, jobconf=jobconf)
        ]

    def run_mapper(self, step_num: int = 0) -> None:
        assert self.plan is not None
        task = self.planned_task(self.plan, is_mapper=True)
        if splits := task.input.all_splits:
            self._send(splits[0].place, Report(task.input.tally, self.plan.work.summarise(task)))

    def run_reducer(self, step_num: int = 0) -> None:
        assert self.plan is not None
        work, task = self.plan.work, self.planned_task(self.plan, is_mapper=False)
        if self.plan.merges:
            self._send("merged", merged(work, reports_in(self.stdin)))
        else:
            number = os.environ.get("mapreduce_task_partition", "0")  # noqa: SIM112
            summary = work.reduce(task, self._records())
            self._send(f"reducer-{number:>08}", Report(task.input.tally, summary))

    def _records(self) -> Iterator[bytes]:
        """The mappers' reports pass straight through."""
        for line in self.stdin:
            if line.startswith(_REPORT):
                self.stdout.write(line)
            else:
                yield line

    def _send(self, place: str, report: Report[Any]) -> None:
        assert self.plan is not None
        pack(report, packed := io.BytesIO())
        line = b"%b%b\t%b\n" % (_REPORT, place.encode(), base64.b64encode(packed.getbuffer()))
        if folder := self.plan.reports:
            Storages()(folder).write(
                join(folder, REPORT_FILES.replace("*", os.urandom(8).hex())), line
            )
        else:
            self.stdout.write(line)
        self.stdout.flush()


def reports_in(lines: Iterable[bytes]) -> Iterator[Report[Any]]:
    """From sorted lines. A task that was run twice has left two, which say the same."""
    for _, twins in groupby((line.split(b"\t") for line in lines), key=lambda cells: cells[1]):
        yield unpack(io.BytesIO(base64.b64decode(next(twins)[2])))
