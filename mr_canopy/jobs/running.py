"""Runs a job to its end, and brings back its report."""

import logging
import pickle
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from mr_canopy.jobs.base import Job, Settings, Summary, parsed_report
from mr_canopy.runners import mrjob_hooks, progress
from mr_canopy.runners.engine import Engine
from mr_canopy.runners.plan import Cut, Dataset, Plan, Report
from mr_canopy.runners.submission import Submission, plan_for
from mr_canopy.storage import is_remote, join

log = logging.getLogger(__name__)


def summarise(
    engine: Engine,
    job: type[Job[Settings, Summary]],
    settings: Settings,
    dataset: Dataset,
    records_to: str | None = None,
    cut: Cut | None = None,
) -> Report[Summary]:
    """The job's report. With `records_to`, its mappers also write their records to that folder.

    A map-only job has no way to report but through a shared disk, so a cluster runs two jobs.
    """
    plan = plan_for(engine, settings, dataset, cut or job.cut, job.needs_task_numbers)
    plan = replace(plan, reports=True, writes=job.shuffles_records)
    is_here = engine.shares_disk and not is_remote(dataset.files[0].path)
    # Inline keeps to the cluster's way where it can, since it is for debugging.
    if is_here and not job.shuffles_records and (records_to or engine.alias == "local"):
        folder = engine.new_local_folder()
        direct = replace(plan, writes=bool(records_to), report_folder=str(folder))
        _run(engine, job, direct, records_to or engine.new_path())
        merger = job([])
        merger.plan = plan
        report = merger.merged_report(_loaded(sorted(folder.iterdir())))
        merger.release()
        return report
    output = engine.new_path()
    _run(engine, job, plan, output, reduces=True)
    storage = engine.storages(output)
    report = parsed_report(storage.read(join(output, "part-00000")))
    if not is_remote(output):
        storage.remove([output])
    if records_to:
        write(engine, job, settings, dataset, records_to)
    return report


def write(
    engine: Engine,
    job: type[Job[Settings, Any]],
    settings: Settings,
    dataset: Dataset,
    records_to: str,
) -> None:
    _run(engine, job, plan_for(engine, settings, dataset, job.cut), records_to)


def _run(
    engine: Engine, job: type[Job[Any, Any]], plan: Plan, output: str, reduces: bool = False
) -> None:
    runner = Submission(engine, job, plan, reduces, output).runner()
    if not engine.is_local:
        log.info("%s on %s", job.title, engine.alias)
    # The first runner on EMR owns the cluster, and ends it when it is cleaned up.
    owns_cluster = engine.alias == "emr" and engine.cluster_id is None
    if owns_cluster:
        engine.resources.enter_context(runner)
    with nullcontext() if owns_cluster else runner, _progress(engine, job.title, runner, plan):
        try:
            runner.run()
        except KeyboardInterrupt:
            runner.stop()
            raise
    if owns_cluster:
        engine.cluster_id = runner.get_cluster_id()


def _progress(engine: Engine, title: str, runner: mrjob_hooks.Runner, plan: Plan) -> Any:
    def share_done() -> float:
        return (
            runner.client.share_done or progress.bytes_read(runner.task_logs()) / plan.dataset.size
        )

    return progress.showing(title, share_done) if engine.shows_progress else nullcontext()


def _loaded(files: list[Path]) -> Iterator[Report[Any]]:
    for path in files:
        with path.open("rb") as file:
            yield pickle.load(file)
        path.unlink()
