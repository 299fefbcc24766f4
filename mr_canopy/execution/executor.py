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
        files = [file for file in listing.files if file.size or options.documents]
        files, roots = self._staged(files, listing.roots)
        layout = first_layout(self.site.storages, files, options)
        if layout is None:
            raise DataError("the input is empty: there are no points")
        dataset = Dataset(files, layout, roots, self.site.split_size)
        if isinstance(layout, Libsvm) and not layout.is_measured:
            lowest, highest = self.run(IndexRange(), dataset).summary
            zero_based = lowest == 0 if options.zero_based is None else options.zero_based
            dimensions = max(highest + zero_based, 1)
            measured = Libsvm(replace(layout.options, dimensions=dimensions, zero_based=zero_based))
            dataset = replace(dataset, layout=measured)
        return dataset

    def _staged(
        self, files: list[InputFile], roots: list[str]
    ) -> tuple[list[InputFile], list[str]]:
        """The input where tasks can read it, which for remote input on a cluster is where it is."""
        site, paths = self.site, [file.path for file in files]
        remoteness = set(map(is_remote, paths))
        if all(map(self.reaches, paths)) and len(remoteness) < 2:
            return files, roots
        if True in remoteness and not self.reaches(str(site.scratch)):
            kind = "s3://" if not self.reaches("hdfs:///") else "remote"
            raise UsageError(f"with -r {site.runner}, inputs must be all {kind} or all local")
        # Numbers keep the order, and spare Hadoop any awkward names.
        folder, names = site.new_folder(), list[str]()
        for file, copy in zip(files, site.storages.fetch(paths, site.scratch), strict=True):
            codec = Path(file.path).suffix.lower() if file.is_compressed else ""
            names.append(f"{len(names):08}{codec}")
            (folder / names[-1]).symlink_to(copy.absolute())
        place = self.publish(folder)
        moved = zip(files, names, strict=True)
        return [file._replace(path=join(place, name)) for file, name in moved], [escaped(place)]
