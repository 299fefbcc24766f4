"""Thresholds, and how to derive one from the other."""

import math
from dataclasses import dataclass

from mr_canopy.core.measures import Measure
from mr_canopy.errors import UsageError

_T1_OVER_T2 = 1.25


@dataclass(frozen=True)
class Thresholds:
    """A point joins each canopy whose seed is nearer than `t1`, and seeds a new one unless some
    seed is nearer than `t2`. Both comparisons are strict."""

    t1: float
    t2: float

    @classmethod
    def checked(cls, t1: float, t2: float, names: tuple[str, str] = ("T1", "T2")) -> "Thresholds":
        outer, inner = names
        _check_positive(outer, t1)
        _check_positive(inner, t2)
        if t1 < t2:
            raise UsageError(
                f"{outer} ({t1:g}) is less than {inner} ({t2:g}); "
                "the outer threshold must be at least the inner one"
            )
        return cls(float(t1), float(t2))

    @classmethod
    def paired(cls, measure: Measure, t1: float | None, t2: float | None) -> "Thresholds":
        """Both thresholds, deriving either that is missing from the other."""
        if t2 is None:
            assert t1 is not None
            _check_positive("T1", t1)
            t2 = rounded(scaled(measure, t1, 1 / _T1_OVER_T2))
        elif t1 is None:
            _check_positive("T2", t2)
            t1 = max(rounded(scaled(measure, t2, _T1_OVER_T2)), t2)
        return cls.checked(t1, t2)


def scaled(measure: Measure, distance: float, ratio: float) -> float:
    """The ratio is of lengths, so that it means the same under squared and plain measures."""
    return float(measure.distance(measure.length(distance) * ratio))


def rounded(threshold: float) -> float:
    """So that a threshold, as printed, gives the same run again."""
    return float(f"{threshold:.3g}")


def smallest_threshold(measure: Measure) -> float:
    """Points nearer than this are, within rounding, at distance 0."""
    return 2 * measure.noise


def _check_positive(name: str, threshold: float) -> None:
    if not 0 < threshold < math.inf:
        raise UsageError(f"{name} must be a finite number above 0, not {threshold:g}")
