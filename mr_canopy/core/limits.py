"""How many canopies a task may hold, so that a T2 far too small cannot exhaust a node."""

from dataclasses import dataclass

from mr_canopy.errors import SuspectThresholdError, TooManyCanopiesError, UsageError

DEFAULT_MAX_CANOPIES = 200_000
MAX_STATE_BYTES = 1 << 30
_BYTES_PER_DIMENSION = 64  # a seed, its copies in the search, its sums, and room for them to grow


@dataclass(frozen=True)
class CanopyLimit:
    """How many canopies one task may hold. By default 200,000, or as many as fit in 1 GB."""

    most: int | None = None
    warns_early: bool = False  # raise `SuspectThresholdError` long before the limit

    def __post_init__(self) -> None:
        if self.most is not None and self.most < 1:
            raise UsageError(f"`max_canopies` must be at least 1, not {self.most}")

    def count(self, values_per_point: int) -> int:
        fitting = MAX_STATE_BYTES // (_BYTES_PER_DIMENSION * values_per_point)
        return self.most or max(1, min(DEFAULT_MAX_CANOPIES, fitting))

    def check(self, canopies: int, values_per_point: int, t2: float) -> None:
        most = self.count(values_per_point)
        if canopies > most:
            raise TooManyCanopiesError(f"more than {most:,} canopies: {too_small(t2)}")

    def check_counted(self, clusters: int) -> None:
        """For centres that were picked from a sample, whose number no threshold decides."""
        if self.most is not None and clusters > self.most:
            raise TooManyCanopiesError(
                f"{clusters:,} clusters are more than `max_canopies`, which is {self.most:,}; "
                "raise it, or ask for fewer"
            )

    def check_pace(self, canopies: int, points: int, values_per_point: int) -> None:
        """Warn early if the task is far on its way, and nearly every point has been a seed."""
        is_far_on = canopies > max(self.count(values_per_point) / 16, 2000)
        if self.warns_early and is_far_on and canopies > 0.8 * points:
            raise SuspectThresholdError(f"{canopies:,} of the first {points:,} points are seeds")

    def check_memory(self, state_bytes: int, canopies: int) -> None:
        """Sparse canopies grow with their members, so their number says little."""
        if self.most is None and state_bytes > MAX_STATE_BYTES:
            raise TooManyCanopiesError(
                f"{canopies:,} canopies already take more than 1 GB; raise T2 for fewer of them, "
                "lower T1 for smaller ones, or set `max_canopies` to lift the limit on memory"
            )


def too_small(t2: float) -> str:
    return (
        f"the threshold {t2:g} is too small for this data. Raise T2 (`suggest` proposes one), "
        "or raise `max_canopies`"
    )
