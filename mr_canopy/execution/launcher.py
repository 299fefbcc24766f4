"""The script that a cluster runs for every task. It must start with the standard library alone.

launcher.py --step-num=0 --mapper --job MODULE:CLASS --errors HEX --plan FILE
"""

import argparse
import os
import pkgutil
import sys
import threading
import time
import traceback
import zipfile

PACKAGE_ZIP = "mr_canopy.zip"
ENVIRONMENT_FOLDER = "mr_canopy_env"
SETTINGS_FILE = "storage.json"  # in the zip
ERROR_MARK = "mr_canopy task error: "
ERROR_FILES = "*.error"


def main() -> None:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--job", required=True)
    parser.add_argument(
        "--errors", required=True, help="a folder, in hex to survive Hadoop's quoting"
    )
    own, rest = parser.parse_known_args()
    sys.path[:1] = [os.path.abspath(name) for name in (PACKAGE_ZIP, ENVIRONMENT_FOLDER, ".")]
    sys.path.append(os.path.abspath(os.path.join(PACKAGE_ZIP, "backports")))
    _reach_storage_as_the_driver_does()
    threading.Thread(target=_keep_reporting, daemon=True).start()
    try:
        if sys.version_info < (3, 11):  # noqa: UP036
            raise RuntimeError("tasks need Python 3.11 or later; choose one with -- --python-bin")
        pkgutil.resolve_name("mr_canopy.process:tune")()
        pkgutil.resolve_name(own.job)(rest).execute()
    except Exception as error:
        traceback.print_exc()
        _tell_driver(error, os.fsdecode(bytes.fromhex(own.errors)))
        sys.exit(1)


def _reach_storage_as_the_driver_does() -> None:
    """Without Kerberos, a task's `hadoop fs` would otherwise run as the node's own user."""
    if user := os.environ.get("mapreduce_job_user_name"):  # noqa: SIM112
        os.environ["HADOOP_USER_NAME"] = user
    os.environ.update(HADOOP_HEAPSIZE_MAX="256m", HADOOP_HEAPSIZE="256")  # it shares our container
    with zipfile.ZipFile(PACKAGE_ZIP) as package:
        os.environ["MR_CANOPY_STORAGE_SETTINGS"] = package.read(SETTINGS_FILE).decode()


def _keep_reporting() -> None:
    """Hadoop kills a task that is silent for ten minutes, as one slow block or download may be."""
    timeout = float(os.environ.get("mapreduce_task_timeout", 0)) / 1000 or 600  # noqa: SIM112
    while True:
        time.sleep(timeout / 10)
        os.write(2, b"reporter:status:working\n")


def _tell_driver(error: Exception, folder: str) -> None:
    """Leave the error where the driver will look, since it often cannot read a task's log."""
    from mr_canopy.execution.failures import described

    line = described(error)
    print(ERROR_MARK + line, file=sys.stderr, flush=True)

    from mr_canopy.storage import Storages, join

    path = join(folder, ERROR_FILES.replace("*", os.urandom(8).hex()))
    Storages()(folder).write(path, line.encode() + b"\n")


if __name__ == "__main__":
    main()
