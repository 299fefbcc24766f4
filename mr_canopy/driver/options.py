"""The keyword arguments that commands share, and the site that they call for."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, ParamSpec, Protocol, TypeVar

import numpy as np

from mr_canopy.errors import UsageError
from mr_canopy.execution.mrjob_hooks import parsed
from mr_canopy.execution.site import Site
from mr_canopy.formats.options import ReadArguments
from mr_canopy.inputs.measures import Numbers
from mr_canopy.storage import is_remote
from mr_canopy.storage.interface import normalised

PathLike = str | os.PathLike[str]
Inputs = PathLike | Sequence[PathLike] | Any  # or an array, a sparse matrix or a DataFrame
Arguments = ParamSpec("Arguments")
Outcome = TypeVar("Outcome")

# How Mahout's users set the split size.
_SPLIT_SIZE_KEYS = ("mapreduce.input.fileinputformat.split.maxsize", "mapred.max.split.size")


class TextSink(Protocol):
    def write(self, text: str, /) -> object: ...


class Options(ReadArguments, total=False):
    """What every command takes, beside the arguments about reading."""

    runner: str | None  # by default Hadoop for hdfs:// paths, else this machine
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
    """Lets numpy's scalars stand for Python's own, as they do in any caller's arithmetic."""

    @wraps(function)
    def with_plain_values(*paths: Arguments.args, **settings: Arguments.kwargs) -> Outcome:
        for name, value in settings.items():
            if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
                settings[name] = value.item()
        return function(*paths, **settings)

    return with_plain_values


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
