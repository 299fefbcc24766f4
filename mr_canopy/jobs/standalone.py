"""A job that also runs alone, as any mrjob job does: from its flags, on files or standard input."""

import logging
import os
import sys
from collections.abc import Iterator
from functools import cached_property

from mr_canopy import process
from mr_canopy.core.measures import Measure
from mr_canopy.errors import DataError, UsageError
from mr_canopy.formats import recognise
from mr_canopy.formats.layout import Layout
from mr_canopy.formats.libsvm import Libsvm
from mr_canopy.formats.lines import LineReader
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.splits import InputFile, Split, decompressed
from mr_canopy.inputs.listing import list_input
from mr_canopy.jobs import flags
from mr_canopy.jobs.base import Job, Settings, Summary
from mr_canopy.jobs.reading import SplitReader, TaskInput, naming
from mr_canopy.jobs.stored_measure import load_measure
from mr_canopy.jobs.survey import survey
from mr_canopy.runners import feeding, mrjob_hooks
from mr_canopy.runners.engine import Engine
from mr_canopy.runners.submission import Submission, plan_for
from mr_canopy.storage import Storages
from mr_canopy.storage.base import normalised

log = logging.getLogger(__name__)


class StandaloneJob(Job[Settings, Summary]):
    def settings_from_flags(self) -> Settings:
        raise NotImplementedError

    def measure(self) -> Measure:
        """The measure of the settings."""
        raise NotImplementedError

    def read_options(self) -> ReadOptions:
        return ReadOptions(**flags.read_arguments(self.options))

    def check_layout(self, layout: Layout) -> None:
        self.measure().check_dimensions(layout.dimensions)

    def measure_from_flags(self) -> Measure:
        given = self.options
        return load_measure(
            Storages(), given.measure, given.exponent, given.weights, given.inverse_covariance
        )

    @cached_property
    def settings(self) -> Settings:
        settings: Settings = self.plan.settings if self.plan else self.settings_from_flags()
        return settings

    def configure_args(self) -> None:
        super().configure_args()
        for add_flags in (flags.add_measure_flags, flags.add_input_flags, flags.add_cluster_flags):
            add_flags(self.arg_parser)

    @classmethod
    def run(cls) -> None:
        if process.status_of_program(cls.__name__, super().run):
            sys.exit(1)

    def make_runner(self) -> mrjob_hooks.Runner:
        """A runner with Hadoop's splits, ready to run. Cleaning it up releases all it holds."""
        given, settings = self.options, self.settings
        with Engine(given.runner or "inline", self, given.split_size, given.env_archive) as engine:
            engine.user_modules += self.measure().modules()
            output = self._output(engine)
            listing = list_input(
                engine.storages, given.args or ["-"], engine.new_local_folder(), stdin=self.stdin
            )
            dataset = survey(engine, listing.files, listing.roots, self.read_options())
            for notice in (*listing.notices, *dataset.layout.notices):
                log.warning("%s", notice)
            self.check_layout(dataset.layout)
            plan = plan_for(engine, settings, dataset, self.cut)
            runner = Submission(engine, type(self), plan, self.shuffles_records, output).runner()
            runner.after_cleanup = engine.resources.pop_all().close
            return runner

    def open_input(self) -> Iterator[SplitReader]:
        if self.plan:
            return super().open_input()
        paths = self.options.args
        return self._from_files(paths) if paths and paths != ["-"] else self._from_stdin()

    def reducer_input(self) -> Iterator[bytes]:
        for path in self.options.args or ["-"]:
            if path == "-":
                yield from self.stdin
            else:
                with open(path, "rb") as raw, decompressed(raw, InputFile(path, 0, path)) as file:
                    yield from file

    def _output(self, engine: Engine) -> str:
        if not self.options.output_dir:
            return engine.new_path()
        output = normalised(self.options.output_dir)
        if engine.alias == "hadoop" and "://" not in output:
            return output  # to mrjob, that is a path on HDFS
        if not engine.reaches(output):
            raise UsageError(f"the {engine.alias} runner cannot write to {output}")
        if engine.storages(output).names(output):
            raise UsageError(f"the output {output} is not empty; old parts would mix with the new")
        return output

    def _from_files(self, paths: list[str]) -> Iterator[SplitReader]:
        files = [InputFile(path, os.path.getsize(path), path) for path in paths]
        for file in files:
            with (
                naming(file.label),
                open(file.path, "rb") as raw,
                decompressed(raw, file) as content,
            ):
                layout = recognise.layout_of(content, file, self.read_options())
            if layout:
                return self._begin(layout).stored(list(map(Split, files)))
        return self._nothing()

    def _from_stdin(self) -> Iterator[SplitReader]:
        split, options = feeding.fed_split(), self.read_options()
        assert split is not None
        with naming(split.file.label):
            lines = LineReader.of_split(self.stdin, Split(split.file), options)
            sample = recognise.first_lines(lines)
            layout = recognise.recognise_text(sample, options)
        if layout is None:
            return self._nothing()
        lines.give_back(sample, 0)
        return iter([self._begin(layout).fed(split, lines)])

    def _begin(self, layout: Layout) -> TaskInput:
        if isinstance(layout, Libsvm) and not layout.is_measured:
            raise DataError(
                "a lone mapper cannot know the size of libsvm vectors; pass --dimensions"
            )
        self.check_layout(layout)
        self.input = TaskInput(layout, count=self.count)
        return self.input

    def _nothing(self) -> Iterator[SplitReader]:
        """An empty split is no error; only an empty input is."""
        self.input = TaskInput(Layout(self.read_options()))
        return iter(())
