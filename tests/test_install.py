"""Installed outside the checkout, the package runs the main job and can ship itself."""

import shutil
import site
import subprocess
import sys

import pytest

from tests.helpers import ROOT, SAMPLES, clusters_in


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_from_a_wheel_and_from_git(tmp_path, source):
    copy, pip = tmp_path / "copy", [sys.executable, "-m", "pip", "--quiet"]
    shutil.copytree(ROOT / "mr_canopy", copy / "mr_canopy", ignore=shutil.ignore_patterns("*.pyc"))
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, copy)
        [target] = tmp_path.glob("*.whl")
    else:
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        for step in (["init"], ["add", "."], [*identity, "commit", "--no-gpg-sign", "-m", "Copy"]):
            run("git", *step, cwd=copy)
        target = f"git+{copy.as_uri()}"

    # The new environment borrows the dependencies, but not the checkout.
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    python = tmp_path / "env" / "bin" / "python"
    run(*pip, "--python", python, "install", "--no-deps", target)
    [packages] = tmp_path.glob("env/lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    assert str(packages) in run(python, "-c", "import mr_canopy; print(mr_canopy)", cwd=tmp_path)

    flags = ["-i", SAMPLES / "example.jsonl", "-o", "out", "-t1", "9", "-t2", "9"]
    run(python.with_name("mr-canopy"), "canopy", *flags, "--", "--python-bin", python, cwd=tmp_path)
    assert [cluster["n"] for cluster in clusters_in(tmp_path / "out")] == [7, 3]
