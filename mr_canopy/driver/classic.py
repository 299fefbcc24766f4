"""The rounds of the classic algorithm."""

from dataclasses import replace

from mr_canopy.core.clusters import Clusters
from mr_canopy.core.moments import Moments
from mr_canopy.core.points import stack, values_per_row
from mr_canopy.driver.session import Session
from mr_canopy.jobs.centroid import ZERO_VECTORS, CanopySettings
from mr_canopy.jobs.classic import ClassicRoundJob, RoundSettings
from mr_canopy.runners.plan import Cut


def classic_canopies(
    session: Session, canopy: CanopySettings, by_hash: bool, sequential: bool
) -> tuple[Clusters, int, int]:
    """The canopies, the number of rounds, and the number of zero vectors."""
    model = session.dataset.layout.no_points()
    settings = RoundSettings(canopy.measure, canopy.thresholds, canopy.limit, by_hash)
    rounds = 0
    while True:
        rounds += 1
        tally, found = session.run(ClassicRoundJob, settings, cut=Cut.WHOLE if sequential else None)
        known = model if settings.seeds is None else settings.seeds
        if found.new_seeds is None:
            members = Clusters.of(Moments.of(model, [found.members]), known.shape[0])
            return replace(members, seeds=known), rounds, tally.counts[ZERO_VECTORS]
        settings = replace(settings, seeds=stack([known, found.new_seeds]))
        assert settings.seeds is not None
        canopy.limit.check(
            settings.seeds.shape[0], values_per_row(settings.seeds), canopy.thresholds.t2
        )
