"""Sorts lines as bytes in bounded memory, which neither of mrjob's own sorts does."""

import os
import subprocess

from mr_canopy.errors import CanopyError


def sort_lines(inputs: list[str], output: str, each_is_sorted: bool = False) -> None:
    command = ["sort", "-S", "128M", "-T", os.path.dirname(output), "-o", output, "--files0-from=-"]
    command += ["--merge"] * each_is_sorted
    names = b"\0".join(map(os.fsencode, inputs))
    done = subprocess.run(
        command, input=names, env={**os.environ, "LC_ALL": "C"}, capture_output=True, check=False
    )
    if done.returncode:
        raise CanopyError(f"sorting failed: {done.stderr.decode(errors='replace').strip()}")
