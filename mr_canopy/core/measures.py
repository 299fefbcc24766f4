"""Distance measures.

`between` is the definition of a measure and has the last word on every comparison. The rest
describes its geometry, so that a search can rule pairs out without calling it: most measures
are a function of an ordinary p-norm, taken after some change of coordinates.
"""

import math
import re
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from mr_canopy.core.points import (
    Floats,
    Mask,
    Points,
    from_rows,
    is_sparse,
    like,
    row_maxima,
    row_sums,
    scale_columns,
    scale_rows,
    squared_norms,
    squares,
    take,
    to_dense,
)
from mr_canopy.core.user_code import UserFunction
from mr_canopy.errors import DataError, UsageError

MAHOUT_PACKAGE = "org.apache.mahout.common.distance"
_MOST_CUSTOM_DIMENSIONS = 10_000_000


class Measure:
    """The distance between two points."""

    title: ClassVar[str]
    parameter: ClassVar[str | None] = None  # the one setting that the measure takes, if any
    order: float | None = 2  # p of the norm between embedded points; None if nothing is known
    ceiling: ClassVar[float] = math.inf  # no two points are further apart
    noise: ClassVar[float] = 1e-150  # bounds the error of `between` that is not relative
    treats_columns_alike: ClassVar[bool] = True
    is_on_earth: ClassVar[bool] = False

    @property
    def name(self) -> str:
        return self.title.lower()

    def between(self, a: Points, b: Points) -> Floats:
        """The distance from each row of `a` to the same row of `b`, in direct float64."""
        raise NotImplementedError

    def embed(self, points: Points, origin: Floats | None = None) -> Any:
        """Coordinates, relative to `origin`, in which the p-norm gives `length`."""
        return self._stretch(points if origin is None else points - origin)

    def length(self, distance: Any) -> Any:
        """How far apart two embedded points are, given their distance."""
        return distance

    def distance(self, length: Any) -> Any:
        return length

    def measurable(self, points: Points) -> Mask:
        """Which points have a distance to others."""
        return np.ones(points.shape[0], dtype=bool)

    def measurable_rows(self, points: Points) -> Points:
        measurable = self.measurable(points)
        return points if measurable.all() else take(points, np.flatnonzero(measurable))

    def check_dimensions(self, dimensions: int) -> None:
        """Refuse points that the measure's weights or matrix do not fit."""

    def check_points(self, model: Points) -> None:
        self.check_dimensions(model.shape[1])

    def summands(self, points: Points) -> Points:
        """What to average, so that `centers` and `radii` can describe a group of these points."""
        return points

    def centers(self, means: Points) -> Points:
        return means

    def radii(self, deviations: Points) -> Points:
        return deviations

    def user_code(self) -> list[str]:
        """Load any code of the user's, and name it as `module:name`."""
        return []

    def settings(self) -> dict[str, Any]:
        """JSON-ready arguments with which `measure_named` rebuilds this measure."""
        if self.parameter is None or getattr(self, self.parameter) is None:
            return {"name": self.name}
        value = np.asarray(getattr(self, self.parameter)).tolist()
        return {"name": self.name, self.parameter: value}

    def _stretch(self, offsets: Points) -> Points:
        return offsets

    def __str__(self) -> str:
        return self.name


class Euclidean(Measure):
    title = "Euclidean"

    def between(self, a: Points, b: Points) -> Floats:
        return np.sqrt(row_sums(squares(a - b)))


class SquaredEuclidean(Measure):
    title = "SquaredEuclidean"

    def between(self, a: Points, b: Points) -> Floats:
        return row_sums(squares(a - b))

    def length(self, distance: Any) -> Any:
        return np.sqrt(distance)

    def distance(self, length: Any) -> Any:
        return length * length


class Manhattan(Measure):
    title = "Manhattan"
    order = 1

    def between(self, a: Points, b: Points) -> Floats:
        return row_sums(abs(a - b))


class Chebyshev(Measure):
    title = "Chebyshev"
    order = math.inf

    def between(self, a: Points, b: Points) -> Floats:
        return row_maxima(abs(a - b))


