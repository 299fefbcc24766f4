"""Which field of a JSON record holds its vector, and which names it."""

from collections import Counter
from typing import Any

from mr_canopy.errors import DataError
from mr_canopy.formats.fields import NAME
from mr_canopy.formats.json_values import is_spark_dense, size_of
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.tables.columns import USUAL_VECTORS, chosen_vector, listed
from mr_canopy.formats.tables.purposes import Column, Purpose, purpose_of


def is_holder(value: Any) -> bool:
    """Whether this is an object with fields, as opposed to a vector."""
    return isinstance(value, dict) and "indices" not in value and not is_spark_dense(value)


def key_field(record: dict[str, Any]) -> str | None:
    """The first field that is named like a key, such as `user_id`."""
    keys = (
        field
        for field, value in record.items()
        if type(value) in (str, int) and purpose_of(Column(field, False)) is Purpose.KEY
    )
    return next(keys, None)


def id_field_of(holder: dict[str, Any]) -> str:
    return next((field for field in ("id", NAME) if field in holder), key_field(holder) or NAME)


def typical_holder(holders: list[dict[str, Any]]) -> dict[str, Any]:
    """A record of the commonest shape, so that a damaged first one is only a bad record."""
    shapes = [tuple(vector_fields(holder)) for holder in holders]
    counts = Counter(filter(None, shapes))
    ranks = [(counts[shape], "id" in holder) for shape, holder in zip(shapes, holders, strict=True)]
    return holders[ranks.index(max(ranks))] if holders else {}


def vector_fields(holder: dict[str, Any]) -> list[str]:
    return [field for field, value in holder.items() if size_of(value) and not _is_texts(value)]


def _is_texts(value: Any) -> bool:
    return isinstance(value, list) and isinstance(value[0], str)


def vector_field_of(holder: dict[str, Any], options: ReadOptions) -> str:
    usual = [field for field in USUAL_VECTORS if field in holder]
    chosen = options.vector_field or chosen_vector(vector_fields(holder) or usual or ["vector"])
    if chosen not in holder:
        raise DataError(f"the records have no field {chosen!r}; they have {listed(list(holder))}")
    return chosen
