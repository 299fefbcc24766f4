"""The one interface by which a pass is run. Nothing above it knows which executor it has."""

from dataclasses import replace
from pathlib import Path

from mr_canopy.errors import DataError, UsageError
from mr_canopy.execution.site import Site
from mr_canopy.formats.libsvm import Libsvm
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.splits import InputFile
from mr_canopy.inputs.dataset import Dataset, first_layout
from mr_canopy.inputs.listing import Listing
from mr_canopy.inputs.tally import POINTS
from mr_canopy.passes.columns import MeasureColumns
from mr_canopy.passes.index_range import IndexRange
from mr_canopy.passes.task import Pass, Report, Summary
from mr_canopy.results.output import Destination
from mr_canopy.storage import is_remote, join
from mr_canopy.storage.hadoop import escaped


class Executor:
    def __init__(self, site: Site, workspace: str | None = None) -> None:
        """`workspace` is a folder that someone else removes, for use if the tasks reach it."""
        self.site, self.offered_workspace = site, workspace

    def run(
        self,
        work: Pass[Summary],
        dataset: Dataset,
        records: Destination | None = None,
        caches: bool = False,
    ) -> Report[Summary]:
        """Run the pass to its end. With `caches`, its tasks may keep blocks for the next."""
        raise NotImplementedError

    def reaches(self, path: str) -> bool:
        """Whether tasks can read and write this path where it is."""
        return not is_remote(path)

    def publish(self, source: Path) -> str:
        """Where tasks will find this local file or folder."""
        return str(source)

    def opened(self, listing: Listing, options: ReadOptions) -> Dataset:
        """The listed files, ready for passes."""
        site, listed = self.site, [file for file in listing.files if file.size or options.documents]
        files, roots = self._staged(listed, listing.roots)
        heads = (
            file._replace(path=str(site.fetch([file])[0]))
            if site.has_here(file) or not is_remote(file.path)
            else staged
            for file, staged in zip(listed, files, strict=True)
        )
        layout = first_layout(site.storages, heads, options)
        if layout is None:
            raise DataError("the input is empty: there are no points")
        dataset = Dataset(files, layout, roots, self.site.split_size)
        if isinstance(layout, Libsvm) and not layout.is_measured:
            lowest, highest = self.run(IndexRange(), dataset).summary
            zero_based = lowest == 0 if options.zero_based is None else options.zero_based
            dimensions = max(highest + zero_based, 1)
            measured = Libsvm(replace(layout.options, dimensions=dimensions, zero_based=zero_based))
            dataset = replace(dataset, layout=measured)
        if options.known_means and len(options.known_means) != dataset.layout.dimensions:
            return dataset  # for the command to refuse, as it does not fit the clusters
        if options.missing == "mean":
            dataset.layout.means = options.known_means or self._means(dataset)
        return dataset

    def _means(self, dataset: Dataset) -> list[float]:
        layout, work = dataset.layout, MeasureColumns(dataset.layout.dimensions)
        tally, summary, _ = self.run(work, dataset)
        found = work.statistics(summary)
        if filled := int(tally.counts[POINTS] * work.width - sum(found.counts)):
            layout.notices.append(f"{filled:,} missing value(s) take their column's mean.")
        return found.means

    def _staged(
        self, files: list[InputFile], roots: list[str]
    ) -> tuple[list[InputFile], list[str]]:
        """The input where tasks can read it, which for remote input on a cluster is where it is."""
        site, beyond = self.site, [file for file in files if not self.reaches(file.path)]
        if not beyond:
            return files, roots
        remote = [file for file in beyond if is_remote(file.path)]
        if remote and not self.reaches(str(site.scratch)):
            raise UsageError(f"the {site.runner} runner cannot read {remote[0].label}")
        # Numbers keep the order, and spare Hadoop any awkward names.
        folder, names = site.new_folder(), [f"{at:08}{f.codec}" for at, f in enumerate(beyond)]
        for name, copy in zip(names, site.fetch(beyond), strict=True):
            (folder / name).symlink_to(copy.absolute())
        place = self.publish(folder)
        paths = {file: join(place, name) for file, name in zip(beyond, names, strict=True)}
        staged = [file._replace(path=paths.get(file, file.path)) for file in files]
        return staged, [escaped(place)] if len(beyond) == len(files) else []
