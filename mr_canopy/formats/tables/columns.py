"""Which columns of a table are features, which names the points, and which ride along."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mr_canopy.errors import DataError
from mr_canopy.formats.block import excerpt
from mr_canopy.formats.layout import Layout
from mr_canopy.formats.options import ReadOptions


class Column(NamedTuple):
    name: str
    numeric: bool
    values: Sequence[str] | None = None  # those that a nominal column declares


class Roles(NamedTuple):
    """Positions of columns."""

    features: list[int]
    labels: list[int]
    nominal: list[int]  # the labels that the density model describes
    id: int | None
    notices: list[str]

    def apply(self, layout: Layout, columns: Sequence[Column]) -> None:
        layout.dimensions = len(self.features)
        layout.columns = [columns[at].name for at in self.features]
        layout.label_columns = [columns[at].name for at in self.labels]
        layout.nominal = {columns[at].name: columns[at].values for at in self.nominal}
        if layout.cluster_column:
            names = [column.name for column in columns]
            column = columns[_positions([layout.cluster_column], names)[0]]
            layout.cluster_column, layout.declared_clusters = column.name, column.values or ()
        layout.notices += self.notices
        order = sorted([*self.features, *self.nominal])
        # The table's order, except that features keep theirs among themselves.
        features, nominal = iter(layout.columns), set(self.nominal)
        layout.attributes = [columns[at].name if at in nominal else next(features) for at in order]

    def describe(self, columns: Sequence[Column]) -> str:
        modelled = [*self.features, *self.nominal]
        groups = {
            "features": modelled,
            "names": [] if self.id is None else [self.id],
            "labels": [at for at in self.labels if at not in self.nominal],
        }
        return "; ".join(
            f"{role}: {listed([columns[at].name or 'the unnamed first column' for at in group])}"
            for role, group in groups.items()
            if group
        )


def choose_roles(columns: Sequence[Column], options: ReadOptions) -> Roles:
    names = [column.name for column in columns]
    wanted, notices = _wanted(names, options)
    id_column = _id_column(names, options)
    if id_column in wanted and not options.id_column:
        id_column = None
    set_aside = [*options.ignore_columns, *filter(None, [options.cluster_column])]
    ignored = {*_positions(set_aside, names), id_column}
    chosen = [at for at in _modelled(columns, wanted, options) if at not in ignored]
    features = [
        at
        for at in chosen
        if columns[at].numeric and names[at] not in (options.nominal_columns or ())
    ]
    nominal = sorted(set(chosen) - set(features))
    if nominal and not options.allows_categories:
        raise DataError(f"the column {names[nominal[0]]!r} holds text, so it cannot be a feature")
    if not chosen:
        raise DataError(
            f"there is no column of numbers to cluster among {listed(names)}; "
            "for raw text, run `mr-canopy vectorize` first"
        )
    used = {*features, id_column}
    labels = [at for at, name in enumerate(names) if at not in used and name]
    return Roles(features, labels, nominal, id_column, notices)


def distinct_names(names: Sequence[str]) -> list[str]:
    """Number the later of any columns that share a name."""
    first = {name: at for at, name in reversed(list(enumerate(names)))}
    return [
        name if not name or first[name] == at else f"{name} ({at + 1})"
        for at, name in enumerate(names)
    ]


def _modelled(columns: Sequence[Column], wanted: list[int], options: ReadOptions) -> list[int]:
    """The columns to cluster or to model, before any is set aside."""
    declared = [
        at for at, column in enumerate(columns) if options.allows_categories and column.values
    ]
    if not wanted:
        return sorted([at for at, column in enumerate(columns) if column.numeric] + declared)
    if options.columns or options.nominal_columns is not None:
        return wanted
    # Clusters name only their numeric columns, but a model takes the declared ones too.
    return list(dict.fromkeys(wanted + declared))


def _id_column(names: Sequence[str], options: ReadOptions) -> int | None:
    if options.id_column:
        return _positions([options.id_column], names)[0]
    if "id" in (folded := [name.casefold() for name in names]):
        return folded.index("id")
    return 0 if len(names) > 1 and not names[0] else None  # the index that pandas and R write


def _wanted(names: Sequence[str], options: ReadOptions) -> tuple[list[int], list[str]]:
    """The columns that were asked for, in the order of the stored ones that they will meet.

    A stored column that the table lacks takes the next of `--columns` that has no place.
    """
    known = _known_columns(names, options)
    wanted = _positions(options.columns or known or (), names)
    if not (options.columns and known) or all(map(str.isdigit, known)):
        return wanted, []
    present = {name.casefold() for name in names}
    lacking = [name for name in known if name.casefold() not in present]
    places = {name: _positions([name], names)[0] for name in known if name not in lacking}
    spare = [at for at in wanted if at not in places.values()]
    if len(spare) < len(lacking) or not set(places.values()) <= set(wanted):
        raise DataError(
            f"the stored columns are {listed(known)}, but --columns gives "
            f"{listed([names[at] for at in wanted])}; drop --columns to read the stored ones"
        )
    places |= zip(lacking, spare, strict=False)
    notices = [f"The column {names[places[name]]!r} stands in for {name!r}." for name in lacking]
    return [places[name] for name in known] + spare[len(lacking) :], notices


def _known_columns(names: Sequence[str], options: ReadOptions) -> Sequence[str] | None:
    """The clusters' own columns, unless only one of the two tables had a header."""
    known = options.known_columns
    if not known or all(map(str.isdigit, known)) != all(map(str.isdigit, names)):
        return None
    return known


def _positions(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    exact = {name: at for at, name in enumerate(names)}
    folded = {name.casefold(): at for at, name in reversed(list(enumerate(names)))}
    found: list[int] = []
    for name in map(str.strip, wanted):
        span = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", name)
        if name in exact or name.casefold() in folded:
            found.append(exact[name] if name in exact else folded[name.casefold()])
        elif span and 0 < int(span[1]) <= int(span[2] or span[1]) <= len(names):
            found += range(int(span[1]) - 1, int(span[2] or span[1]))
        else:
            raise DataError(f"there is no column {name!r}; the columns are {listed(names)}")
    return list(dict.fromkeys(found))


def listed(names: Sequence[str]) -> str:
    shown = [
        name if name.isprintable() and len(name) < 80 else excerpt(name) for name in names[:12]
    ]
    if len(names) > 12:
        return f"{', '.join(shown[:8])} ... {excerpt(names[-1])} ({len(names):,} in all)"
    return ", ".join(shown)
