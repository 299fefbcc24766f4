"""A task's error as a line of JSON, and the same error again in the driver.

Imports only the standard library, so that a task can still report that numpy is missing.
"""

import json
import sys
import traceback

from mr_canopy import errors
from mr_canopy.errors import CanopyError
from mr_canopy.process import system_fault

_KINDS = {
    name: kind
    for name, kind in vars(errors).items()
    if isinstance(kind, type) and issubclass(kind, CanopyError)
} | {"MemoryError": MemoryError}


def described(error: Exception) -> str:
    kind = next((kind.__name__ for kind in type(error).__mro__ if kind.__name__ in _KINDS), None)
    if kind:
        message = str(error)
    elif isinstance(error, ImportError):
        message = (
            f"the nodes' Python ({sys.executable}) cannot import {error.name or 'a module'} "
            f"({str(error).strip().splitlines()[-1]}). Install it there, or build an archive with "
            "`python -m mr_canopy.pack_env` and pass it as --env-archive"
        )
    elif isinstance(error, OSError) and error.strerror:
        message = system_fault(error)
    else:
        message = "a task failed: " + "".join(traceback.format_exception(error)[-3:]).strip()
    return json.dumps({"kind": kind, "message": message})


def restored(line: str) -> Exception:
    told = json.loads(line)
    return _KINDS.get(told["kind"], CanopyError)(told["message"])