class Minkowski(Measure):
    title = "Minkowski"
    parameter = "exponent"

    def __init__(self, exponent: float = 3) -> None:
        if not 0 < exponent < math.inf:
            raise UsageError(f"the Minkowski exponent must be finite and above 0, not {exponent}")
        self.order = self.exponent = float(exponent)

    def between(self, a: Points, b: Points) -> Floats:
        gaps = abs(a - b)
        with np.errstate(over="ignore"):
            powers = row_sums(gaps**self.exponent)
        distances = powers ** (1 / self.exponent)
        # A high power can leave float64's range although the distance is well inside it.
        lost = np.flatnonzero((powers < 1e-290) | np.isinf(powers))
        if lost.size:
            unit = np.maximum(row_maxima(gaps[lost]), 1e-300)
            scaled = row_sums(scale_rows(gaps[lost], 1 / unit) ** self.exponent)
            distances[lost] = unit * scaled ** (1 / self.exponent)
        return distances

    def __str__(self) -> str:
        return f"{self.name} (exponent {self.exponent:g})"


class Cosine(Measure):
    title = "Cosine"
    ceiling = 2
    noise = 1e-11

    def between(self, a: Points, b: Points) -> Floats:
        lengths = np.sqrt(row_sums(squares(a))) * np.sqrt(row_sums(squares(b)))
        return np.maximum(1 - row_sums(a * b) / lengths, 0)

    def embed(self, points: Points, origin: Floats | None = None) -> Points:
        directions = self._directions(points)
        if origin is not None:
            directions -= self._directions(origin[None])
        return directions

    def length(self, distance: Any) -> Any:
        return np.sqrt(2 * distance)

    def distance(self, length: Any) -> Any:
        return length * length / 2

    def measurable(self, points: Points) -> Mask:
        return ~(squared_norms(points) <= 1e-290)  # true of a point with missing values

    @staticmethod
    def _directions(points: Points) -> Points:
        return scale_rows(points, 1 / np.sqrt(np.maximum(squared_norms(points), 1e-290)))


class Tanimoto(Measure):
    """Its `length` is relative: |a - b| over sqrt(|a|² + |b|²)."""

    title = "Tanimoto"
    ceiling = 4 / 3
    noise = 1e-11

    def between(self, a: Points, b: Points) -> Floats:
        shared = row_sums(a * b)
        total = row_sums(squares(a)) + row_sums(squares(b)) - shared
        similarity = np.divide(shared, total, out=np.ones_like(total), where=total > 0)
        return np.maximum(1 - similarity, 0)

    def length(self, distance: Any) -> Any:
        reachable = np.minimum(distance, 1.5)
        return np.sqrt(reachable / (2 - reachable))

    def distance(self, length: Any) -> Any:
        return 2 * length**2 / (1 + length**2)


class _Weighted(Measure):
    parameter = "weights"
    treats_columns_alike = False

    def __init__(self, weights: ArrayLike | None = None) -> None:
        self.weights = None if weights is None else np.asarray(weights, dtype=float).ravel()
        if self.weights is not None and not np.all((self.weights >= 0) & (self.weights < 1e50)):
            raise UsageError("weights must be numbers from 0 to 1e50")

    def check_dimensions(self, dimensions: int) -> None:
        if self.weights is not None and len(self.weights) != dimensions:
            raise UsageError(
                f"there are {len(self.weights)} weights, but the points have {dimensions} values"
            )

    def _weigh(self, values: Points) -> Points:
        return values if self.weights is None else scale_columns(values, self.weights)


class WeightedEuclidean(_Weighted):
    title = "WeightedEuclidean"

    def between(self, a: Points, b: Points) -> Floats:
        return np.sqrt(row_sums(self._weigh(squares(a - b))))

    def _stretch(self, offsets: Points) -> Points:
        return offsets if self.weights is None else scale_columns(offsets, np.sqrt(self.weights))


class WeightedManhattan(_Weighted):
    title = "WeightedManhattan"
    order = 1

    def between(self, a: Points, b: Points) -> Floats:
        return row_sums(self._weigh(abs(a - b)))

    def _stretch(self, offsets: Points) -> Points:
        return self._weigh(offsets)


