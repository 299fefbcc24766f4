"""Text as the fields of a CSV file, which a spreadsheet shows as text and never runs."""

import re
from collections.abc import Sequence

# Text that looks guarded already gets one more mark, so that no two texts become the same field.
_FORMULA = r"'*+(?:\s*+[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n])"
_STARTS_FORMULA, _GUARD = re.compile(_FORMULA), re.compile(f"^'(?={_FORMULA})")
_NUMBER = re.compile(r"[+-]?(?:[0-9]+[.,]?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
# Where the list separator is a semicolon or tab, a spreadsheet starts a new cell after one.
_INNER = r"'*+[^\S\t\r\n]*+[=+\-@]"
_INNER_FORMULA = re.compile(rf"(?<=[;\t\r\n])(?={_INNER})")
_INNER_GUARD = re.compile(rf"(?<=[;\t\r\n])'(?={_INNER})")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
_MAY_NEED_CARE = re.compile(rf'[",;\t\r\n]|\0{_FORMULA}')


def field(text: str) -> str:
    if _STARTS_FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = "'" + text
    text = _INNER_FORMULA.sub("'", text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def fields(texts: Sequence[str]) -> list[bytes]:
    joined = "\0".join(["", *texts])
    if _MAY_NEED_CARE.search(joined) or joined.count("\0") != len(texts):
        known = {text: field(text).encode() for text in set(texts)}
        return list(map(known.__getitem__, texts))
    return joined.encode().split(b"\0")[1:]


def unguarded(text: str) -> str:
    """A field that was read back, less the marks that kept it from running."""
    return _GUARD.sub("", _INNER_GUARD.sub("", text)) if "'" in text else text
