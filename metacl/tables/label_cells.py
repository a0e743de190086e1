"""The names of a row's labels, from each way that its cells can hold them."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

from metacl.errors import InputError, warn
from metacl.labels import NOT_LABELLED, LabelSpace, NotLabelled
from metacl.labels.several_labels import SEPARATOR
from metacl.labels.spelling import as_seen
from metacl.tables.cells import UNJUDGED, as_cell, parsed, tick
from metacl.tables.layouts.label_studio import chosen_in
from metacl.tables.table import MissingColumns, Table, fold, missing_columns, quoted

Names = list[str] | NotLabelled | None
"""None for blank cells, whose meaning depends on the label space and on the other rows."""

NamesOf = Callable[[Sequence[str]], Names]

_BITS = {"0": False, "0.": False, "0.0": False, "false": False}
_BITS |= {"1": True, "1.": True, "1.0": True, "true": True}
_ITEM = re.compile(r"""[^\s,;\[\]()'"]+""")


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
    indicated = _indicated_classes(table, positions[0], space)
    # To spaCy, a label that `cats` leaves out is unknown, so an empty object says nothing.
    is_spacys = table.columns[positions[0]] == "cats"

    def names_of(cells: Sequence[str]) -> Names:
        if cells[positions[0]] is UNJUDGED or (is_spacys and cells[positions[0]] == "{}"):
            return NOT_LABELLED
        filled = [cells[at] for at in positions if cells[at].strip() or parsed(cells[at]) == []]
        if filled and indicated:
            return list(compress(indicated, _bits_in(filled[0], space) or ()))
        return [name for cell in filled for name in _labels_in(cell, space)] if filled else None

    return names_of


def _bits_in(cell: str, space: LabelSpace) -> list[bool] | None:
    """The 0s and 1s of a list, or of a text that joins three or more where labels may be joined."""
    items = _ITEM.findall(cell.lower())
    is_a_list = len(space.names_in(SEPARATOR.join(items))) > 2 or isinstance(parsed(cell), list)
    return [_BITS[item] for item in items] if is_a_list and _BITS.keys() >= set(items) else None


def _indicated_classes(table: Table, at: int, space: LabelSpace) -> list[str]:
    """If each cell lists a 0 or a 1 for every class, as SetFit's do, those classes in order."""
    widths = set()
    for _, cells in table:
        if cells[at].strip():
            bits = _bits_in(cells[at], space)
            if bits is None:
                return []
            widths.add(len(bits))
    # Lists of class numbers may hold only 0 and 1 too, but are never longer than two.
    if max(widths, default=0) < 2 or (len(widths) > 1 and max(widths) == 2):
        return []
    if len(widths) > 1:
        raise InputError(f"{table.path}: its lists of 0 and 1 differ in length: {sorted(widths)}")
    (width,) = widths
    names = list(map(str, space.column_order))
    if not names and all(str(label).isdecimal() for label in space.classes):
        if not space.classes:
            warn(
                f"{table.path}: the labels are lists of 0 and 1, so are called by their "
                "positions; --classes names them"
            )
        return list(map(str, range(width)))
    if len(names) != width:
        known = f"{len(names)} classes are listed" if names else "the model's classes have no order"
        raise InputError(f"{table.path}: the labels are lists of {width} 0s and 1s, but {known}")
    return names


def from_tick_columns(table: Table, space: LabelSpace) -> NamesOf:
    """A label for each column that holds only yes or no, such as 1 and 0."""
    names, spoilt, unknown = _find_tick_columns(table)
    missing = missing_columns(table.path, ["label"], table.columns)
    if len(names) + len(spoilt) < 2:
        raise missing
    try:
        space.names_in(list(names.values()))
    except InputError:
        cause = f"{missing}; as it seems to have several labels a row, fit with --multi-label"
        raise MissingColumns(cause, ["label"]) from None
    if len(names) < 2:
        raise InputError(spoilt[0])
    for cause in spoilt:
        warn(cause)
    if unknown:
        warn(f"{table.path}: columns with no 0 or 1 are not read as labels: {quoted(unknown)}")

    def names_of(cells: Sequence[str]) -> Names:
        ticked = [name for at, name in names.items() if tick(cells[at])]
        return ticked if any(cells[at].strip() for at in names) else None

    return names_of


def _find_tick_columns(table: Table) -> tuple[dict[int, str], list[str], list[str]]:
    """The columns of ticks as {position: name}, and those that may have been meant as such.

    These are messages for columns that a few stray cells have spoilt, and the names of columns
    with no tick but at most two values, such as "ja" and "nein".
    """
    texts = set(map(table.index, table.text_columns))
    names = {at: as_seen(name) for at, name in enumerate(table.columns) if at not in texts}
    names = {at: name for at, name in names.items() if name and fold(name) != "id"}
    positions = list(range(len(table.columns)))
    ticks, strays = Counter[int](), Counter[int]()
    stray_lines: dict[int, dict[str, int]] = defaultdict(dict)  # the first three values of each
    for line, cells in table:
        for at in compress(positions, cells):
            if tick(cells[at]) is not None:
                ticks[at] += 1
            elif cells[at].strip():
                strays[at] += 1
                if len(stray_lines[at]) < 3:
                    stray_lines[at].setdefault(cells[at], line)
    spoilt = []
    for at in (at for at in names if 0 < strays[at] < ticks[at]):
        cell, line = next(iter(stray_lines[at].items()))
        spoilt.append(
            f"{table.place(line)}: {cell!r:.40} is not 0 or 1, so the column {names[at]!r} is "
            "not read as a label"
        )
    ticked = {at: name for at, name in names.items() if ticks[at] and not strays[at]}
    unknown = [
        name for at, name in names.items() if ticks[at] <= strays[at] and len(stray_lines[at]) < 3
    ]
    return ticked, spoilt, unknown
