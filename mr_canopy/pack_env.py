"""Packs what tasks import, for nodes that have Python but not numpy and the rest.

  python -m mr_canopy.pack_env env.tar.gz
  mr-canopy canopy ... --env-archive env.tar.gz

Further arguments go to `pip install`. They can add packages, such as boto3 for EMR, or describe
nodes unlike this machine:

  python -m mr_canopy.pack_env env.tar.gz --python-version 3.11 \\
    --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64
"""

import argparse
import re
import subprocess
import sys
import tarfile
from collections.abc import Sequence
from contextlib import closing

from mr_canopy import process
from mr_canopy.errors import CanopyError, UsageError
from mr_canopy.execution.scratch import LocalFolder
from mr_canopy.execution.shipping import task_requirements
from mr_canopy.storage.local import LocalStorage

# Each node unpacks the archive a file at a time, and these are a third of the files.
_NEEDLESS = re.compile(r"(?:scipy|pyarrow)/(?:.*/)?(?:tests|include)")


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        "python -m mr_canopy.pack_env",
        usage="%(prog)s ARCHIVE.tar.gz [PIP_ARGUMENT ...]",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("archive", help="the file to write")
    parser.add_argument("--python-version", help="that of the nodes; by default, this one")
    given, for_pip = parser.parse_known_args(arguments)
    if not given.archive.endswith(".tar.gz"):
        raise UsageError(
            f"the archive's name must come first and end in .tar.gz, not {given.archive}"
        )
    if given.python_version:
        for_pip += ["--python-version", given.python_version]
    # pip would choose among the requirements by its own Python, and not by the nodes'.
    for_pip += [*task_requirements(given.python_version), "pyarrow"]
    with closing(LocalFolder(None)) as scratch:
        tree = scratch.path / "packages"
        install = ["pip", "install", "--quiet", "--only-binary", ":all:", "--target", str(tree)]
        if subprocess.run([sys.executable, "-m", *install, *for_pip], check=False).returncode:
            raise CanopyError("pip could not install the packages; its reason is above")
        with (
            LocalStorage().replacement(given.archive, scratch.path) as draft,
            tarfile.open(draft, "w:gz", compresslevel=1) as archive,
        ):
            for path in sorted(tree.iterdir()):
                archive.add(path, path.name, filter=_for_nodes)
    print(f"Wrote {given.archive}; pass it as --env-archive {given.archive}")


def _for_nodes(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    """Tasks run as another user, who must be able to read every file."""
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    return None if _NEEDLESS.fullmatch(member.name) else member


if __name__ == "__main__":
    sys.exit(process.status_of_program("pack_env", lambda: main(sys.argv[1:])))
