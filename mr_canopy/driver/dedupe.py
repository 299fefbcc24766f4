"""`mr-canopy dedupe`."""

import logging
import math
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Unpack

import numpy as np

from mr_canopy.core.duplicates import blocking, keeping
from mr_canopy.core.duplicates.blocking import Blocking
from mr_canopy.core.duplicates.pairs import MOST_PAIRS, too_many_pairs
from mr_canopy.core.duplicates.rows import Links, Rule
from mr_canopy.core.duplicates.sketch import WIDTH
from mr_canopy.core.measures import Custom, Measure
from mr_canopy.core.points import slices, values_per_row
from mr_canopy.core.sampling import Sample
from mr_canopy.core.search import Search
from mr_canopy.core.thresholds import smallest_threshold
from mr_canopy.core.user_code import UserFunction
from mr_canopy.driver import sampling
from mr_canopy.driver.distances import DistancesResult, choices
from mr_canopy.driver.options import Inputs, MeasureOptions, PathLike, command
from mr_canopy.driver.rows import RowsResult
from mr_canopy.driver.scaling import scaled_measure
from mr_canopy.driver.session import Input, started
from mr_canopy.driver.table import Delivery
from mr_canopy.errors import UsageError
from mr_canopy.formats.fields import BOOL, FLOAT
from mr_canopy.formats.results.assignments import DUPLICATE_OF, KEEP, StoredTable, TablePlan
from mr_canopy.formats.results.clustered_points import DISTANCE
from mr_canopy.formats.results.manifest import MANIFEST_NAME
from mr_canopy.formats.results.table_files import ROWS_AT_ONCE
from mr_canopy.passes.duplicates import MarkRows, SettleCrowds, identities
from mr_canopy.passes.pairs import FindPairs, MeasurePairs
from mr_canopy.passes.task import ZERO_VECTORS
from mr_canopy.results.parts import PAIRS

log = logging.getLogger(__name__)

_FEW_DISTINCT, _MANY_COPIES = 2_000, 32
_SAFETY = 0.2  # of the pairs that may be missed, for the error of the estimate
_BUCKET_VALUES = 10 << 20
_BUCKETS_PER_REDUCER, _FEWEST_REDUCERS, _MOST_REDUCERS = 4, 4, 1_000


@dataclass(frozen=True, kw_only=True)
class DedupeResult(RowsResult):
    measure: Measure
    within: float
    kept: int
    dropped: int
    exact: bool  # no close pair can have been missed
    recall: float  # the share of the close pairs that were found, as estimated
    canopies: int
    comparisons: int
    comparisons_saved: float  # as a share of all the pairs of rows
    pairs: int | None  # how many were written
    pairs_folder: str | None


@command
def dedupe(
    input: Inputs,
    output: PathLike | None = None,
    *,
    within: float | None = None,
    measure: str | Measure | None = None,
    recall: float = 0.99,
    pairs: bool = False,
    confirm: str | None = None,
    table: str | None = None,
    with_vectors: bool = False,
    overwrite: bool = False,
    seed: int = 0,
    **options: Unpack[MeasureOptions],
) -> DedupeResult | DistancesResult:
    """Drop each row that has an earlier kept row nearer than `within`.

    Rows are compared only within overlapping canopies, which are chosen to find the share `recall`
    of the close pairs. `pairs` also writes those. `confirm` names a function of two rows, as
    `module:name`, which must agree too. With no `within`, nothing is written, and the result's
    `choices` say what a few distances would do.
    """
    if not 0 < recall <= 1:
        raise UsageError(f"--recall is a share, above 0 and up to 1, not {recall:g}")
    delivery = Delivery.chosen(
        None, table or (None if output is None else "csv"), with_vectors, output
    )
    with started(input, output, options) as session:
        chosen = session.measure(measure)
        if isinstance(chosen, Custom):
            raise UsageError("dedupe takes a built-in measure; pass your own test as --confirm")
        if within is not None and not smallest_threshold(chosen) <= within < math.inf:
            raise UsageError(
                f"--within must be above 0, not {within:g}; for exact copies, try 1e-9"
            )
        test = UserFunction("test", confirm) if confirm else None
        if test:
            test.check()
            session.site.user_code.append(test.reference)
        listing = session.list_input()
        scaled = partial(
            scaled_measure,
            measure=chosen,
            scale=options.get("scale"),
            is_named=bool(measure),
            has_thresholds=True,
        )
        if within is None:
            return choices(data := session.read(listing), scaled(data))
        with session.replacing([*delivery.names, *([PAIRS] if pairs else [])], overwrite):
            rule = Rule(scaled(data := session.read(listing)), within, test)
            sample = sampling.draw(data, rule.measure, seed, is_quick=True)
            if not pairs and _is_mostly_copies(sample):
                found = _among_few(data, rule, len(sample))
            else:
                found = _with_recall(
                    data, rule, sample, recall, pairs, options.get("jobconf") or {}
                )
            if found.zero_vectors:
                data.notice(
                    f"{found.zero_vectors:,} zero vector(s) have no direction, "
                    "so under cosine they are kept."
                )
            originals = found.originals

            plan = delivery.plan(data, {})
            results = {KEEP: BOOL} | plan.reference_kinds(DUPLICATE_OF) | {DISTANCE: FLOAT}
            _, plan = delivery.write_table(
                data, partial(MarkRows, originals), replace(plan, results=results), None
            )
            if pairs:
                _write_pairs(data, found.links, plan)
        return DedupeResult(
            measure=rule.measure,
            within=within,
            kept=data.points - len(originals.later),
            dropped=len(originals.later),
            exact=found.recall is None,
            recall=1.0 if found.recall is None else round(found.recall, 4),
            canopies=found.canopies,
            comparisons=found.comparisons,
            comparisons_saved=max(1 - found.comparisons / max(math.comb(data.points, 2), 1), 0),
            pairs=len(found.links.later) if pairs else None,
            pairs_folder=session.place(PAIRS) if pairs else None,
            **delivery.outcome(data),
        )


