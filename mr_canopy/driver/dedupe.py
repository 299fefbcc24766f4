"""`mr-canopy dedupe`."""

import math
from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Unpack

from mr_canopy.core.duplicates.rows import Links, Rule
from mr_canopy.core.measures import Custom, Measure
from mr_canopy.core.points import slices
from mr_canopy.core.thresholds import smallest_threshold
from mr_canopy.core.user_code import UserFunction
from mr_canopy.driver import pair_search
from mr_canopy.driver.distances import DistancesResult, choices
from mr_canopy.driver.options import (
    Inputs,
    MeasureChoice,
    MeasureOptions,
    PathLike,
    command,
    reference_to,
)
from mr_canopy.driver.rows import RowsResult
from mr_canopy.driver.scaling import scaled_measure, suited_to_texts
from mr_canopy.driver.session import Input, started
from mr_canopy.driver.table import Delivery
from mr_canopy.errors import UsageError
from mr_canopy.formats.fields import BOOL, FLOAT
from mr_canopy.formats.results.assignments import DUPLICATE_OF, KEEP, StoredTable, TablePlan
from mr_canopy.formats.results.clustered_points import DISTANCE
from mr_canopy.formats.results.manifest import MANIFEST_NAME
from mr_canopy.formats.results.table_files import ROWS_AT_ONCE
from mr_canopy.passes.duplicates import MarkRows, identities
from mr_canopy.results.parts import PAIRS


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
    measure: MeasureChoice | None = None,
    recall: float = 0.99,
    pairs: bool = False,
    confirm: str | Callable[[Any, Any], object] | None = None,
    table: str | None = None,
    with_vectors: bool = False,
    overwrite: bool = False,
    seed: int = 0,
    **options: Unpack[MeasureOptions],
) -> DedupeResult | DistancesResult:
    """Drop each row that has an earlier kept row nearer than `within`.

    Rows are compared only within overlapping canopies, which are chosen to find the share `recall`
    of the close pairs. `pairs` also writes those. `confirm` is a function of two rows, or its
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
        confirm = reference_to(confirm) if callable(confirm) else confirm
        test = UserFunction("test", confirm) if confirm else None
        if test:
            test.check()
            session.site.user_code.append(test.reference)
        listing = session.list_input()
        names = [*delivery.names, PAIRS] if pairs else delivery.names
        with nullcontext() if within is None else session.replacing(names, overwrite):
            data = session.read(listing)
            chosen = chosen if measure else suited_to_texts(data, chosen)
            chosen = scaled_measure(data, chosen, options.get("scale"), bool(measure), True)
            if within is None:
                return choices(data, chosen)
            rule = Rule(chosen, _checked(within, chosen), test)
            jobconf = options.get("jobconf") or {}
            found = pair_search.find(data, rule, recall, pairs, seed, jobconf)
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


def _checked(within: float, measure: Measure) -> float:
    if not (within > 0 and smallest_threshold(measure) <= within < math.inf):
        least = max(smallest_threshold(measure), 1e-9)
        raise UsageError(f"--within cannot be {within:g}; for exact copies, pass {least:g}")
    return within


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
