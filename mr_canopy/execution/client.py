"""Follows a `hadoop jar` or `spark-submit` process, and stops its job if the user gives up."""

import logging
import os
import re
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress

from mr_canopy.errors import UsageError
from mr_canopy.storage.hadoop import java_environment

log, chatter = logging.getLogger(__name__), logging.getLogger("mrjob.client")

_JOB_ID = re.compile(r"Running job: (job_\w+)")
_WORTH_SHOWING = re.compile(r"Submitted application \S+|The url to track the job: \S+")
_MEMORY_KILL = re.compile(
    r"beyond (?:the ')?(physical|virtual)'? memory limit|Java heap space", re.I
)
_PROGRESS = re.compile(r"map (\d+)% reduce \d+%")
_COMPLAINT = re.compile(r"\bERROR\b|^[\w.]*(Error|Exception)\b|failed with state|Diagnostics")


class Client:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.job_id: str | None = None
        self.share_done = 0.0
        self._shown: set[str] = set()

    def run(
        self, command: Sequence[str], env: Mapping[str, str], hadoop: Sequence[str] = ()
    ) -> int:
        """Gives the exit status. `hadoop` is the command that can kill a Hadoop job."""
        try:
            # In a session of its own it is spared Ctrl-C, and lives to tell us the job's id.
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=java_environment({**os.environ, **env}),
                start_new_session=True,
                encoding="utf-8",
                errors="replace",
            )
        except FileNotFoundError:
            raise UsageError(f"there is no `{command[0]}` command; put it on the PATH") from None
        with process:
            try:
                while self._follow(process):
                    pass
            except BaseException:
                self._stop(process, hadoop)
                raise
        return process.returncode

    def complaint(self) -> str:
        """The likeliest cause of a failure, in the client's words."""
        found = [line for line in self.lines if _COMPLAINT.search(line)]
        cause = (found or self.lines[-1:] or ["it gave no reason"])[0][:500]
        if kill := next(filter(None, map(_MEMORY_KILL.search, self.lines)), None):
            cause = _memory_cause(kill)
        if self.job_id is None:
            return cause
        return f"{cause}\nSee: yarn logs -applicationId {self.job_id.replace('job', 'application')}"

    def _follow(self, process: "subprocess.Popen[str]") -> bool:
        assert process.stdout is not None
        line = process.stdout.readline()
        if line.strip():
            self.lines.append(line.rstrip())
            chatter.info("%s", line.rstrip())
        if (found := _WORTH_SHOWING.search(line)) and found[0] not in self._shown:
            self._shown.add(found[0])
            log.info("  %s", found[0])
        if found := _JOB_ID.search(line):
            self.job_id = found[1]
        if found := _PROGRESS.search(line):
            self.share_done = int(found[1]) / 100
        return bool(line)

    def _stop(self, process: "subprocess.Popen[str]", hadoop: Sequence[str]) -> None:
        try:
            while hadoop and self.job_id is None and self._follow(process):
                pass  # a job that is being submitted cannot be killed until it has been
            if self.job_id:
                kill = [*hadoop, "job", "-kill", self.job_id]
                subprocess.run(kill, capture_output=True, start_new_session=True, check=False)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)


def _memory_cause(kill: re.Match[str]) -> str:
    if kill[1] is None:
        return (
            "a task's JVM ran out of memory; raise -Dmapreduce.map.java.opts=-Xmx1g, "
            "and the same for reduce"
        )
    usage = re.search(r"Current usage: ([^.]|\.\d)*", kill.string)
    return (
        f"YARN killed a task for using too much {kill[1].lower()} memory"
        f"{f' ({usage[0]})' if usage else ''}; raise -Dmapreduce.map.memory.mb and "
        "-Dmapreduce.reduce.memory.mb, or raise T2 for fewer canopies"
    )
