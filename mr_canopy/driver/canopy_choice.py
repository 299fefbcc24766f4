"""How `canopy` comes by new clusters: from thresholds, from k, or from what a sample shows."""

from contextlib import suppress
from dataclasses import replace

from mr_canopy.core import continuation, suggestion
from mr_canopy.core.canopy import CanopySettings
from mr_canopy.core.clusters import Clusters
from mr_canopy.core.limits import CanopyLimit
from mr_canopy.core.measures import Measure
from mr_canopy.core.points import Points
from mr_canopy.core.thresholds import Thresholds
from mr_canopy.driver import sampling
from mr_canopy.driver.canopy_advice import advice
from mr_canopy.driver.canopy_methods import Found
from mr_canopy.driver.canopy_request import Request
from mr_canopy.driver.rough_kmeans import RoughKMeans, TooFarApartError
from mr_canopy.driver.session import Input
from mr_canopy.driver.trace import traced_points, write_trace
from mr_canopy.errors import UsageError


def new_canopies(
    data: Input, measure: Measure, request: Request, old: Clusters | None
) -> tuple[CanopySettings | None, Found]:
    """There are no settings if centres were picked in place of a pass."""
    if request.k is not None:
        return None, _at(_picked(data, measure, request.k, request.seed), request)
    if old and not request.has_pair:
        request = replace(request, t2=continuation.reach_of(measure, old))
        if request.t2 is None:
            raise UsageError("the old clusters have neither thresholds nor radii; pass -t2")
        data.notice(
            f"The old clusters have no thresholds, so T2 is {request.t2:g}, "
            "which spans the widest of them."
        )
    if not request.has_pair:
        return _unguided(data, measure, request)
    settings = request.settings(measure)
    if request.t1 is None:
        data.notice(
            f"T1 was not given, so it is set to {settings.thresholds.t1:g}, a little above T2."
        )
    if request.t2 is None:
        data.notice(
            f"T2 was not given, so it is set to {settings.thresholds.t2:g}, a little below T1."
        )
    if old:
        settings = replace(settings, known=continuation.anchors(old, request.rule == "seed"))
    return settings, _found(data, settings, request)


def _picked(data: Input, measure: Measure, k: int, seed: int) -> Points:
    sample = sampling.draw_for(data, measure, k, seed)
    with suppress(TooFarApartError):
        if rough := RoughKMeans.suiting(data, measure, sample, k, seed):
            [step] = rough.iterations(1)
            return step.clusters.centers
    return sampling.pick_centers(data, measure, sample, k, seed)[0]


def _found(data: Input, settings: CanopySettings, request: Request) -> Found:
    traced = traced_points(data.dataset) if request.trace else {}
    found = request.way.find(data, settings)
    if request.trace:
        write_trace(traced, settings, found.merged_with, request.trace)
    data.notice(*advice(settings, found, data.points))
    return found


def _unguided(
    data: Input, measure: Measure, request: Request
) -> tuple[CanopySettings | None, Found]:
    """The clusters that a sample shows: by thresholds if those find them, and else by centres."""
    sample = sampling.draw(data, measure, request.seed)
    plan = suggestion.suggest(measure, sample, seed=request.seed)
    count = None if request.needs_thresholds else plan.counted
    if plan.thresholds_suffice or not count:
        settings = request.settings(measure, Thresholds(plan.t1, plan.t2))
        found = _found(data, settings, request)
        if not count or len(found.clusters) == count.clusters:
            why = plan.reason if plan.thresholds_suffice else "No others match its clusters better."
            data.notice(f"Chose T1 {plan.t1:g} and T2 {plan.t2:g} from a sample. {why}")
            return settings, found
    data.notice(f"Chose {count.clusters:,} clusters from a sample. {plan.reason}")
    return None, _at(count.centers, request)


def _at(centers: Points, request: Request) -> Found:
    CanopyLimit(request.max_canopies).check_counted(centers.shape[0])
    return Found(Clusters.at(centers), is_counted=False)
