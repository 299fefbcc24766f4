"""What one command holds while it runs: a site, its input, and its output in the making."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from typing import Any

from mr_canopy.core.measures import Measure
from mr_canopy.driver.options import (
    Inputs,
    MeasureChoice,
    MeasureOptions,
    Options,
    PathLike,
    reference_to,
    site_for,
)
from mr_canopy.driver.terms import terms_of_input
from mr_canopy.errors import DataError
from mr_canopy.execution.choice import executor_for, read_ahead
from mr_canopy.execution.executor import Executor
from mr_canopy.execution.scratch import HeldFolder
from mr_canopy.execution.site import Site
from mr_canopy.formats.options import ReadArguments, ReadOptions
from mr_canopy.formats.results.manifest import Manifest
from mr_canopy.inputs import memory
from mr_canopy.inputs.dataset import Cut, Dataset
from mr_canopy.inputs.listing import Listing, list_input
from mr_canopy.inputs.measures import PARAMETERS, load_measure
from mr_canopy.inputs.tally import POINTS, SKIPPED, WEIGHTED, Start, Tally
from mr_canopy.passes.table import CountRows, Numbering
from mr_canopy.passes.task import Pass, Report, Summary
from mr_canopy.results.output import Output
from mr_canopy.storage import Storages, join

log = logging.getLogger(__name__)


class Session:
    """Use `started`. List the input before `replacing` a result, so that the input is spared."""

    def __init__(
        self, site: Site, given: Inputs, output: PathLike | None, options: Mapping[str, Any]
    ) -> None:
        self.site, self.store, self.given = site, site.store, given
        self.inputs = memory.paths_in(given)  # None if the input is in memory
        self.folder = None if output is None else os.fspath(output)
        self._held: HeldFolder | None = None
        self.notices: list[str] = []
        self.output: Output | None = None
        reading = options.keys() & ReadArguments.__annotations__
        self._read_options = ReadOptions(**{name: options[name] for name in reading})
        ignored = [*self._read_options.ignore_columns, *memory.index_columns(given)]
        self._read_options = replace(self._read_options, ignore_columns=tuple(ignored))
        self._parameters = {name: options.get(name) for name in PARAMETERS}

    def notice(self, *messages: str) -> None:
        for message in messages:
            self.notices.append(message)
            log.warning("%s", message)

    def measure(self, named: MeasureChoice | None, stored: Measure | None = None) -> Measure:
        named = reference_to(named) if callable(named) else named
        measure = load_measure(self.store, named, stored, **self._parameters)
        self.site.user_code += measure.user_code()
        self._read_options = replace(self._read_options, wants_places=measure.is_on_earth)
        return measure

    def list_input(self, paths: Sequence[str] | None = None, documents: bool = False) -> Listing:
        paths = self.inputs if paths is None else paths
        if paths is None:
            return Listing([memory.saved(self.given, self.site.new_folder())])
        listing = list_input(self.store, paths, documents)
        read_ahead(self.site, listing)
        self.notice(*listing.notices)
        return listing

    @contextmanager
    def replacing(self, names: Sequence[str], overwrite: bool) -> Iterator[Output]:
        """With no output folder, the result gets a temporary one."""
        if self.folder is None:
            self._held = HeldFolder(self.site.options.get("local_tmp_dir"))
            self.folder = self._held.path
        with self.store.replacing(self.folder, names, overwrite) as self.output:
            yield self.output

    def place(self, part: str) -> str:
        """Where this part of the result will be."""
        assert self.folder is not None
        return join(self.folder, part)

    def outcome(self) -> dict[str, Any]:
        """The fields of `Result` that do not depend on the input."""
        return {"output": self.folder, "notices": self.notices, "_held": self._held}

    def read(self, listing: Listing, manifest: Manifest | None = None, **options: Any) -> "Input":
        """Recognise the input, whose points are to meet the clusters of `manifest`, if given."""
        terms = terms_of_input(
            self.store, listing, manifest.terms if manifest else None, self.notice
        )
        chosen = replace(self._read_options, **options)
        chosen = manifest.read_options(chosen) if manifest else chosen
        executor = executor_for(
            self.site, listing, self.output.new_workspace() if self.output else None
        )
        dataset = executor.opened(listing, chosen)
        log.info("Input: %s", dataset.layout.describe())
        self.notice(*dataset.layout.notices)
        return Input(self, executor, dataset, terms)


class Input:
    """A command's input, ready for passes. All of them must find the same rows in it."""

    def __init__(
        self, session: Session, executor: Executor, dataset: Dataset, terms: Sequence[str] | None
    ) -> None:
        self.terms = terms  # what the dimensions stand for, if the points are texts
        self.dataset, self.layout, self.notice = dataset, dataset.layout, session.notice
        self.session, self._executor = session, executor
        self._starts: dict[Cut, dict[str, Start]] = {}
        self._tally: Tally | None = None
        self._caches: dict[str, Dataset] = {}

    @property
    def points(self) -> int:
        return self._tally.counts[POINTS] if self._tally else 0

    @property
    def is_cached(self) -> bool:
        return Pass.cache in self._caches

    def run(
        self, work: Pass[Summary], records: str | None = None, cached: bool = False
    ) -> Report[Summary]:
        """`records` names the part of the result that the pass writes.

        A pass that is `cached` reads the blocks that the first such pass kept, if it could.
        """
        executor, output = self._executor, self.session.output
        destination = output.destination(records) if output and records is not None else None
        if cached and work.cache in self._caches:
            return executor.run(work, self._caches[work.cache], destination)
        layout = copy(self.layout)
        layout.keeps_cells = work.reads_cells
        report = executor.run(work, replace(self.dataset, layout=layout), destination, cached)
        self._starts[work.cut] = report.tally.starts()
        if report.cache:
            self._caches[work.cache] = report.cache
        if self._tally:
            self._tally.check_agrees_with(report.tally)
        else:
            self._tally = self._checked(report.tally)
        return report

    def drop_cache(self, name: str) -> None:
        if kept := self._caches.pop(name, None):
            Storages().local.remove([file.path for file in kept.files])

    def numbering(self) -> Numbering:
        """Where splits start, as an earlier pass found, or else as a new one does."""
        if not self._starts and len(self.dataset.splits()) == len(self.dataset.files):
            return Numbering(Cut.HADOOP, {})
        if not self._starts:
            self.run(CountRows())
        cut = next(cut for cut in (Cut.FREE, *self._starts) if cut in self._starts)
        return Numbering(cut, self._starts[cut])

    def outcome(self) -> dict[str, Any]:
        """The fields of `Result`."""
        return self.session.outcome() | {
            "files": len(self.dataset.files),
            "points": self.points,
            "skipped": self._tally.counts[SKIPPED] if self._tally else 0,
        }

    def _checked(self, tally: Tally) -> Tally:
        skipped, weighted = tally.counts[SKIPPED], tally.counts[WEIGHTED]
        examples = "".join(f"\n  {record}" for record in tally.examples)
        if not tally.counts[POINTS]:
            cause = f"all {skipped:,} records are bad:{examples}" if skipped else "it is empty"
            raise DataError(f"there are no points in the input: {cause}")
        if skipped:
            self.notice(f"Skipped {skipped:,} bad record(s), such as:{examples}")
        if weighted and not self.layout.options.uses_weights:
            self.notice(f"{weighted:,} row(s) have weights, which only `density` uses.")
        return tally


@contextmanager
def started(inputs: Inputs, output: PathLike | None, options: Options) -> Iterator[Session]:
    if unknown := options.keys() - MeasureOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    inputs = list(inputs) if isinstance(inputs, Iterator) else inputs  # as from `Path.glob`
    with site_for([*(memory.paths_in(inputs) or ()), output or ""], options) as site:
        yield Session(site, inputs, output, options)
