"""The canopy pass as a scikit-learn estimator. Needs scikit-learn, the `sklearn` extra."""

import warnings
from collections.abc import Mapping
from numbers import Integral, Real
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
from sklearn.utils.validation import check_is_fitted, check_scalar, validate_data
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

# What scikit-learn and SciPy call the same measures and their parameters.
_SCIKIT_LEARN_NAMES = {
    "cityblock": "manhattan",
    "l1": "manhattan",
    "l2": "euclidean",
    "sqeuclidean": "squaredeuclidean",
    "p": "exponent",
    "VI": "inverse_covariance",
}


class Canopy(ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin, BaseEstimator):
    """Canopy clustering in one pass, as by `mr-canopy canopy -xm sequential`.

    Parameters
    ----------
    t1 : float, optional
        A sample joins each canopy whose seed is nearer than this. By default, derived from `t2`.
    t2 : float, optional
        A sample seeds a new canopy unless some seed is nearer than this, so it sets their number.
        With neither threshold, the clusters are counted in the first data seen. If there are no
        more than some hundreds, that also fixes their centres, so give `t2` for `partial_fit`.
    metric : str, default "euclidean"
        Any measure of the command line, whose own default is squared Euclidean. "cityblock", "l1",
        "l2" and "sqeuclidean" work too. Name a function of your own as "module:name".
    metric_params : dict, optional
        The measure's `exponent` (or `p`), `weights`, or `inverse_covariance` (or `VI`).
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
        The thresholds used, or with fixed centres those that give about as many canopies.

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
        self.__dict__.pop("labels_", None)
        return self.partial_fit(X)

    def partial_fit(self, X: ArrayLike, y: object = None) -> Self:
        """Continue the pass. Given thresholds, that is one `fit` on all the data so far."""
        is_first = not self.__sklearn_is_fitted__()
        self._check_parameters()
        points = self._checked(X, reset=is_first)
        with threadpool_limits(1):
            if is_first:
                self._start(points)
            elif self._are_centers_fixed:
                warnings.warn(
                    "with no thresholds, the first data fixed the centres, so later data only "
                    "joins them; give t2 to let it start new canopies",
                    stacklevel=2,
                )
            if not self._are_centers_fixed:
                self._observe(points)
        self._n_features_out = self.cluster_centers_.shape[0]
        self.labels_ = self._nearest(points)
        if self._are_centers_fixed:
            added = np.bincount(self.labels_[self.labels_ >= 0], minlength=self._n_features_out)
            self.cluster_sizes_: Ints = self.cluster_sizes_ + added
        return self

    def predict(self, X: ArrayLike) -> Ints:
        """The nearest centre of each sample; -1 for a zero vector under cosine."""
        check_is_fitted(self)
        return self._nearest(self._checked(X, reset=False))

    def transform(self, X: ArrayLike) -> Floats:
        """The distance from each sample to each centre; NaN for a zero vector under cosine."""
        check_is_fitted(self)
        points, measure = self._checked(X, reset=False), self._measure
        distances = np.full((points.shape[0], self._n_features_out), np.nan)
        rows, columns = (
            np.flatnonzero(measure.measurable(side)) for side in (points, self.cluster_centers_)
        )
        if columns.size:
            search = Search(measure, like(take(self.cluster_centers_, columns), points))
            for part in slices(len(rows), (1 << 18) // len(columns) + 16):
                distances[np.ix_(rows[part], columns)] = search.distances(take(points, rows[part]))
        return distances

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "labels_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _check_parameters(self) -> None:
        check_scalar(self.cluster_filter, "cluster_filter", Integral, min_val=0)
        optional = {"t1": Real, "t2": Real, "max_canopies": Integral, "n_jobs": Integral}
        for name, kind in optional.items():
            if getattr(self, name) is not None:
                check_scalar(getattr(self, name), name, kind)
        if self.n_jobs == 0:
            raise ValueError("n_jobs cannot be 0")
        if not isinstance(self.metric, str):
            raise TypeError('metric must be a name; give a function of your own as "module:name"')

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
        name = _SCIKIT_LEARN_NAMES.get(self.metric, self.metric)
        parameters = {
            _SCIKIT_LEARN_NAMES.get(k, k): v for k, v in (self.metric_params or {}).items()
        }
        self._measure = measure_named(name, **parameters)
        self._measure.check_points(points)
        limit = CanopyLimit(self.max_canopies)
        thresholds, centers = self._plan(self._measure, points)
        self.t1_, self.t2_ = thresholds.t1, thresholds.t2
        seeds = Seeds(self._measure, thresholds, limit)
        self._pass: CanopyPass | None = CanopyPass(seeds, self._threads())
        self._are_centers_fixed = centers is not None
        if centers is not None:
            limit.check_counted(centers.shape[0])
            self.cluster_centers_ = centers
            self.cluster_sizes_ = np.zeros(centers.shape[0], dtype=np.int64)

    def _observe(self, points: Points) -> None:
        # A pass that fails has counted only part of a block, so it is put back only if it succeeds.
        canopy_pass, self._pass = self._pass, None
        if canopy_pass is None:
            raise ValueError("an earlier partial_fit failed part of the way; start again with fit")
        for block in blocks_of(points):
            canopy_pass.observe(block)
        found = canopy_pass.canopies(spreads=False)
        self._pass = canopy_pass
        kept = found.larger_than(self.cluster_filter)
        if len(found) and not len(kept):
            warnings.warn(
                f"cluster_filter={self.cluster_filter} leaves no canopy, since the largest has "
                f"{found.counts.max():,} members; every label is -1",
                stacklevel=3,
            )
        self.cluster_centers_, self.cluster_sizes_ = kept.centers, kept.counts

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
        assigner = Assigner(self._measure, ids, self.cluster_centers_)
        with threadpool_limits(1):
            return assigner.nearest_of_all(points, self._threads())

    def _threads(self) -> int:
        jobs = self.n_jobs or -1
        return jobs if jobs > 0 else max(core_count() + 1 + jobs, 1)
