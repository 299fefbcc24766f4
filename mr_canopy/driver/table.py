"""How a command that assigns or scores gives each point's result: as records, or as a table."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from mr_canopy.driver.options import PathLike, one_of
from mr_canopy.driver.session import Input
from mr_canopy.errors import UsageError, input_changed
from mr_canopy.formats.results.assignments import KEEP, TablePlan
from mr_canopy.formats.results.manifest import MANIFEST_NAME
from mr_canopy.formats.results.table_files import TABLE_FORMATS, table_file
from mr_canopy.formats.tables.columns import listed
from mr_canopy.inputs.dataset import Cut
from mr_canopy.inputs.memory import index_of
from mr_canopy.inputs.tally import SKIPPED
from mr_canopy.passes.table import Numbering, TablePass
from mr_canopy.passes.task import Summary
from mr_canopy.results.parts import ASSIGNMENTS, SKIPPED_RECORDS

_MOST_ATTEMPTS = 4  # at a table; each widens a column's type, and text holds anything


@dataclass(frozen=True)
class Delivery:
    part: str | None  # of the result; None if nothing is written for each point
    format: str | None = None  # of a table
    with_vectors: bool = False

    @classmethod
    def chosen(
        cls, records: str | None, table: str | None, with_vectors: bool, output: PathLike | None
    ) -> "Delivery":
        """`records` is the part to write if there is no table. With no output, there always is."""
        if table is None and output is None:
            table = "parquet" if find_spec("pyarrow") else "jsonl"
        if table is None:
            if with_vectors:
                raise UsageError("--with-vectors adds a column to a table, so it needs --table")
            return cls(records)
        table_file(format := one_of("--table", table, *TABLE_FORMATS))
        return cls(ASSIGNMENTS, format, with_vectors)

    @property
    def names(self) -> list[str]:
        return [ASSIGNMENTS, SKIPPED_RECORDS] if self.format else [*filter(None, [self.part])]

    def plan(self, data: Input, results: dict[str, str]) -> TablePlan:
        assert self.format is not None
        return TablePlan.of(
            self.format, data.layout, data.dataset.files, results, self.with_vectors
        )

    def write_table(
        self,
        data: Input,
        make: Callable[..., TablePass[Summary]],
        plan: TablePlan,
        made_with: str | None,
    ) -> tuple[Summary, TablePlan]:
        """`made_with` is the kind of result that the same run writes beside the table."""
        output = data.session.output
        assert output is not None
        is_numbered = plan.places or KEEP in plan.results or data.layout.options.skip_bad_records
        numbering = data.numbering() if is_numbered else Numbering(Cut.FREE, {})
        for _ in range(_MOST_ATTEMPTS):
            report = data.run(make(plan=plan, numbering=numbering), "")
            if not report.tally.kinds:
                break
            plan = plan.widened(report.tally.kinds)  # late rows did not fit the first rows' types
        else:
            raise input_changed("the types of its columns differ from one pass to the next")

        (output.local / ASSIGNMENTS).mkdir(exist_ok=True)
        sources = sorted({*output.sources, *filter(None, [made_with])})
        (output.local / ASSIGNMENTS / MANIFEST_NAME).write_bytes(plan.stored().encode(sources))
        if report.tally.counts[SKIPPED]:
            output.written.add(SKIPPED_RECORDS)
            data.notice(f"The skipped records are listed in {data.session.place(SKIPPED_RECORDS)}.")
        if renamed := [new for old, new in plan.headings.items() if old and new != old]:
            data.notice(f"Renamed in the table, since their names are taken: {listed(renamed)}.")
        return report.summary, plan

    def outcome(self, data: Input) -> dict[str, Any]:
        """The fields of `RowsResult`."""
        folder = self.part and data.session.place(self.part)
        return data.outcome() | {"points_folder": folder, "_index": index_of(data.session.given)}
