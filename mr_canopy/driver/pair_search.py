"""How `dedupe` chains its passes, from a sample to the original of each row that is dropped."""

import logging
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mr_canopy.core.duplicates import blocking, keeping
from mr_canopy.core.duplicates.blocking import Blocking
from mr_canopy.core.duplicates.pairs import MOST_PAIRS, too_many_pairs
from mr_canopy.core.duplicates.rows import Links, Rule
from mr_canopy.core.duplicates.sketch import WIDTH
from mr_canopy.core.points import values_per_row
from mr_canopy.core.sampling import SAMPLE_ROWS, Sample
from mr_canopy.core.search import Search
from mr_canopy.driver import sampling
from mr_canopy.driver.session import Input
from mr_canopy.passes.duplicates import SettleCrowds
from mr_canopy.passes.pairs import FindPairs, MeasurePairs
from mr_canopy.passes.task import ZERO_VECTORS

log = logging.getLogger(__name__)

_SAMPLED = 2 * SAMPLE_ROWS  # canopies that too few rows have shaped must overlap far more
_FEW_DISTINCT, _MANY_COPIES = 2_000, 32  # so few rows, each so many times, need no canopies
_CAUTION = 3  # near full recall, real embeddings lose so many times as many pairs as trials do
_SAFETY = 0.2  # of the pairs that may be missed, for the error of the estimate
_BUCKET_VALUES = 10 << 20  # a bucket is the canopies that a reducer holds at one time
_BUCKETS_PER_REDUCER, _FEWEST_REDUCERS, _MOST_REDUCERS = 4, 4, 1_000


class Findings(NamedTuple):
    originals: Links
    links: Links  # all that were listed
    recall: float | None  # None if it is exact
    canopies: int
    comparisons: int
    zero_vectors: int


def find(
    data: Input, rule: Rule, recall: float, lists_all: bool, seed: int, jobconf: Mapping[str, str]
) -> Findings:
    sample = sampling.draw(data, rule.measure, seed, _SAMPLED, is_quick=True)
    if not lists_all and _is_mostly_copies(sample):
        return _among_few(data, rule, len(sample))
    return _with_recall(data, rule, sample, recall, lists_all, jobconf)


def _is_mostly_copies(sample: Sample) -> bool:
    is_few = sample.is_complete and len(sample) <= _FEW_DISTINCT
    return is_few and bool(sample.counts.sum() > _MANY_COPIES * len(sample))


def _among_few(data: Input, rule: Rule, distinct: int) -> Findings:
    """So few rows can be kept that each row may meet them all."""
    nothing = Links.joined(())
    tally, originals, _ = data.run(SettleCrowds(rule, data.numbering(), 1, nothing, None))
    comparisons = data.points * distinct
    return Findings(originals or nothing, nothing, None, 1, comparisons, tally.counts[ZERO_VECTORS])


def _with_recall(
    data: Input,
    rule: Rule,
    sample: Sample,
    recall: float,
    lists_all: bool,
    jobconf: Mapping[str, str],
) -> Findings:
    """Only the pairs that are found show how long they are, so a first try may fall short."""
    if lists_all:
        _refuse_too_many_pairs(rule, sample, data.points)
    aim, cores = 1 - (1 - recall) / _CAUTION, data.session.site.cores
    for is_wary in (False, True):
        plan = blocking.chosen(rule.measure, sample, data.points, rule.within, aim, is_wary, cores)
        width = WIDTH if plan.screen else values_per_row(sample.points)
        found = _in_canopies(data, _planned(data, rule, plan, width, lists_all, jobconf))
        if is_wary or found.recall is None or found.recall >= aim + _SAFETY * (1 - aim):
            break
        log.info("Recall is about %.3f, so the canopies will overlap more", found.recall)
    return found


def _in_canopies(data: Input, work: FindPairs) -> Findings:
    rule, plan = work.rule, work.blocking
    tally, (links, crowded, comparisons), _ = data.run(work)
    if plan.screen and len(links.later):
        run = max(_BUCKET_VALUES // 4 // data.layout.dimensions, 1)
        reducers = min(work.reducers, math.ceil(len(links.later) / run))
        ends, needs = (links.earlier, links.later), MeasurePairs.needs_of(links, run)
        links = data.run(MeasurePairs(rule, work.numbering, reducers, *ends, run, needs)).summary
    if work.lists_all and len(links.later) > MOST_PAIRS:
        raise too_many_pairs("there are")
    settled = None
    if len(crowded):
        settled = data.run(SettleCrowds(rule, work.numbering, 1, links, crowded)).summary
    originals = settled or keeping.originals(rule, links, ())
    recall = plan.recall(rule.measure.length(links.distances) / rule.measure.length(rule.within))
    return Findings(
        originals, links, recall, len(plan.canopies), comparisons, tally.counts[ZERO_VECTORS]
    )


def _planned(
    data: Input, rule: Rule, plan: Blocking, width: int, lists_all: bool, jobconf: Mapping[str, str]
) -> FindPairs:
    site, values = data.session.site, data.points * plan.copies * (width + 16)
    buckets = max(math.ceil(values / min(_BUCKET_VALUES, site.split_size / 8)), 1)
    buckets = min(max(buckets, _FEWEST_REDUCERS), len(plan.canopies))
    reducers = int(np.clip(buckets // _BUCKETS_PER_REDUCER, _FEWEST_REDUCERS, _MOST_REDUCERS))
    if (given := str(jobconf.get("mapreduce.job.reduces"))).isdecimal():
        reducers = max(int(given), 1)
    return FindPairs(rule, data.numbering(), min(reducers, buckets), plan, buckets, lists_all)


def _refuse_too_many_pairs(rule: Rule, sample: Sample, rows: int) -> None:
    """A few points of the sample decide, unless the answer is near the limit."""
    if math.comb(rows, 2) <= MOST_PAIRS:
        return
    expected = _expected_pairs(rule, sample, 2_000)
    if MOST_PAIRS / 3 < expected < 3 * MOST_PAIRS:
        expected = _expected_pairs(rule, sample, 10_000)
    if expected > 1.1 * MOST_PAIRS:
        raise too_many_pairs("a sample points to")


def _expected_pairs(rule: Rule, sample: Sample, size: int) -> float:
    """Scales up the pairs among the sample's first points, and adds those of exact copies."""
    counts, points = sample.counts, sample.points[:size]
    seen, weight = 0, 0.0
    for own, theirs, _ in Search(rule.measure, points).within(points, rule.within):
        is_pair = own < theirs
        seen += int(is_pair.sum())
        weight += float(counts[own[is_pair]] @ counts[theirs[is_pair]])
    share = sample.share * points.shape[0] / len(sample)
    near = weight / share**2 if seen > 30 else 0  # a few pairs may be there by chance
    return near + float(counts @ (counts - 1) / 2)
