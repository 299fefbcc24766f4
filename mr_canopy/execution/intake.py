"""Makes listed files ready for passes: where the tasks can read them, and with their layout."""

from dataclasses import replace

from mr_canopy.errors import DataError
from mr_canopy.execution.executor import Executor
from mr_canopy.formats.libsvm import Libsvm
from mr_canopy.formats.options import ReadOptions
from mr_canopy.inputs.dataset import Dataset, first_layout
from mr_canopy.inputs.listing import Listing
from mr_canopy.passes.index_range import IndexRange


def opened(executor: Executor, listing: Listing, options: ReadOptions) -> Dataset:
    files = [file for file in listing.files if file.size or options.documents]
    files, roots = executor.staged(files, listing.roots)
    layout = first_layout(executor.site.storages, files, options)
    if layout is None:
        raise DataError("the input is empty: there are no points")
    dataset = Dataset(files, layout, roots, executor.site.split_size)
    if isinstance(layout, Libsvm) and not layout.is_measured:
        lowest, highest = executor.run(IndexRange(), dataset).summary
        zero_based = lowest == 0 if options.zero_based is None else options.zero_based
        dimensions = max(highest + zero_based, 1)
        measured = Libsvm(replace(layout.options, dimensions=dimensions, zero_based=zero_based))
        dataset = replace(dataset, layout=measured)
    return dataset
