"""What the user asked of `canopy`, checked before any input is read."""

from dataclasses import dataclass, replace

from mr_canopy.core.canopy import CanopySettings
from mr_canopy.core.limits import CanopyLimit
from mr_canopy.core.measures import Measure
from mr_canopy.core.thresholds import Thresholds
from mr_canopy.driver import sampling
from mr_canopy.driver.assignment import is_sequential
from mr_canopy.driver.canopy_methods import Method
from mr_canopy.driver.options import TextSink, one_of
from mr_canopy.errors import DataError, UsageError
from mr_canopy.formats.results.manifest import Manifest

_THRESHOLDS = ("t1", "t2", "t3", "t4")
_CHOICES = {"algorithm": "mahout", "method": "mapreduce", "membership": "nearest"}


@dataclass(frozen=True, kw_only=True)
class Request:
    """The arguments of `canopy`, with None for those that were left out."""

    t1: float | None
    t2: float | None
    t3: float | None
    t4: float | None
    cluster_filter: int | None
    max_canopies: int | None
    k: int | None
    algorithm: str | None
    method: str | None
    order: str | None
    membership: str | None
    seed: int
    trace: TextSink | None

    def after(self, old: Manifest) -> "Request":
        """With what was left out taken from the run that this one continues."""
        for flag, value in (("-k", self.k), ("--trace", self.trace)):
            if value is not None:
                raise UsageError(f"{flag} cannot go with -c, which keeps the old clusters")
        known = {} if old.settings.get("algorithm") == "kmeans" else old.settings
        stored = {name: str(known[name]) for name in _CHOICES if name in known}
        request = replace(self, **{k: v for k, v in stored.items() if getattr(self, k) is None})  # type: ignore[arg-type]
        if self.has_pair:
            return request
        names = _THRESHOLDS if request.way.merges and not self.has_thresholds else _THRESHOLDS[:2]
        values = {name: old.thresholds.get(name) for name in names}
        if not set(map(type, values.values())) <= {int, float, type(None)}:
            raise DataError("the stored thresholds are damaged")
        return replace(request, **values)  # type: ignore[arg-type]

    def choices(self) -> dict[str, str]:
        chosen = {name: (getattr(self, name) or usual).lower() for name, usual in _CHOICES.items()}
        if chosen["membership"] == "seed" and not (self.algorithm or self.method):
            chosen["algorithm"] = "classic"  # the usual one keeps no seeds
        return chosen

    @property
    def way(self) -> Method:
        choices = self.choices()
        return Method(
            is_sequential(choices["method"]),
            one_of("--algorithm", choices["algorithm"], "mahout", "classic") == "classic",
            by_input=one_of("--order", self.order or "hash", "hash", "input") == "input",
        )

    @property
    def rule(self) -> str:
        return one_of("--membership", self.choices()["membership"], "nearest", "all", "seed")

    @property
    def has_pair(self) -> bool:
        return self.t1 is not None or self.t2 is not None

    @property
    def has_thresholds(self) -> bool:
        return any(getattr(self, name) is not None for name in _THRESHOLDS)

    @property
    def needs_thresholds(self) -> bool:
        """Whether it asks for something that centres alone do not give."""
        wishes = self.has_thresholds, self.cluster_filter, self.trace, self.way.is_classic
        return any(wishes) or self.rule != "nearest"

    def settings(self, measure: Measure, pair: Thresholds | None = None) -> CanopySettings:
        pair = pair or Thresholds.paired(measure, self.t1, self.t2)
        limits = self.cluster_filter, self.max_canopies
        return CanopySettings.checked(measure, pair, self.t3, self.t4, *limits)

    def check(self) -> None:
        way, rule = self.way, self.rule
        CanopyLimit(self.max_canopies)  # which checks it
        given = {name: getattr(self, name) for name in _THRESHOLDS} | {"cf": self.cluster_filter}
        flags = [f"-{name}" for name, value in given.items() if value is not None]
        if self.k is not None:
            sampling.check_k(self.k)
            others = {
                f"--membership {rule}": rule != "nearest",
                "--algorithm classic": way.is_classic,
                "--trace": self.trace,
            }
            if flags := flags + [flag for flag, value in others.items() if value]:
                raise UsageError(
                    f"-k picks the canopies itself, so it cannot go with {flags[0]}; "
                    "drop one of them"
                )
        if way.is_classic and (merging := [flag for flag in flags if flag in ("-t3", "-t4")]):
            raise UsageError(
                f"{merging[0]} is for the merge, and the classic algorithm has no merge; drop it"
            )
        if way.is_classic and self.trace:
            raise UsageError("--trace follows only Mahout's algorithm; pass --algorithm mahout")
        if not way.is_classic and self.order and not way.by_input:
            raise UsageError(
                "--order hash needs --algorithm classic; Mahout's takes points in input order"
            )
        if rule == "seed" and way.merges:
            raise UsageError(
                "--membership seed needs --algorithm classic or -xm sequential, "
                "since the merge in Mahout's algorithm keeps no seeds"
            )
