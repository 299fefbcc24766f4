"""What a cell says when it has no value: one rule for numbers, categories and cluster labels."""

from collections.abc import Collection

_MARKS = frozenset({"", "?", "na", "n/a", "nan", "null", "#n/a", "\\n"})  # the last is Hive's


def is_missing(cell: str, declared: Collection[str] = ()) -> bool:
    """A value that its column has `declared` is a value, whatever it looks like."""
    text = cell.strip()
    # Python writes None, whereas "none" is an ordinary answer.
    return (text.lower() in _MARKS or text == "None") and cell not in declared
