"""The names of a row's labels, from each way that its cells can hold them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from metacl.errors import InputError, warn
from metacl.labels import NOT_LABELLED, LabelSpace, NotLabelled
from metacl.labels.spelling import as_seen
from metacl.tables.cells import UNJUDGED, as_cell, parsed
from metacl.tables.layouts.label_studio import chosen_in
from metacl.tables.numbered_labels import indicator_reader, numbered_classes
from metacl.tables.table import Table

Names = list[str] | NotLabelled | None
"""None for blank cells, whose meaning depends on the label space and on the other rows."""

NamesOf = Callable[[Sequence[str]], Names]


class Listed(list[str]):
    """Names that their cell kept apart, as a list does, so that none of them is to be split."""


def _labels_in(cell: str, space: LabelSpace) -> list[str]:
    """The names in a cell: a list's or an object's, or those that `space` finds in its text."""
    value = parsed(cell)
    items = _names_in(value) if isinstance(value, list | dict) else space.names_in(cell)
    return [label for item in items if (label := as_seen(as_cell(item)))]


def _names_in(value: Any) -> list[Any]:
    """An object is Label Studio's, or gives each name a truth or a score as spaCy's `cats` do."""
    if isinstance(value, list):
        if any(isinstance(item, list) for item in value):
            raise InputError(
                f"the labels {value!r:.60} are spans or paths, and not a list of names"
            )
        return [name for item in value for name in _names_in(item)]
    if not isinstance(value, dict):
        return [value]
    if (chosen := chosen_in(value)) is not None:
        return chosen
    scores = {name: score or 0 for name, score in value.items()}
    if not all(isinstance(score, int | float) and 0 <= score <= 1 for score in scores.values()):
        raise InputError(
            f"the label {value!r:.60} is an object, but does not give each name true, false or a "
            "score from 0 to 1"
        )
    return [name for name, score in scores.items() if score >= 0.5]


def from_columns(table: Table, positions: Sequence[int], space: LabelSpace) -> NamesOf:
    """The names in these columns. Jira repeats a column once for each of a row's labels."""
    if set(positions).intersection(map(table.index, table.text_columns)):
        raise InputError(f"{table.path}: --text-column and --label-column name the same column")
    first = positions[0]
    indicated = indicator_reader(table, first, space)
    # To spaCy, a label that `cats` leaves out is unknown, so an empty object says nothing.
    is_spacys = table.columns[first] == "cats"
    opposite = _opposite_of_the_only_cat(table, first, space) if is_spacys else []
    # doccano gives an empty list to the rows that nobody has seen yet, too.
    is_doccanos = "Comments" in table.columns

    def names_of(cells: Sequence[str]) -> Names:
        if cells[first] is UNJUDGED or (is_spacys and cells[first] == "{}"):
            return NOT_LABELLED
        filled = [cells[at] for at in positions if cells[at].strip() or parsed(cells[at]) == []]
        if not filled or (is_doccanos and parsed(filled[0]) == []):
            return None
        if indicated:
            return Listed(indicated(filled[0]))
        names = [name for cell in filled for name in _labels_in(cell, space)] or opposite
        return Listed(names) if isinstance(parsed(filled[0]), list | dict) else names

    return _with_numbers_named(table, names_of, space)


def _opposite_of_the_only_cat(table: Table, at: int, space: LabelSpace) -> list[str]:
    """spaCy judges two classes by one label. Its absence is then the other class."""
    if space.other_separators:
        return []
    judged = [cats for _, cells in table if isinstance(cats := parsed(cells[at]), dict) and cats]
    names = {name for cats in judged for name in cats}
    opposite = f"not {min(names, default='')}"
    is_wanted = not space.classes or opposite in space.classes
    if len(names) != 1 or not is_wanted or all(map(_names_in, judged)):
        return []
    warn(f"{table.path}: there is one label, so the rows that lack it are labelled {opposite!r}")
    return [opposite]


def _with_numbers_named(table: Table, names_of: NamesOf, space: LabelSpace) -> NamesOf:
    def labels() -> Iterator[str]:
        for _, cells in table:
            with suppress(InputError):  # the caller meets it again, and says on which line
                if isinstance(names := names_of(cells), list):
                    yield from (name for name in names if not space.means_none(name))

    classes = numbered_classes(table, labels(), space)

    def named(cells: Sequence[str]) -> Names:
        names = names_of(cells)
        return Listed(classes.get(n, n) for n in names) if isinstance(names, list) else names

    return named if classes else names_of
