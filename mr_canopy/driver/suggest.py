"""`mr-canopy suggest`."""

from dataclasses import dataclass
from typing import Unpack

from mr_canopy.core import suggestion
from mr_canopy.core.measures import Measure
from mr_canopy.core.sampling import SAMPLE_ROWS
from mr_canopy.core.suggestion import Suggestion
from mr_canopy.driver import plotting, sampling
from mr_canopy.driver.options import (
    Inputs,
    MeasureChoice,
    MeasureOptions,
    PathLike,
    Result,
    command,
)
from mr_canopy.driver.scaling import scaled_measure
from mr_canopy.driver.session import started


@dataclass(frozen=True, kw_only=True)
class SuggestResult(Result, Suggestion):
    measure: Measure
    sampled: int


@command
def suggest(
    input: Inputs,
    *,
    measure: MeasureChoice | None = None,
    k: int | None = None,
    seed: int = 0,
    plot: PathLike | None = None,
    **options: Unpack[MeasureOptions],
) -> SuggestResult:
    """Count a sample's clusters and propose T1 and T2 for them, or for about `k` canopies.

    `plot` names a picture file for the curve of canopies against T2.
    """
    if k is not None:
        sampling.check_k(k)
    pictures = plot and plotting.prepare(plot)
    with started(input, None, options) as session:
        chosen = session.measure(measure)
        data = session.read(session.list_input())
        chosen = scaled_measure(data, chosen, options.get("scale"), bool(measure))
        sample = sampling.draw(data, chosen, seed, max(SAMPLE_ROWS, 5 * (k or 0)))
        found = suggestion.suggest(chosen, sample, k, seed)
        if pictures and plot:
            plotting.save(session, pictures.threshold_curve(found, chosen), plot)
        return SuggestResult(measure=chosen, sampled=len(sample), **vars(found), **data.outcome())
