"""What every distance measure provides.

`between` is the definition of a measure and has the last word on every comparison. The rest
describes its geometry, so that a search can rule pairs out without calling it. Most measures are a
function of an ordinary p-norm, taken after some change of coordinates. That change is called
*embedding*, and the norm of the gap between two embedded points is their *length*.
"""

import math
from typing import Any, ClassVar

import numpy as np

from mr_canopy.core.points import (
    Floats,
    Mask,
    Points,
    take,
)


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
        """The inverse of `length`."""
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
        """Refuse points of the width or sparseness of `model`, if the measure cannot take them."""
        self.check_dimensions(model.shape[1])

    def summands(self, points: Points) -> Points:
        """What to average, so that `centers` and `radii` can describe a group of these points."""
        return points

    def centers(self, means: Points) -> Points:
        """The centres of groups, from the means of their `summands`."""
        return means

    def radii(self, deviations: Points) -> Points:
        """The radii of groups, from the standard deviations of their `summands`."""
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
        """The linear part of `embed`, such as weighing the columns."""
        return offsets

    def __repr__(self) -> str:
        return f"<the measure {self}>"

    def __str__(self) -> str:
        return self.name
