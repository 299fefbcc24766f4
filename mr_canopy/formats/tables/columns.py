"""Which columns of a table are features, which names the points, and which ride along."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from mr_canopy.errors import DataError
from mr_canopy.formats.block import excerpt
from mr_canopy.formats.fields import BOOL, NULL, TEXT, Field
from mr_canopy.formats.layout import Layout
from mr_canopy.formats.options import ReadOptions
from mr_canopy.formats.tables.cells import NumberStyle
from mr_canopy.formats.tables.purposes import Column, Purpose, places_among, purpose_of

USUAL_VECTORS = ("vector", "embedding", "features", "center")


class Roles(NamedTuple):
    """The part that each column plays. Columns are given by their positions."""

    features: list[int]
    labels: list[int]
    nominal: list[int]  # the labels that the density model describes
    id: int | None
    notices: list[str]
    vector: int | None = None  # the one feature, if it holds whole vectors
    riders: Sequence[int] = ()  # the other columns of documents, which are read only as cells

    def apply(
        self, layout: Layout, columns: Sequence[Column], style: NumberStyle | None = None
    ) -> None:
        """Tell the layout about its columns. With a `vector`, it must find the dimensions itself.

        `style` is given for formats whose cells are all text, and says how they spell numbers.
        """
        layout.fields = {columns[at].name: Field(columns[at].kind, style) for at in self.scalars()}
        layout.id_field = None if self.id is None else columns[self.id].name
        layout.label_columns = [columns[at].name for at in self.labels]
        layout.nominal = {columns[at].name: columns[at].values for at in self.nominal}
        if layout.cluster_column:
            names = [column.name for column in columns]
            column = columns[_positions([layout.cluster_column], names)[0]]
            layout.cluster_column, layout.declared_clusters = column.name, column.values or ()
        layout.notices += self.notices
        if self.vector is not None:
            layout.vector_field = columns[self.vector].name
            return
        for name in (columns[at].name for at in self.features):  # a word there is a bad record
            is_text = layout.fields[name].kind in (TEXT, BOOL)
            layout.fields[name] = Field(NULL if is_text else layout.fields[name].kind)
        layout.dimensions = len(self.features)
        layout.columns = [columns[at].name for at in self.features]
        layout.spreads = [columns[at].profile.spread for at in self.features]
        order = sorted([*self.features, *self.nominal])
        # The table's order, except that features keep theirs among themselves.
        features, nominal = iter(layout.columns), set(self.nominal)
        layout.attributes = [columns[at].name if at in nominal else next(features) for at in order]

    def scalars(self) -> list[int]:
        """The columns that are read, but for a `vector`."""
        used = {*self.features, *self.labels, *self.riders, self.id}
        return sorted(at for at in used if at is not None and at != self.vector)

    def describe(self, columns: Sequence[Column]) -> str:
        modelled = [*self.features, *self.nominal]
        groups = {
            "features": modelled,
            "names": [] if self.id is None else [self.id],
            "labels" if modelled else "text": [at for at in self.labels if at not in self.nominal],
        }
        return "; ".join(
            f"{role}: {_named([columns[at] for at in group])}"
            for role, group in groups.items()
            if group
        )


def choose_roles(columns: Sequence[Column], options: ReadOptions) -> Roles:
    names, purposes = [column.name for column in columns], list(map(purpose_of, columns))
    set_aside = [*options.ignore_columns, *filter(None, [options.cluster_column])]
    ignored = set(_positions(set_aside, names))
    if options.documents:
        return _roles_of_documents(columns, purposes, ignored, options)
    vector = _vector_column(columns, ignored, options)
    wanted, notices = _wanted(names, options) if vector is None else ([vector], [])
    if options.wants_places:
        wanted = places_among(columns, wanted or range(len(columns))) or wanted
    if not any(column.numeric and not why for column, why in zip(columns, purposes, strict=True)):
        purposes = [None if why is Purpose.COUNTER else why for why in purposes]
    clusters = _positions([options.cluster_column], names) if options.cluster_column else []
    id_column = _id_column(names, purposes, wanted + clusters, options)
    modelled = _modelled(columns, purposes, wanted, options)
    chosen = [at for at in modelled if at not in ignored and at != id_column]
    features = [
        at
        for at in chosen
        if (columns[at].numeric or columns[at].is_blank or at == vector)
        and names[at] not in (options.nominal_columns or ())
    ]
    nominal = sorted(set(chosen) - set(features))
    if nominal and not options.allows_categories:
        raise DataError(f"the column {names[nominal[0]]!r} holds text, so it cannot be a feature")
    if not chosen:
        raise DataError(
            f"there is no column of numbers to cluster among {listed(names)}; choose with "
            "--columns or, for raw text, run `mr-canopy vectorize` first"
        )
    used = {*features, id_column}
    labels = [at for at, name in enumerate(names) if at not in used and name]
    unasked = {*labels, id_column} - {*chosen, *ignored, options.id_column and id_column}
    if not options.columns:
        other = "a vector is clustered" if vector is not None else "not among those wanted"
        left = defaultdict(list)
        for at, why in enumerate(purposes):
            if at in unasked:
                reason = "it names the points" if at == id_column else why.value if why else other
                left[reason].append(columns[at])
        if left:
            groups = "; ".join(f"{_named(some)} ({reason})" for reason, some in left.items())
            notices.append(f"Not clustered: {groups}. To choose the features, pass --columns.")
    return Roles(features, labels, nominal, id_column, notices, vector)


def chosen_vector(holders: Sequence[str]) -> str:
    """Of the columns or fields that hold vectors, the one that is meant."""
    usual = [name for name in USUAL_VECTORS if name in holders]
    if len(holders) > 1 and not usual:
        raise DataError(f"{listed(holders)} all hold vectors; choose one with --vector-field")
    return (usual or holders)[0]


def distinct_names(names: Sequence[str]) -> list[str]:
    """Number the later of any columns that share a name."""
    distinct, taken = [], set()
    for number, name in enumerate(names, 1):
        while name and name in taken:
            name += f" ({number})"
        distinct.append(name)
        taken.add(name)
    return distinct


def _vector_column(
    columns: Sequence[Column], ignored: set[int], options: ReadOptions
) -> int | None:
    """A column of vectors wins over columns of numbers, unless those were asked for."""
    names = [column.name for column in columns]
    if options.vector_field:
        at = _positions([options.vector_field], names)[0]
        if not columns[at].is_vector:
            raise DataError(f"the column {names[at]!r} holds no vectors; try --columns")
        return at
    if options.columns:
        asked = _positions(options.columns, names)
        return asked[0] if len(asked) == 1 and columns[asked[0]].is_vector else None
    if options.known_columns and set(options.known_columns) <= set(names):
        return None
    holders = [name for at, name in enumerate(names) if columns[at].is_vector and at not in ignored]
    return names.index(chosen_vector(holders)) if holders else None


def _roles_of_documents(
    columns: Sequence[Column],
    purposes: Sequence[Purpose | None],
    ignored: set[int],
    options: ReadOptions,
) -> Roles:
    """The columns that hold the text of a document are given as its labels."""
    names = [column.name for column in columns]
    texts = _positions(options.text_column or (), names)
    id_column, notices = _id_column(names, purposes, texts, options), []
    if not texts:
        texts = [at for at, why in enumerate(purposes) if why is Purpose.TEXT]
        texts = [at for at in texts if at != id_column and at not in ignored]
        texts = [at for at in texts if names[at].casefold() == options.text_field] or texts
        if len(texts) != 1:
            raise DataError(
                f"choose the text with --text-column, among {listed(names)}; "
                "or pass --format text, to take each file as one document"
            )
        notices.append(
            f"The text is the column {names[texts[0]]!r}. To choose another, pass --text-column."
        )
    riders = [at for at, name in enumerate(names) if name and not columns[at].is_vector]
    riders = [at for at in riders if at not in (*texts, id_column)]
    return Roles([], texts, [], id_column, notices, riders=riders)


def _modelled(
    columns: Sequence[Column],
    purposes: Sequence[Purpose | None],
    wanted: list[int],
    options: ReadOptions,
) -> list[int]:
    """The columns to cluster or to model, before any is set aside."""
    declared = [
        at for at, column in enumerate(columns) if options.allows_categories and column.values
    ]
    if not wanted:
        return sorted(
            [at for at, why in enumerate(purposes) if not why and columns[at].name] + declared
        )
    if options.columns or options.nominal_columns is not None:
        return wanted
    # Clusters name only their numeric columns, but a model takes the declared ones too.
    return list(dict.fromkeys(wanted + declared))


def _id_column(
    names: Sequence[str],
    purposes: Sequence[Purpose | None],
    taken: list[int],
    options: ReadOptions,
) -> int | None:
    """The one that was asked for, or else the likeliest key that is not `taken` for another use."""
    if options.id_column:
        return _positions([options.id_column], names)[0]
    keys = [at for at, name in enumerate(names) if name.casefold() == "id"]
    named = [at for at, why in enumerate(purposes) if why is Purpose.KEY]
    keys += sorted(named, key=lambda at: names[at].startswith("__"))  # pandas' own comes last
    if len(names) > 1 and not names[0]:  # the index that pandas and R write
        keys.append(0)
    keys += [at for at, why in enumerate(purposes) if why is Purpose.COUNTER]
    return next((at for at in keys if at not in taken), None)


def _named(columns: Sequence[Column]) -> str:
    """A list for a message. Columns with no header go by numbers, which could pass for counts."""
    names = listed([column.name or "the unnamed first column" for column in columns])
    if all(column.name.isdigit() for column in columns):
        return f"columns {names}" if columns[1:] else f"column {names}"
    return names


def _wanted(names: Sequence[str], options: ReadOptions) -> tuple[list[int], list[str]]:
    """The columns that were asked for, in the order that stored clusters have them; and notices.

    If the table lacks a stored column, the next of `--columns` that is not stored stands in for it.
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
    first = [name or "(unnamed)" for name in names[:12]]
    shown = [name if name.isprintable() and len(name) < 80 else excerpt(name) for name in first]
    if len(names) > 12:
        return f"{', '.join(shown[:8])} and {len(names) - 8:,} more"
    return ", ".join(shown)
