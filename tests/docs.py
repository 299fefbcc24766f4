"""Runs the examples of a page: its `sh` and `python` blocks, in order, in one folder."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.helpers import SAMPLES

_RUNNERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}


def run_examples(page, folder):
    """Gives what they printed."""
    shutil.copytree(SAMPLES, folder / SAMPLES.name)
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    blocks = re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.M | re.S)
    assert blocks
    printed = ""
    for language, code in blocks:
        command = [*_RUNNERS[language], code]
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, f"{code}\n{done.stderr}"
        printed += done.stdout
    return printed
