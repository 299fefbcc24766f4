"""The exceptions that mean "change something and run again", as opposed to a bug."""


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