class Mahalanobis(Measure):
    title = "Mahalanobis"
    parameter = "inverse_covariance"
    treats_columns_alike = False

    def __init__(self, inverse_covariance: ArrayLike | None = None) -> None:
        if inverse_covariance is None:
            raise UsageError("the Mahalanobis measure needs a matrix, as `inverse_covariance`")
        matrix = self.inverse_covariance = np.atleast_2d(np.asarray(inverse_covariance, float))
        if matrix.shape != matrix.T.shape or not np.isfinite(matrix).all():
            raise UsageError("the inverse covariance must be a square matrix of finite numbers")
        spectrum, axes = np.linalg.eigh((matrix + matrix.T) / 2)
        if spectrum[0] < -1e-9 * abs(spectrum[-1]):
            raise UsageError("the inverse covariance has a negative eigenvalue, so it is not one")
        self._root = axes * np.sqrt(np.maximum(spectrum, 0))
        if spectrum[0] < 1e-5 * spectrum[-1]:
            self.order = None  # rounding in the root could exceed the margins of a search

    def between(self, a: Points, b: Points) -> Floats:
        gaps = to_dense(a - b)
        # Unlike BLAS, einsum rounds a row the same way wherever it stands in a block.
        form = row_sums(np.einsum("ij,jk->ik", gaps, self.inverse_covariance) * gaps)
        return np.sqrt(np.maximum(form, 0))

    def check_dimensions(self, dimensions: int) -> None:
        size = len(self.inverse_covariance)
        if size != dimensions:
            raise UsageError(
                f"the matrix is {size} by {size}, but the points have {dimensions} values"
            )

    def _stretch(self, offsets: Points) -> Points:
        return like(offsets @ self._root, offsets)


class Haversine(Measure):
    """Kilometres over a round Earth, between places given as latitude and longitude in degrees.

    Searches and means work on the places in space, where there is no date line and no pole.
    """

    title = "Haversine"
    RADIUS = 6371.0088
    ceiling = math.pi * RADIUS
    noise = 1e-9
    treats_columns_alike = False
    is_on_earth = True

    def between(self, a: Points, b: Points) -> Floats:
        start, end = to_dense(a), to_dense(b)
        gaps = np.sin((start - end) * (math.pi / 360)) ** 2
        narrowing = np.cos(np.radians(start[:, 0])) * np.cos(np.radians(end[:, 0]))
        squared = np.clip(gaps[:, 0] + narrowing * gaps[:, 1], 0, 1)
        return 2 * self.RADIUS * np.arcsin(np.sqrt(squared))

    def embed(self, points: Points, origin: Floats | None = None) -> Floats:
        places = self.summands(points)
        if origin is not None:
            places -= self.summands(origin[None])
        return places * self.RADIUS

    def length(self, distance: Any) -> Any:
        """The chord. Past the far side it goes on growing, as lengths must."""
        arc = np.minimum(distance, self.ceiling)
        return 2 * self.RADIUS * np.sin(arc / (2 * self.RADIUS)) + (distance - arc)

    def distance(self, length: Any) -> Any:
        chord = np.minimum(length, 2 * self.RADIUS)
        return 2 * self.RADIUS * np.arcsin(chord / (2 * self.RADIUS)) + (length - chord)

    def measurable(self, points: Points) -> Mask:
        places = to_dense(points)
        if (wrong := abs(places) > (90, 360)).any():
            raise DataError(
                f"{places[wrong.any(axis=1)][0].tolist()} is no place: "
                "haversine takes latitude and then longitude, in degrees"
            )
        return super().measurable(points)

    def check_dimensions(self, dimensions: int) -> None:
        if dimensions != 2:
            raise UsageError(
                f"haversine takes latitude and longitude, but the points have {dimensions:,} "
                "values; choose two with --columns"
            )

    def check_points(self, model: Points) -> None:
        super().check_points(model)
        if is_sparse(model):
            raise UsageError("haversine takes dense points, not sparse ones")

    def summands(self, points: Points) -> Floats:
        latitude, longitude = np.radians(to_dense(points).T, order="C")
        across = np.cos(latitude)
        return np.column_stack(
            [across * np.cos(longitude), across * np.sin(longitude), np.sin(latitude)]
        )

    def centers(self, means: Points) -> Floats:
        x, y, z = to_dense(means).T
        angles = np.column_stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])
        return np.degrees(angles).round(12)  # so that one place is its own centre

    def radii(self, deviations: Points) -> Floats:
        """In degrees of a great circle, and the same both ways."""
        spread = np.degrees(np.sqrt(row_sums(squares(deviations)) / 2))
        return np.column_stack([spread, spread])


