"""An mrjob job whose first mapper is given points in any of our formats, a block at a time."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, ClassVar, Generic, Self, TypeVar

from mr_canopy import flags, process
from mr_canopy.core.measures import Measure
from mr_canopy.errors import DataError, UsageError
from mr_canopy.execution import line_input
from mr_canopy.execution.choice import submitter_for
from mr_canopy.execution.mrjob_hooks import Runner
from mr_canopy.execution.plan import PlannedJob
from mr_canopy.execution.site import Site
from mr_canopy.formats.block import Block
from mr_canopy.formats.layout import Layout
from mr_canopy.formats.libsvm import Libsvm
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.splits import Split
from mr_canopy.inputs.dataset import Cut, first_layout
from mr_canopy.inputs.listing import list_input
from mr_canopy.inputs.measures import PARAMETERS, load_measure
from mr_canopy.inputs.reading import Reader
from mr_canopy.jobs.protocol import Pair, RecordProtocol, Records
from mr_canopy.passes.task import Task
from mr_canopy.results.store import Store
from mr_canopy.storage.interface import normalised

log = logging.getLogger(__name__)
Settings = TypeVar("Settings")


class BlockJob(PlannedJob, Generic[Settings]):
    """As in Hadoop, `mapper_init`, `mapper` and `mapper_final` run once for each split."""

    INTERNAL_PROTOCOL = OUTPUT_PROTOCOL = RecordProtocol
    FLAGS: ClassVar[dict[str, str]] = {}
    CUT: ClassVar[Cut] = Cut.FREE

    place = "0"  # sorts as the current split stands in the input
    threads = 1

    def settings_from_flags(self, store: Store) -> Settings:
        raise NotImplementedError

    def check_layout(self, layout: Layout) -> None:
        """Refuse input that the settings do not fit."""

    def read_options(self) -> ReadOptions:
        measure: Measure = vars(self.settings)["measure"]
        return ReadOptions(**flags.read_arguments(self.options), wants_places=measure.is_on_earth)

    def measure_from_flags(self, store: Store, stored: Measure | None = None) -> Measure:
        parameters = {name: getattr(self.options, name) for name in PARAMETERS}
        return load_measure(store, self.options.measure, stored, **parameters)

    @cached_property
    def settings(self) -> Settings:
        if self.plan:
            settings: Settings = self.plan.work
            return settings
        with self._site() as site:
            return self.settings_from_flags(site.store)

    @cached_property
    def task(self) -> Task:
        """Until a mapper begins, one with no input."""
        layout = self.plan.layout if self.plan else Layout(ReadOptions())
        return Task(Reader(layout, [], on_count=self.count), self.stdout)

    @classmethod
    def within(cls, task: Task, settings: Settings, stdin: Iterable[bytes] = ()) -> Self:
        """The job, as the work of one task in a command's pass."""
        job = cls([]).sandbox(stdin=stdin, stdout=task.out)
        job.task, job.settings = task, settings
        return job

    def configure_args(self) -> None:
        super().configure_args()
        flags.add(self.arg_parser, self.FLAGS | flags.MEASURE | flags.POINTS | flags.TASKS)

    @classmethod
    def run(cls) -> None:
        if process.status_of_program(cls.__name__, super().run):
            sys.exit(1)

    def make_runner(self) -> Runner:
        """A runner that cuts Hadoop's splits. Cleaning it up releases all that it holds."""
        self._check_first_step()
        with self._site() as site:
            settings: Any = self.settings_from_flags(site.store)
            self.settings = settings
            site.user_code += settings.measure.user_code()
            submitter = submitter_for(site)
            output = self._output(site, submitter.reaches) or submitter.new_path()
            listing = list_input(site.store, self.options.args or ["-"], stdin=self.stdin)
            dataset = submitter.opened(listing, self.read_options())
            self.check_layout(dataset.layout)
            for notice in (*listing.notices, *dataset.layout.notices):
                log.warning("%s", notice)
            plan = submitter.plan(settings, dataset, self.CUT)
            runner = submitter.runner(self, plan, dataset, output, type(self).__name__)
            runner.resources = site.resources.pop_all()
            return runner

    def run_mapper(self, step_num: int = 0) -> None:
        if step_num:
            super().run_mapper(step_num)
            return
        with self._mapper_task() as self.task:
            for split in self.task.input.splits():
                self.map_split(split)

    def map_split(self, split: Split, blocks: Iterable[Block] | None = None) -> None:
        """Its `blocks` are read, unless they have been already."""
        step, reader = self._first_step[0], self.task.input
        self.set_status(f"reading {split.file.label!a} from byte {split.start}")
        self.place, self.threads = split.place, reader.threads_for(split)
        blocks = reader.blocks_in(split) if blocks is None else blocks
        pairs = ((split.file.label, block) for block in blocks)
        if type(self).map_pairs is not PlannedJob.map_pairs:
            self.emit(self.map_pairs(pairs, step_num=0))
            return
        # mrjob's own `map_pairs` does the same, but would parse each record that is to be written.
        self.emit(step["mapper_init"] and step["mapper_init"]())
        for pair in pairs:
            self.emit(step["mapper"](*pair))
        self.emit(step["mapper_final"] and step["mapper_final"]())

    @cached_property
    def _first_step(self) -> tuple[Any, Callable[[Any, Any], bytes]]:
        return self.steps()[0], self.pick_protocols(0, "mapper")[1]

    def emit(self, pairs: Iterable[Pair] | None) -> None:
        write = self._first_step[1]
        if isinstance(pairs, Records) and type(getattr(write, "__self__", None)) is RecordProtocol:
            self.stdout.writelines(pairs.texts)
        else:
            self.stdout.writelines(write(key, value) + b"\n" for key, value in pairs or ())

    @contextmanager
    def _mapper_task(self) -> Iterator[Task]:
        """A mapper that was started by hand has no plan, so it recognises its own input."""
        if self.plan:
            yield self.planned_task(self.plan, is_mapper=True)
            return
        with self._site() as site:
            self.settings = self.settings_from_flags(site.store)
            files = list_input(site.store, self.options.args or ["-"], stdin=self.stdin).files
            layout = first_layout(site.storages, files, self.read_options())
            if isinstance(layout, Libsvm) and not layout.is_measured:
                raise DataError(
                    "a lone mapper cannot know the size of libsvm vectors; pass --dimensions"
                )
            if layout and layout.options.missing == "mean":
                layout.means = layout.options.known_means
                if layout.means is None:
                    raise DataError("a lone mapper cannot know the means for --missing mean")
            if layout is None:  # an empty split is no error; only an empty input is
                yield self.task
                return
            self.check_layout(layout)
            fed, start, _ = line_input.fed_range()
            names = ((fed or file.label).encode(errors="replace").hex() for file in files)
            splits = [
                Split(file, place=f"{name}-{start:016}")
                for file, name in zip(files, names, strict=True)
            ]
            yield Task(Reader(layout, splits, on_count=self.count), self.stdout)

    def _check_first_step(self) -> None:
        """It is handed points and not lines, so what mrjob offers for lines cannot work there."""
        step = self.steps()[0]
        for name in ("mapper_cmd", "mapper_pre_filter", "mapper_raw"):
            if step[name]:
                raise UsageError(
                    f"the first step is given blocks of points, so it cannot have a {name}; "
                    "override its mapper instead"
                )
        if type(self.input_protocol()) is not PlannedJob.INPUT_PROTOCOL:
            log.warning("The input protocol is not used, since the job recognises its input.")

    def _site(self) -> Site:
        return Site("inline", self, self.options.split_size, self.options.env_archive)

    def _output(self, site: Site, is_reached: Callable[[str], bool]) -> str | None:
        if not self.options.output_dir:
            return None
        output = normalised(self.options.output_dir)
        if site.runner == "hadoop" and "://" not in output:
            return output  # to mrjob, that is a path on HDFS
        if not is_reached(output):
            raise UsageError(f"the {site.runner} runner cannot write to {output}")
        if site.storages(output).names(output):
            raise UsageError(f"the output {output} is not empty; old parts would mix with the new")
        return output
