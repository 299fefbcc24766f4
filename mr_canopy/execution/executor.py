"""The one interface by which a pass is run. Nothing above it knows which executor it has."""

from pathlib import Path

from mr_canopy.errors import UsageError
from mr_canopy.execution.site import Site
from mr_canopy.formats.splits import InputFile
from mr_canopy.inputs.dataset import Dataset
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

    def staged(self, files: list[InputFile], roots: list[str]) -> tuple[list[InputFile], list[str]]:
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