class Custom(Measure):
    """A user's function of two points, named as `module:name`.

    It gets two one-dimensional numpy arrays, dense even when the input is sparse.
    """

    order = None
    treats_columns_alike = False
    _is_trusted = True

    def __init__(self, reference: str) -> None:
        self.reference = reference
        self._function = UserFunction("measure", reference, self._is_trusted)

    def user_code(self) -> list[str]:
        self._function.check()
        return [self.reference]

    @property
    def name(self) -> str:
        return self.reference

    def check_dimensions(self, dimensions: int) -> None:
        if dimensions > _MOST_CUSTOM_DIMENSIONS:
            raise UsageError(
                f"your own measure gets dense points, so it takes at most "
                f"{_MOST_CUSTOM_DIMENSIONS:,} dimensions, not {dimensions:,}"
            )

    def between(self, a: Points, b: Points) -> Floats:
        pairs = ((self._row(a, row), self._row(b, row)) for row in range(a.shape[0]))
        distances = np.array([self._function.says(float, *pair) for pair in pairs])
        wrong = distances[~(np.isfinite(distances) & (distances >= 0))]
        if wrong.size:
            raise UsageError(
                f"the measure {self.reference} returned {wrong[0]}; "
                "a distance must be finite and not negative"
            )
        return distances

    @staticmethod
    def _row(points: Points, row: int) -> Floats:
        if not is_sparse(points):
            return points[row]
        entries = slice(*points.indptr[row : row + 2])
        values = points.data[entries]
        alone = from_rows(values, points.indices[entries], [0, len(values)], points.shape[1])
        return alone.toarray()[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.reference,)  # scikit-learn copies estimators so


class Untrusted(Custom):
    """A user's measure that only a stored result names. Data must not choose what code runs."""

    _is_trusted = False


MEASURES: dict[str, type[Measure]] = {
    kind.title.lower(): kind
    for kind in (
        Euclidean,
        SquaredEuclidean,
        Manhattan,
        Chebyshev,
        Minkowski,
        Cosine,
        Tanimoto,
        WeightedEuclidean,
        WeightedManhattan,
        Mahalanobis,
        Haversine,
    )
}


def short_name(measure: str | Measure) -> str:
    if isinstance(measure, Measure):
        return measure.name
    if ":" in measure:
        return measure
    short = measure.removeprefix(MAHOUT_PACKAGE + ".").lower().removesuffix("distancemeasure")
    return short.replace("-", "").replace("_", "")


def stored_measure(name: str, **parameters: Any) -> Measure:
    """The measure with these `settings`, which come from a file."""
    if ":" not in name:
        return measure_named(name, **parameters)
    if not all(part.isidentifier() for part in re.split("[.:]", name)):
        raise ValueError(f"{name!r} is not the name of a measure")
    return Untrusted(name)


def measure_named(name: str = "squaredeuclidean", **parameters: Any) -> Measure:
    """The measure with this short name, Mahout class name or `module:name`.

    `parameters` may hold the `exponent`, `weights` or `inverse_covariance` that it takes.
    """
    kind = Custom if ":" in name else MEASURES.get(short_name(name))
    if kind is None:
        raise UsageError(
            f"unknown distance measure {name!r}; choose from {', '.join(MEASURES)}, "
            "or name your own function as module:name"
        )
    given = {key: value for key, value in parameters.items() if value is not None}
    if unwanted := given.keys() - {kind.parameter}:
        raise UsageError(f"the {name} measure takes no `{min(unwanted)}`")
    return Custom(name) if kind is Custom else kind(**given)
