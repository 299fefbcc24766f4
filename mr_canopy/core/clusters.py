"""A set of clusters, held column by column."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from scipy import sparse

from mr_canopy.core.moments import Moments
from mr_canopy.core.points import Ints, Mask, Points, is_sparse, like, stack


@dataclass(frozen=True, eq=False)
class Clusters:
    """Entry or row `i` of each field describes the same cluster. Ids ascend."""

    ids: Ints
    counts: Ints
    centers: Points
    radii: Any  # `Points` of deviations; None among mappers' canopies if no one will read them
    merged: Ints | None = None  # how many mapper canopies the reducer merged into each
    seeds: Points | None = None  # of the classic algorithm and the sequential method
    converged: Mask | None = None  # k-means only
    seed_names: Any = None  # an array of each seed's name or None, if they were looked up

    @classmethod
    def of(cls, moments: Moments, count: int, spreads: bool = True) -> "Clusters":
        counts = moments.counts(count).astype(np.int64)
        radii = moments.deviations(count) if spreads else None
        return cls(np.arange(count), counts, moments.means(count), radii)

    @classmethod
    def at(cls, centers: Points) -> "Clusters":
        """Clusters with these centres and no members yet."""
        count = centers.shape[0]
        radii = sparse.csr_array(centers.shape) if is_sparse(centers) else np.zeros(centers.shape)
        return cls(np.arange(count), np.zeros(count, np.int64), centers, radii)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, chosen: slice | Ints) -> "Clusters":
        columns = (getattr(self, field.name) for field in fields(self))
        return Clusters(*(None if column is None else column[chosen] for column in columns))  # type: ignore[arg-type]

    @classmethod
    def stacked(cls, parts: Sequence["Clusters"]) -> "Clusters":
        """With only the fields that all of them have."""
        columns = ([getattr(part, field.name) for part in parts] for field in fields(cls))
        return cls(*(None if any(p is None for p in some) else stack(some) for some in columns))  # type: ignore[arg-type]

    def like(self, model: Points) -> "Clusters":
        """Dense or sparse as the model is."""
        vectors = {name: getattr(self, name) for name in ("centers", "radii", "seeds")}
        return replace(self, **{k: like(v, model) for k, v in vectors.items() if v is not None})  # type: ignore[arg-type]

    def larger_than(self, count: int) -> "Clusters":
        kept = np.flatnonzero(self.counts > count)
        return self if len(kept) == len(self) else self[kept]

    def described_by(self, moments: Moments) -> "Clusters":
        """The same centres, with the counts and radii of other members."""
        counts = moments.counts(len(self)).astype(np.int64)
        return replace(self, counts=counts, radii=moments.deviations(len(self)))
