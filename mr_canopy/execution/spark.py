"""Spark, which runs the same tasks as Hadoop Streaming would, through `spark_script`."""

import json
import sys
from pathlib import Path
from typing import Any

from mr_canopy.errors import UsageError
from mr_canopy.execution import jobconf, launcher, spark_script
from mr_canopy.execution.plan import Plan
from mr_canopy.execution.submission import Submitter
from mr_canopy.inputs.dataset import Dataset
from mr_canopy.storage import is_remote


class Spark(Submitter):
    def reaches(self, path: str) -> bool:
        if is_remote(path):
            return not (self._is_here and path.startswith("s3://"))
        shared = self.site.options.get("spark_tmp_dir")  # if local, on a disk that all nodes have
        return self._is_here or bool(shared and Path(path).absolute().is_relative_to(shared))

    def default_settings(self, title: str, places: list[str]) -> dict[str, str]:
        named = jobconf.named_file_systems(places)  # for which Spark must get Kerberos tokens
        tokens = {"spark.kerberos.access.hadoopFileSystems": ",".join(named)} if named else {}
        return super().default_settings(title, places) | tokens

    def temporary_parent(self) -> str:
        return self.site.options.get("spark_tmp_dir") or super().temporary_parent()

    def complete(self, options: dict[str, Any], plan: Plan, dataset: Dataset, title: str) -> None:
        site, folder, steps = self.site, Path(options["local_tmp_dir"]), options["steps"]
        if site.options.get("spark_deploy_mode", "client") != "client":
            raise UsageError("-r spark needs Spark's client deploy mode")
        phases = [step.get(phase) for step in steps for phase in ("mapper", "reducer")]
        if any(phase not in (None, {"type": "script"}) for phase in phases):
            raise UsageError("-r spark runs only steps whose mappers and reducers are methods")
        named = [part for part in options["extra_args"] if isinstance(part, dict)]
        words = [
            Path(part["path"]).name if part in named else part for part in options["extra_args"]
        ]
        job = {
            "name": options["jobconf"].get("mapreduce.job.name", title),
            "files": [
                launcher.__file__,
                *options["upload_files"],
                *(part["path"] for part in named),
            ],
            "archives": options["upload_archives"],
            "input": ",".join(dataset.roots) if plan.is_fed else None,
            "tasks": len(plan.tasks),
            "maps": dataset.size // dataset.split_size + 1,
            "arguments": [Path(launcher.__file__).name, *words],
            "steps": [_shape(step) for step in steps],
            "output": _as_uri(options["output_dir"]),
        }
        (folder / "spark.json").write_text(json.dumps(job))
        settings = site.options.get("jobconf", {}) | options["jobconf"] | steps[0]["jobconf"]
        own = {f"spark.hadoop.{k}": v for k, v in settings.items() if not k.startswith("spark.")}
        if queue := settings.get("mapreduce.job.queuename"):
            own["spark.yarn.queue"] = queue
        step = {"type": "spark_script", "script": spark_script.__file__, "spark_args": []}
        options |= {
            "steps": [step | {"args": [str(folder / "spark.json")], "jobconf": own}],
            "input_paths": [str(folder / "spark.json")],
            "spark_tmp_dir": str(folder),  # spark-submit takes local files as they are
            "mr_job_script": None,
            "sort_values": None,
            **{name: [] for name in ("extra_args", "upload_files", "upload_archives")},
        }
        # To mrjob, `python_bin` is also the Python that submits the job, which is always this one.
        default = [sys.executable] if self._is_here else ["python3"]
        nodes = site.options.get("task_python_bin") or site.options.get("python_bin", default)
        options |= {"python_bin": [sys.executable], "task_python_bin": nodes}

    def as_side_file(self, path: str) -> str:
        return path if is_remote(path) else Path(path).absolute().as_uri()

    @property
    def _is_here(self) -> bool:
        return bool(self.site.options.get("spark_master", "local").startswith("local"))


def _shape(step: dict[str, Any]) -> dict[str, Any]:
    """A combiner is only ever a shortcut, so it is left out."""
    reducers = step.get("jobconf", {}).get("mapreduce.job.reduces", 1) if "reducer" in step else 0
    return {"maps": "mapper" in step, "reducers": int(reducers)}


def _as_uri(path: str) -> str:
    return path if is_remote(path) else f"file://{Path(path).absolute()}"
