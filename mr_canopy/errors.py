"""The exceptions that mean "change something and run again", as opposed to a bug."""

from collections.abc import Iterator
from contextlib import contextmanager


class CanopyError(Exception):
    """A run cannot go on. The message names the cause and, where there is one, the cure."""


class UsageError(CanopyError, ValueError):
    """The settings are invalid or contradict each other."""


class DataError(CanopyError, ValueError):
    """The input cannot be read as what it claims to be."""


class TooManyCanopiesError(CanopyError):
    """T2 is so small that the canopies would outgrow their limit."""


class SuspectThresholdError(TooManyCanopiesError):
    """So far nearly every point has seeded a canopy. The driver checks whether that will last."""


@contextmanager
def naming(label: str) -> Iterator[None]:
    """Put a file's name before the message of any fault in it."""
    try:
        yield
    except DataError as error:
        if str(error).startswith(label):
            raise
        raise DataError(f"{label}: {error}") from None


def input_changed(sign: str) -> DataError:
    return DataError(
        f"the input changed during the run: {sign}. Run again when nothing is writing to it"
    )