class _Findings(NamedTuple):
    originals: Links
    links: Links  # all that were listed
    recall: float | None  # None if it is exact
    canopies: int
    comparisons: int
    zero_vectors: int


def _is_mostly_copies(sample: Sample) -> bool:
    is_few = sample.is_complete and len(sample) <= _FEW_DISTINCT
    return is_few and bool(sample.counts.sum() > _MANY_COPIES * len(sample))


def _among_few(data: Input, rule: Rule, distinct: int) -> _Findings:
    """So few rows can be kept that each row may meet them all."""
    nothing = Links.joined(())
    tally, originals, _ = data.run(SettleCrowds(rule, data.numbering(), 1, nothing, None))
    comparisons = data.points * distinct
    return _Findings(
        originals or nothing, nothing, None, 1, comparisons, tally.counts[ZERO_VECTORS]
    )


def _with_recall(
    data: Input,
    rule: Rule,
    sample: Sample,
    recall: float,
    lists_all: bool,
    jobconf: Mapping[str, str],
) -> _Findings:
    """Only the pairs that are found show how long they are, so a first try may fall short."""
    if lists_all and _expected_pairs(rule, sample, data.points) > 1.5 * MOST_PAIRS:
        raise too_many_pairs("a sample points to")
    for is_wary in (False, True):
        cores = data.session.site.cores
        plan = blocking.chosen(
            rule.measure, sample, data.points, rule.within, recall, is_wary, cores
        )
        width = WIDTH if plan.screen else values_per_row(sample.points)
        found = _in_canopies(data, _planned(data, rule, plan, width, lists_all, jobconf))
        if is_wary or found.recall is None or found.recall >= recall + _SAFETY * (1 - recall):
            break
        log.info("Recall is about %.3f, so the canopies will overlap more", found.recall)
    return found


def _in_canopies(data: Input, work: FindPairs) -> _Findings:
    rule, plan = work.rule, work.blocking
    tally, (links, crowded, comparisons), _ = data.run(work)
    if plan.screen and len(links.later):
        run = max(_BUCKET_VALUES // 4 // data.layout.dimensions, 1)
        reducers = min(work.reducers, math.ceil(len(links.later) / run))
        ends, needs = (links.earlier, links.later), MeasurePairs.needs_of(links, run)
        links = data.run(MeasurePairs(rule, work.numbering, reducers, *ends, run, needs)).summary
    if work.lists_all and len(links.later) > MOST_PAIRS:
        raise too_many_pairs("there are")
    settled = (
        len(crowded) and data.run(SettleCrowds(rule, work.numbering, 1, links, crowded)).summary
    )
    originals = settled or keeping.originals(rule, links, ())
    recall = plan.recall(rule.measure.length(links.distances) / rule.measure.length(rule.within))
    return _Findings(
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


def _expected_pairs(rule: Rule, sample: Sample, rows: int) -> float:
    """From the sample's first points, and its most repeated. Few chance pairs count for nothing."""
    if math.comb(rows, 2) <= MOST_PAIRS:
        return 0
    counts, probes = sample.counts, min(len(sample), 100)
    found = Search(rule.measure, sample.points[:probes]).within(sample.points, rule.within)
    weights = np.concatenate(
        [counts[own] * counts[theirs] * (own != theirs) for own, theirs, _ in found]
    )
    near = (
        weights.sum() * len(sample) / probes / sample.share**2 / 2
        if np.count_nonzero(weights) > 30
        else 0
    )
    return float(near + counts @ (counts - 1) / 2)


def _write_pairs(data: Input, links: Links, plan: TablePlan) -> None:
    assert data.session.output is not None
    folder, numbering = data.session.output.local / PAIRS, data.numbering()
    kinds = plan.resolved(plan.reference_kinds("a") | plan.reference_kinds("b")) | {DISTANCE: FLOAT}
    folder.mkdir()
    with (
        (folder / f"part-00000.{plan.format}").open("wb") as file,
        closing(plan.file_type(file, kinds)) as table,
    ):
        for part in slices(len(links.later), ROWS_AT_ONCE):
            columns = {DISTANCE: links.distances[part]}
            for name, positions in (("a", links.earlier), ("b", links.later)):
                columns |= identities(name, positions[part], links, plan, numbering)
            table.write(columns, part.stop - part.start)
    stored = StoredTable.of(plan.format, kinds, [], [], None)
    (folder / MANIFEST_NAME).write_bytes(stored.encode(data.session.output.sources))
