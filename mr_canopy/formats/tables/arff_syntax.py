"""The words of ARFF, and the attributes that its header declares."""

import re

from mr_canopy.errors import DataError
from mr_canopy.formats.block import excerpt
from mr_canopy.formats.tables.columns import Column, distinct_names

DATA_MARK = re.compile(rb"^[ \t]*+@data\b.*\n", re.I | re.M)
_TOKEN = re.compile(
    r"""'(?:[^'\\]++|\\.)*+' | "(?:[^"\\]++|\\.)*+" | %.* | [^\s{},%'"][^\s{},%]* | \S""",
    re.ASCII | re.VERBOSE,
)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_IS_NUMERIC = {"numeric": True, "real": True, "integer": True, "string": False, "date": False}


def tokens_of(line: str) -> list[str]:
    """Values, commas and braces, less any comment."""
    return [token for token in _TOKEN.findall(line) if token[0] != "%"]


def values_of(tokens: list[str]) -> list[str]:
    """As in Weka, commas count for no more than spaces."""
    return [unquoted(token) for token in tokens if token != ","]


def unquoted(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def attributes(header: bytes) -> list[Column]:
    columns = list(filter(None, map(_attribute, header.decode(errors="replace").split("\n"))))
    names = distinct_names([column.name or str(at + 1) for at, column in enumerate(columns)])
    return [column._replace(name=name) for column, name in zip(columns, names, strict=True)]


def _attribute(line: str) -> Column | None:
    tokens = tokens_of(line)
    keyword, name, kind = (*tokens, "", "", "")[:3]
    if keyword.lower() != "@attribute":
        return None
    if kind.lower() in _IS_NUMERIC:
        return Column(unquoted(name), _IS_NUMERIC[kind.lower()])
    if kind == "{" and tokens[-1] == "}" and (values := values_of(tokens[3:-1])):
        return Column(unquoted(name), False, values)
    raise DataError(f"{excerpt(line.strip())} is not a numeric, nominal, string or date attribute")
