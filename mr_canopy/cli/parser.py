"""An argument parser that takes flags as Mahout and Hadoop spell them."""

import argparse
import difflib
import re
from collections.abc import Sequence
from typing import Any, NoReturn

from mr_canopy import flags
from mr_canopy.errors import UsageError


class _Help(argparse.RawDescriptionHelpFormatter):
    def _format_action_invocation(self, action: argparse.Action) -> str:
        """Names a flag's value once, and not after each of its spellings."""
        value = "" if action.nargs == 0 else f" {self._format_args(action, action.dest.upper())}"
        return ", ".join(action.option_strings) + value


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str | None) -> None:
        self.command = command
        self._refusals = {
            "--startPhase": "there are no phases to skip; drop it",
            "--endPhase": "there are no phases to skip; drop it",
            "-conf": "pass each setting as -Dkey=value, or put it under jobconf in mrjob.conf",
            "-libjars": "a measure here is a Python function, named as -dm module:name",
            "-fs": "spell out the paths, as hdfs://host/path",
            "-jt": "choose the runner with -r",
        }
        super().__init__(
            prog=f"mr-canopy {command}",
            usage="%(prog)s -i PATH [FLAGS] [-- MRJOB_OPTIONS]",
            description=description,
            formatter_class=_Help,
            allow_abbrev=False,
        )

    def section(self, title: str, table: dict[str, str], note: str | None = None) -> Any:
        group = self.add_argument_group(title, note)
        flags.add(group, table)
        return group

    def refuse(self, *spellings: str, instead: str) -> None:
        """For a flag of Mahout's that has no counterpart."""
        self._refusals.update(dict.fromkeys(spellings, instead))

    def parse_command(self, arguments: Sequence[str]) -> argparse.Namespace:
        own, settings, rest = [], {}, iter(arguments)
        for argument in rest:
            flag = argument.partition("=")[0]
            if argument == "--":
                break
            if argument.startswith("-D"):
                key, equals, value = (argument[2:] or next(rest, "")).partition("=")
                if not (key and equals):
                    raise UsageError("a Hadoop setting is written -Dkey=value")
                settings[key] = value
            elif flag in self._refusals:
                raise UsageError(f"{flag} is not supported: {self._refusals[flag]}")
            elif re.match("--?[A-Za-z]", flag) and flag not in self._known():
                # Left to argparse, -clx would be read as -c with the value lx.
                near = difflib.get_close_matches(flag, self._known(), n=1, cutoff=0.7)
                self.error(
                    f"unknown flag {flag}"
                    + (f"; did you mean {near[0]}?" if near else "; mrjob's own options follow --")
                )
            else:
                own.append(argument)
        given = self.parse_args(own)
        given.jobconf, given.mrjob_args, given.words = settings, list(rest), list(arguments)
        return given

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message.removeprefix('argument ')} (see `{self.prog} --help`)")

    def _known(self) -> list[str]:
        return [flag for action in self._actions for flag in action.option_strings]
