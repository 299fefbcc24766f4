"""What a column is for, going by its name and its first values."""

import re
from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np

from mr_canopy.core.points import Floats
from mr_canopy.formats.fields import NULL

_WORD = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+")
_KEYS = {"id", "ids", "uid", "uuid", "guid", "pk", "idx", "rowid", "rownames", "identifier"}
# Many words end in "id", such as acid and lipid, so without a break the start must be known.
_THINGS = (
    "user|cust|customer|client|member|account|person|employee|emp|student|patient|passenger|"
    "item|product|order|invoice|transaction|session|device|record|row|sample|subject|case|obj|"
    "object|doc|movie|store|serial|sl|sr"
)
_RUN_TOGETHER = re.compile(rf"(?:{_THINGS})(?:id|key|no|nr|num|number)|row|rownum|indexlevel")
_KEYS_IF_UNIQUE = {"index", "key", "no", "nr", "num", "number", "serial", "pid", "sid", "oid"}
# If the values all differ, any word with such an ending is a key too, unless it is an ordinary one.
_KEY_ENDING = re.compile(r".+(?:id|key|no|nr|num|number)")
_ORDINARY = re.compile(
    r".*(?:acid|lipid|fluid|solid|valid|liquid|humid|paid|rapid|brid|grid|covid|medicaid|chlorid"
    r"|(?:r|l|en|on|in|pi|m)oid|[mt]inum|denum|turkey|hockey|whiskey|[mst]ino|piano|cano|mono)"
    r"|(?:min|max)?(?:aid|bid|kid|mid|num)"
)
_LABELS = {"class", "classes", "label", "labels", "target"}
_CODES = {"code", "zip", "zipcode", "postcode"}
_LATITUDE, _LONGITUDE = {"lat", "latitude"}, {"lon", "lng", "long", "longitude"}
_FEWEST_COUNTED = 10  # fewer distinct whole numbers are often close together by chance


class Profile(NamedTuple):
    """What the numbers in a column's first rows are like. By default nothing is known."""

    is_whole: bool = True
    is_unique: bool = False
    counts_rows: bool = False
    spread: float = 0

    @classmethod
    def of(cls, values: Floats) -> "Profile":
        values = values[abs(values) < 1e150]
        if len(values) == 0:
            return cls()
        is_whole = bool((values % 1 == 0).all())
        is_unique = is_whole and len(np.unique(values)) == len(values)
        # A counter may have been shuffled, or have lost some of its rows.
        is_packed = len(values) >= _FEWEST_COUNTED and np.ptp(values) < 1.2 * len(values)
        return cls(is_whole, is_unique, bool(is_unique and is_packed), float(values.std()))


class Column(NamedTuple):
    name: str
    numeric: bool
    values: Sequence[str] | None = None  # those that a nominal column declares
    profile: Profile = Profile()
    is_vector: bool = False
    is_blank: bool = False  # in the first rows
    kind: str = NULL  # of its first values, as a field


class Purpose(Enum):
    """Why a column is not a feature, in the words of the notice."""

    KEY = "named like a key"
    COUNTER = "counting the rows"
    LABEL = "named like a label"
    TEXT = "not numbers"
    BLANK = "empty in the first rows"


def purpose_of(column: Column) -> Purpose | None:
    """None if the column is a measurement, and so a feature."""
    words, profile = _words(column.name), column.profile
    last = words[-1] if words else ""
    if column.is_blank:
        return Purpose.BLANK
    if len(words) == 1 and last in _LABELS:
        return Purpose.LABEL
    if profile.is_whole:
        is_key = last in _KEYS or words[:1] == ["id"] or _RUN_TOGETHER.fullmatch("".join(words))
        if is_key or (profile.is_unique and _could_be_key(words)):
            return Purpose.KEY
        if profile.counts_rows:
            return Purpose.COUNTER
        if last in _LABELS - {"classes", "labels"} or _CODES.intersection(words):
            return Purpose.LABEL
    return None if column.numeric else Purpose.TEXT


def places_among(columns: Sequence[Column], positions: Sequence[int]) -> list[int] | None:
    """The latitude and the longitude, if the names show one of each."""
    found = [
        [at for at in positions if columns[at].numeric and names & set(_words(columns[at].name))]
        for names in (_LATITUDE, _LONGITUDE)
    ]
    return found[0] + found[1] if all(len(some) == 1 for some in found) else None


def _could_be_key(words: list[str]) -> bool:
    """`index`, `S.No` and `geonameid` could, but not `price index` or `voted in May: no`."""
    if not words or len(words) > (1 if words[-1] == "index" else 2):
        return False
    last = words[-1]
    return last in _KEYS_IF_UNIQUE or bool(
        _KEY_ENDING.fullmatch(last) and not _ORDINARY.fullmatch(last)
    )


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]
