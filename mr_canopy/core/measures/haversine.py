"""The distance between places on Earth."""

import math
from typing import Any

import numpy as np

from mr_canopy.core.measures.measure import Measure
from mr_canopy.core.points import (
    Floats,
    Mask,
    Points,
    is_sparse,
    row_sums,
    squares,
    to_dense,
)
from mr_canopy.errors import DataError, UsageError


class Haversine(Measure):
    """Kilometres over a round Earth, between places given as latitude and longitude in degrees.

    Searches and means use three coordinates in space, where there is no date line and no pole.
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
        """The chord under an arc. Lengths must grow with distance, so any excess is added on."""
        arc = np.minimum(distance, self.ceiling)
        return 2 * self.RADIUS * np.sin(arc / (2 * self.RADIUS)) + (distance - arc)

    def distance(self, length: Any) -> Any:
        chord = np.minimum(length, 2 * self.RADIUS)
        return 2 * self.RADIUS * np.arcsin(chord / (2 * self.RADIUS)) + (length - chord)

    def measurable(self, points: Points) -> Mask:
        places = to_dense(points)
        if (wrong := abs(places) > (90, 360)).any():
            raise DataError(
                f"{places[wrong.any(axis=1)][0].tolist()} is not a place on Earth: "
                "haversine takes latitude and then longitude, in degrees"
            )
        return super().measurable(points)

    def check_dimensions(self, dimensions: int) -> None:
        if dimensions != 2:
            raise UsageError(
                f"haversine takes latitude and longitude, but the points have {dimensions:,} "
                "values; choose two with `columns`"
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
        """The spread in degrees of a great circle, given for latitude and longitude alike."""
        spread = np.degrees(np.sqrt(row_sums(squares(deviations)) / 2))
        return np.column_stack([spread, spread])
