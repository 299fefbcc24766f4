"""moto keeps EMR's books but runs nothing. This runs each submitted step on real Hadoop, with the
uploaded files and a Python built from the uploaded bootstrap script."""

import os
import re
import shlex
import subprocess
from pathlib import Path

from moto.core import DEFAULT_ACCOUNT_ID
from moto.emr.models import emr_backends

from mr_canopy.storage import Storages
from tests.cluster.helpers import make_python, node_folder


class Nodes:
    def __init__(self):
        self._pythons = {}

    @staticmethod
    def clusters():
        regions = emr_backends[DEFAULT_ACCOUNT_ID].values()
        return [cluster for region in regions for cluster in region.clusters.values()]

    def run_waiting_steps(self, request):
        """`request` is what the cluster was asked for with."""
        for cluster in self.clusters():
            for step in cluster.steps:
                if step.state not in ("COMPLETED", "FAILED", "CANCELLED"):
                    step.state = "FAILED" if self._run(request, step.args) else "COMPLETED"

    def _run(self, request, arguments):
        s3, disk = Storages().s3, node_folder()
        program, *arguments = arguments
        assert program == "hadoop-streaming"
        output = arguments[arguments.index("-output") + 1]
        for place in set(re.findall(r"s3://[^,#]+", ",".join(arguments))):
            for file in s3.files(place.rstrip("/")) or ():
                copy = disk / file.path.removeprefix("s3://")
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(s3.read(file.path))
        Path(disk, output.removeprefix("s3://")).parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(["chmod", "-R", "a+rwX", disk], check=True)
        home, python = self._python(request)
        arguments = [
            part.replace("s3://", f"file://{disk}/").replace(f"{home}/bin/python", str(python))
            for part in arguments
        ]
        credentials = [
            f"{name}={value}" for name, value in os.environ.items() if name.startswith("AWS_")
        ]
        [jar] = Path(os.environ["HADOOP_HOME"]).glob("share/**/hadoop-streaming-*.jar")
        command = [
            "hadoop",
            "jar",
            jar,
            *arguments,
            *(part for pair in credentials for part in ("-cmdenv", pair)),
        ]
        status = subprocess.run(command, capture_output=True).returncode
        for part in (disk / output.removeprefix("s3://")).glob("[!.]*") if status == 0 else ():
            s3.upload([part], output.rstrip("/"))
        return status

    def _python(self, request):
        [action] = request["BootstrapActions"]
        script = Storages().s3.read(action["ScriptBootstrapAction"]["Path"]).decode()
        [home] = re.findall(r"python3\.11 -m venv (\S+)", script)
        [packages] = re.findall(rf"{home}/bin/pip install (.*)", script)
        if packages not in self._pythons:
            self._pythons[packages] = make_python(node_folder(), *shlex.split(packages))
        return home, self._pythons[packages]
