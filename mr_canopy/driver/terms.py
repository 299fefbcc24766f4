"""The terms that the dimensions of text vectors stand for. Clusters of text remember them."""

from collections.abc import Callable, Sequence

from mr_canopy.errors import UsageError, naming
from mr_canopy.formats.results.dictionary import read_dictionary
from mr_canopy.inputs.listing import Listing
from mr_canopy.results.parts import DICTIONARY, VECTORS
from mr_canopy.results.store import Store
from mr_canopy.storage import join


def terms_of_input(
    store: Store, listing: Listing, known: Sequence[str] | None, notice: Callable[[str], None]
) -> Sequence[str] | None:
    """None if the input is not text vectors. `known` are the terms of the clusters to be met."""
    folders = dict.fromkeys(file.path.rpartition("/")[0] for file in listing.files)
    found = {folder: terms for folder in folders if (terms := _terms_beside(store, folder))}
    if known and len(found) < len(folders):
        notice(
            "The clusters are of texts, but the input has no dictionary to check against theirs. "
            "If it is raw text, first run `mr-canopy vectorize --dictionary DIR` on it, where DIR "
            "is the output of the earlier vectorize."
        )
    source = "the clusters"
    for folder, terms in found.items():
        if not known:
            source, known = f"those in {folder}", terms
        elif terms != known:
            raise UsageError(
                f"the vectors in {folder} and {source} were made with different "
                "dictionaries, so they cannot be compared. Vectorize these texts again with "
                "--dictionary DIR, where DIR is the output of the earlier vectorize"
            )
    return known


def terms_in(store: Store, result: str) -> list[str] | None:
    """Those of the dictionary in this output of `vectorize`, or None if it has none."""
    path = join(result, DICTIONARY)
    try:
        with naming(path):
            terms = read_dictionary(store.read(path))
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        return None
    return [terms.get(index, "") for index in range(len(terms))]


def _terms_beside(store: Store, folder: str) -> list[str] | None:
    result, _, name = folder.rpartition("/")
    return terms_in(store, result) if name == VECTORS else None
