"""Starts the throwaway Hadoop of scripts/with-hadoop, and asks it what it is doing."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock

from measuring import HERE

_SHOW_ENVIRONMENT_AND_WAIT = """
import json, os, sys
print(json.dumps(dict(os.environ)), flush=True)
sys.stdin.read()
"""


@contextmanager
def running() -> Iterator[None]:
    """Within it, this process has the environment that the cluster gives its command."""
    with subprocess.Popen(
        [HERE.parent / "with-hadoop", sys.executable, "-c", _SHOW_ENVIRONMENT_AND_WAIT],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"OPTIMISING_JIT": "1"},
    ) as keeper:
        environment = keeper.stdout.readline() or sys.exit("the cluster did not start")
        with mock.patch.dict(os.environ, json.loads(environment)):
            yield


def hadoop(*arguments: object) -> bytes:
    done = subprocess.run(["hadoop", *map(str, arguments)], capture_output=True)
    if done.returncode:
        sys.exit(f"hadoop {' '.join(map(str, arguments))} failed:\n{done.stderr.decode()}")
    return done.stdout


def count_records(parts: str) -> int:
    """Of text or SequenceFiles, compressed or not."""
    return hadoop("fs", "-text", parts).count(b"\n")


def count_jobs() -> int:
    """All that were ever submitted."""
    listing = hadoop("application", "-list", "-appStates", "ALL")
    return sum(line.startswith(b"application_") for line in listing.splitlines())


def await_idle() -> None:
    """An AppMaster outlives its job by seconds, and would take memory and time from the next."""
    deadline = time.monotonic() + 120
    while _count_containers():
        if time.monotonic() > deadline:
            sys.exit("the cluster is still running containers")
        time.sleep(1)


def _count_containers() -> int:
    rows = map(bytes.split, hadoop("node", "-list").splitlines())
    return sum(int(row[-1]) for row in rows if b"RUNNING" in row)
