"""What the tasks of a submitted job are told, and the job that reads it."""

from collections import deque
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from mrjob.job import MRJob

from mr_canopy.execution import line_input
from mr_canopy.formats.layout import Layout
from mr_canopy.formats.packing import unpack
from mr_canopy.inputs.dataset import Tasks
from mr_canopy.inputs.reading import Reader
from mr_canopy.passes.task import Task

COUNTER_GROUP = "mr_canopy"


@dataclass(frozen=True)
class Plan:
    work: Any  # a pass, or the settings of a job that runs alone
    layout: Layout
    tasks: Tasks
    is_fed: bool  # Hadoop or Spark feeds each mapper its lines; else it is told its task's number
    writes: bool = True
    folder: str = ""  # for a pass that writes files
    reports: str = ""  # a folder for them, if they cannot go with the output
    merges: bool = False  # one reducer merges the reports


class PlannedJob(MRJob):
    def configure_args(self) -> None:
        super().configure_args()
        self.arg_parser.add_argument("--plan", help="set by the driver")
        self.arg_parser.add_argument("--trust", action="append", default=[], help="likewise")

    @cached_property
    def plan(self) -> Plan | None:
        if self.options.plan is None:
            return None
        with open(self.options.plan, "rb") as file:
            plan: Plan = unpack(file, self.options.trust)
        return plan

    def count(self, counter: str, amount: int) -> None:
        self.increment_counter(COUNTER_GROUP, counter, amount)

    def planned_task(self, plan: Plan, is_mapper: bool) -> Task:
        splits = []
        if is_mapper and plan.is_fed:
            splits = line_input.fed_splits(plan.tasks)
            if not splits:
                deque(self.stdin, maxlen=0)  # Hadoop takes unread input for a failure
        elif is_mapper:
            numbers = [int(line.split()[-1]) for line in self.stdin]  # after Hadoop's offset
            splits = [split for number in numbers for split in plan.tasks[number]]
        whole = sum(split.size for task in plan.tasks for split in task)
        share = sum(split.size for split in splits) / whole
        fed = self.stdin if plan.is_fed else None
        reader = Reader(plan.layout, splits, fed, on_count=self.count)
        return Task(reader, self.stdout, plan.writes, share, folder=plan.folder)
