"""The keyword arguments that commands share, and the site that they call for."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import wraps
from numbers import Real
from types import NoneType
from typing import Any, ParamSpec, Protocol, TypeVar, get_args

import numpy as np

from mr_canopy.core.measures import Measure
from mr_canopy.errors import UsageError
from mr_canopy.execution.mrjob_hooks import parsed
from mr_canopy.execution.site import Site
from mr_canopy.formats.options import ReadArguments
from mr_canopy.inputs.measures import Numbers
from mr_canopy.storage import is_remote
from mr_canopy.storage.interface import normalised

PathLike = str | os.PathLike[str]
Inputs = PathLike | Sequence[PathLike] | Any  # or an array, a sparse matrix or a DataFrame
MeasureChoice = str | Measure | Callable[[Any, Any], float]  # a name, or a function of two vectors
Arguments = ParamSpec("Arguments")
Outcome = TypeVar("Outcome")

# How Mahout's users set the split size.
_SPLIT_SIZE_KEYS = ("mapreduce.input.fileinputformat.split.maxsize", "mapred.max.split.size")


class TextSink(Protocol):
    def write(self, text: str, /) -> object: ...


class Options(ReadArguments, total=False):
    """What every command takes, beside the arguments about reading."""

    runner: str | None  # by default this machine, or Hadoop for a large input on hdfs://
    conf_path: PathLike | None
    jobconf: Mapping[str, str]  # Hadoop's -D settings
    mrjob_args: Sequence[str]
    split_size: int | None
    env_archive: PathLike | None


class MeasureOptions(Options, total=False):
    scale: str | None  # standard or none
    exponent: float | None
    weights: Numbers | None
    inverse_covariance: Numbers | None


@dataclass(frozen=True, kw_only=True)
class Result:
    """What every command returns, beside its own fields."""

    output: str | None = None
    files: int = 0
    points: int = 0
    skipped: int = 0  # bad records
    notices: list[str] = field(default_factory=list)
    _held: object = field(default=None, repr=False, compare=False)  # a temporary output

    def __fspath__(self) -> str:
        """A result stands for its folder, as the input or clusters of another command."""
        if self.output is None:
            raise TypeError("this result has no folder")
        return self.output


def command(function: Callable[Arguments, Outcome]) -> Callable[Arguments, Outcome]:
    """Checks the arguments that are numbers, and lets numpy's scalars stand for Python's own."""
    annotations = MeasureOptions.__annotations__ | function.__annotations__

    @wraps(function)
    def with_plain_values(*paths: Arguments.args, **settings: Arguments.kwargs) -> Outcome:
        for name, value in settings.items():
            if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
                value = value.item()
            settings[name] = _as_declared(name, value, annotations.get(name))
        return function(*paths, **settings)

    return with_plain_values


def _as_declared(name: str, value: Any, annotation: Any) -> Any:
    kinds = set(get_args(annotation) or [annotation]) - {NoneType}
    if value is None or kinds not in ({int}, {float}):
        return value
    if not isinstance(value, Real) or (int in kinds and value % 1):
        wanted = "a whole number" if int in kinds else "a number"
        raise UsageError(f"`{name}` must be {wanted}, not {value!r}")
    return int(value) if int in kinds else value  # type: ignore[call-overload]


def reference_to(function: Callable[..., object]) -> str:
    """A user's function as `module:name`, by which every task can load it."""
    module, name = getattr(function, "__module__", ""), getattr(function, "__qualname__", "")
    if getattr(sys.modules.get(module), name, None) is not function:
        raise UsageError(
            f"tasks load a function by its name, and {function!r} has none that they can use; "
            "define it with `def`, at the top level of a module"
        )
    return f"{module}:{name}"


def one_of(subject: str, value: str, *choices: str) -> str:
    """The choice that `value` names, in any letter case."""
    if value.lower() not in choices:
        raise UsageError(f"{subject} must be {' or '.join(choices)}, not {value!r}")
    return value.lower()


def site_for(paths: Sequence[PathLike], options: Options) -> Site:
    jobconf, archive = options.get("jobconf") or {}, options.get("env_archive")
    arguments = [f"--jobconf={key}={value}" for key, value in jobconf.items()]
    if conf_path := options.get("conf_path"):
        arguments.append(f"--conf-path={os.fspath(conf_path)}")
    split_size = options.get("split_size")
    for key in _SPLIT_SIZE_KEYS:
        if split_size is None and str(jobconf.get(key)).isdecimal():
            split_size = int(jobconf[key])
    launch = parsed([*arguments, *options.get("mrjob_args", ())])
    launch.options.runner = options.get("runner") or launch.options.runner
    places = map(normalised, paths)
    on_hadoop = any(is_remote(place) and not place.startswith("s3://") for place in places)
    default = "hadoop" if on_hadoop else "local"
    return Site(default, launch, split_size, normalised(archive) if archive else None)
