"""The canopy pass as a scikit-learn estimator. Needs scikit-learn, the `sklearn` extra."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from mr_canopy.core import suggestion
from mr_canopy.core.assignment import Assigner
from mr_canopy.core.canopy import CanopyPass
from mr_canopy.core.limits import CanopyLimit
from mr_canopy.core.measures import Measure, measure_named
from mr_canopy.core.points import (
    MAX_MAGNITUDE,
    Floats,
    Ints,
    Points,
    blocks_of,
    canonical,
    like,
    slices,
    stored_values,
    take,
)
from mr_canopy.core.sampling import Sampler
from mr_canopy.core.search import Search
from mr_canopy.core.seeds import Seeds
from mr_canopy.core.threads import core_count
from mr_canopy.core.thresholds import Thresholds


class Canopy(ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin, BaseEstimator):
    """Canopy clustering in one pass, as by `mr-canopy canopy -xm sequential`.

    Parameters
    ----------
    t1 : float, optional
        A sample joins each canopy whose seed is nearer than this. By default, derived from `t2`.
    t2 : float, optional
        A sample seeds a new canopy unless some seed is nearer than this, so it sets their number.
        With neither threshold, the first data seen shows how many clusters there are. Up to some
        hundreds, it also fixes their centres.
    metric : str, default "euclidean"
        Any measure of the command line, whose own default is squared Euclidean.
    metric_params : dict, optional
        The measure's `exponent`, `weights` or `inverse_covariance`.
    cluster_filter : int, default 0
        Only canopies with more members than this are kept.
    max_canopies : int, optional
        Fitting stops with an error past this many. By default 200,000, or as many as fit in 1 GB.
    n_jobs : int, optional
        The number of threads, which does not change the result. By default, or with -1, one for
        each core; with -2, all cores but one.

    Attributes
    ----------
    cluster_centers_ : array of shape (n_clusters, n_features)
        The mean of each canopy's members; sparse if the data was.
    cluster_sizes_ : array of shape (n_clusters,)
        The number of members, which canopies may share.
    labels_ : array of shape (n_samples,)
        The nearest centre of each sample in the last data fitted, or -1 if it has none.
    t1_, t2_ : float
        The thresholds used, or those that come nearest to centres that were fixed.

    Examples
    --------
    >>> Canopy(t1=3, t2=2).fit_predict([[0, 0], [1, 0], [9, 9], [9, 8], [0, 1], [8, 9]]).tolist()
    [0, 0, 1, 1, 0, 1]
    """

    def __init__(
        self,
        t1: float | None = None,
        t2: float | None = None,
        *,
        metric: str = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        cluster_filter: int = 0,
        max_canopies: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.t1 = t1
        self.t2 = t2
        self.metric = metric
        self.metric_params = metric_params
        self.cluster_filter = cluster_filter
        self.max_canopies = max_canopies
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        self.__dict__.pop("_pass", None)
        return self.partial_fit(X)

    def partial_fit(self, X: ArrayLike, y: object = None) -> Self:
        """Continue the pass. Given thresholds, that is one `fit` on all the data so far."""
        is_first = not hasattr(self, "_pass")
        points = self._checked(X, reset=is_first)
        with threadpool_limits(1):
            if is_first:
                self._start(points)
            if self._picked is None:
                for block in blocks_of(points):
                    self._pass.observe(block)
                kept = self._pass.canopies().larger_than(self.cluster_filter)
                self.cluster_centers_, self.cluster_sizes_ = kept.centers, kept.counts
        self._n_features_out = self.cluster_centers_.shape[0]
        self.labels_ = self._nearest(points)
        if self._picked is not None:
            placed = self.labels_[self.labels_ >= 0]
            self.cluster_sizes_ += np.bincount(placed, minlength=self._n_features_out)
        return self

    def predict(self, X: ArrayLike) -> Ints:
        """The nearest centre of each sample; -1 for a zero vector under cosine."""
        check_is_fitted(self)
        return self._nearest(self._checked(X, reset=False))

    def transform(self, X: ArrayLike) -> Floats:
        """The distance from each sample to each centre; NaN for a zero vector under cosine."""
        check_is_fitted(self)
        points, measure = self._checked(X, reset=False), self._pass.seeds.measure
        distances = np.full((points.shape[0], self._n_features_out), np.nan)
        rows, columns = (
            np.flatnonzero(measure.measurable(side)) for side in (points, self.cluster_centers_)
        )
        if columns.size:
            search = Search(measure, like(take(self.cluster_centers_, columns), points))
            for part in slices(len(rows), (1 << 18) // len(columns) + 16):
                distances[np.ix_(rows[part], columns)] = search.distances(take(points, rows[part]))
        return distances

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _checked(self, X: ArrayLike, reset: bool) -> Points:
        points = validate_data(
            self, X, accept_sparse="csr", dtype=np.float64, order="C", reset=reset
        )
        points = canonical(points) if sparse.issparse(points) else points
        values = stored_values(points)
        if max(values.max(initial=0), -values.min(initial=0)) > MAX_MAGNITUDE:
            raise ValueError(f"X has a value beyond ±{MAX_MAGNITUDE:g}")
        return points

    def _start(self, points: Points) -> None:
        measure = measure_named(self.metric, **(self.metric_params or {}))
        measure.check_points(points)
        thresholds, self._picked = self._plan(measure, points)
        self.t1_, self.t2_ = thresholds.t1, thresholds.t2
        seeds = Seeds(measure, thresholds, CanopyLimit(self.max_canopies))
        self._pass = CanopyPass(seeds, self._threads())
        if self._picked is not None:
            self.cluster_centers_ = self._picked
            self.cluster_sizes_ = np.zeros(self._picked.shape[0], dtype=np.int64)

    def _plan(self, measure: Measure, points: Points) -> tuple[Thresholds, Points | None]:
        """The thresholds, and any centres that were counted and take the place of a pass."""
        if self.t1 is not None or self.t2 is not None:
            return Thresholds.paired(measure, self.t1, self.t2), None
        sampler = Sampler(points)
        sample = sampler.of(
            sampler.draw(measure.measurable_rows(block)) for block in blocks_of(points)
        )
        if len(sample) == 0:
            return Thresholds(1, 1), None
        found = suggestion.suggest(measure, sample)
        count = None if self.cluster_filter else found.counted
        return Thresholds(found.t1, found.t2), count.centers if count else None

    def _nearest(self, points: Points) -> Ints:
        ids = np.arange(self._n_features_out)
        assigner = Assigner(self._pass.seeds.measure, ids, self.cluster_centers_)
        with threadpool_limits(1):
            return assigner.nearest_of_all(points, self._threads())

    def _threads(self) -> int:
        if self.n_jobs == 0:
            raise ValueError("n_jobs cannot be 0")
        jobs = self.n_jobs or -1
        return jobs if jobs > 0 else max(core_count() + 1 + jobs, 1)
