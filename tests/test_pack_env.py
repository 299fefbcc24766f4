"""The archive for nodes that lack packages. A cluster test runs a job on a real one."""

import subprocess
import tarfile
from pathlib import Path

import pytest

from mr_canopy import CanopyError, pack_env


@pytest.fixture
def pip(monkeypatch):
    """Stands in for pip, and notes its arguments."""
    given = []

    def install(command, check):
        given.extend(command)
        for name in ("scipy/linalg/blas.py", "scipy/linalg/tests/big.py", "numpy/tests/kept.py"):
            file = Path(command[command.index("--target") + 1], name)
            file.parent.mkdir(0o700, parents=True)
            file.touch(0o600)
        return subprocess.CompletedProcess(command, int("absent" in command))

    monkeypatch.setattr(subprocess, "run", install)
    return given


def test_the_archive_suits_the_nodes_python_and_any_user(tmp_path, pip):
    pack_env.main([str(tmp_path / "env.tar.gz"), "boto3", "--python-version", "3.14"])
    assert {"boto3", "pyarrow", "--python-version", "3.14"} <= set(pip)
    assert not any("simdjson" in word for word in pip)
    with tarfile.open(tmp_path / "env.tar.gz") as archive:
        assert {member.mode for member in archive} == {0o644, 0o755}
        files = [member.name for member in archive if member.isfile()]
    assert files == ["numpy/tests/kept.py", "scipy/linalg/blas.py"]


def test_a_failure_leaves_the_old_archive(tmp_path, pip):
    (tmp_path / "env.tar.gz").write_text("old")
    with pytest.raises(CanopyError, match="pip could not install"):
        pack_env.main([str(tmp_path / "env.tar.gz"), "absent"])
    assert (tmp_path / "env.tar.gz").read_text() == "old"
