"""Runs the examples of a page: its `sh` and `python` blocks, in order, in one folder."""

import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

from tests.helpers import ROOT, SAMPLES, parsed

_RUNNERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}


def blocks_of(page):
    """The language, file name and code of each. A block with a file name is saved, not run.

    A `text` block shows some of the lines that the block before it prints.
    """
    return re.findall(r"^```(sh|python|text) ?(\S*)\n(.*?)^```", page.read_text(), re.M | re.S)


def run_examples(page, folder):
    """Gives what they printed."""
    shutil.copytree(SAMPLES, folder / SAMPLES.name)
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    printed = last = ""
    for language, name, code in blocks_of(page):
        if name:
            (folder / name).write_text(code)
            continue
        if language == "text":
            shown = set(code.splitlines()) - {""}
            assert shown <= set(last.splitlines()), f"{code}\nis not in\n{last}"
            continue
        command = [*_RUNNERS[language], code]
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, f"{code}\n{done.stderr}"
        printed, last = printed + done.stdout, done.stdout + done.stderr
    return printed


def check_subclasses(folder, *runner):
    """The two subclasses in the docs give, with these flags, what they give inline."""
    for _, name, code in blocks_of(ROOT / "docs" / "jobs.md"):
        if name:
            (folder / name).write_text(code)

    def output(*arguments):
        done = subprocess.run(
            [sys.executable, *map(str, arguments)], cwd=folder, capture_output=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    flags = [
        "--t1",
        5,
        "--t2",
        4.5,
        "-dm",
        "euclidean",
        "--split-size",
        3000,
        SAMPLES / "plane.csv",
    ]
    (folder / "canopies").write_bytes(output("-m", "mr_canopy.jobs.centroid", *flags))
    sizes = sorted(
        (canopy["n"] for _, canopy in parsed((folder / "canopies").read_bytes())), reverse=True
    )
    assert [n for _, n in parsed(output("largest.py", "--top", 2, *flags, *runner))] == sizes[:2]
    flags = ["--clusters", "canopies", *flags[-3:]]
    expected = Counter(
        key for key, _ in parsed(output("-m", "mr_canopy.jobs.cluster_points", *flags))
    )
    assert sorted(parsed(output("sizes.py", *flags, *runner))) == sorted(expected.items())
