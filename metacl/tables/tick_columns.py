"""Labels that have a column each, which holds a yes or a no for every row."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import compress

from metacl.errors import InputError, warn
from metacl.labels import LabelSpace
from metacl.labels.spelling import as_seen
from metacl.tables.cells import tick
from metacl.tables.label_cells import Names, NamesOf
from metacl.tables.table import MissingColumns, Table, fold, missing_columns, quoted


def from_tick_columns(table: Table, space: LabelSpace) -> NamesOf:
    """A label for each column that holds only yes or no, such as 1 and 0."""
    names, spoilt, unknown = _find_tick_columns(table)
    missing = missing_columns(table.path, ["label"], table.columns)
    if len(names) + len(spoilt) < 2:
        raise missing
    listed = quoted(list(names.values()))
    try:
        space.names_in(list(names.values()))
    except InputError:
        cause = f"{missing}; if the columns {listed} are the labels, fit with --multi-label"
        raise MissingColumns(cause, ["label"]) from None
    if len(names) < 2:
        raise InputError(spoilt[0])
    for cause in spoilt:
        warn(cause)
    # An export's own yes-or-no columns, such as "closed", look just like labels.
    others = set(map(fold, table.columns)) - set(map(fold, [*names.values(), *table.text_columns]))
    are_known = set(names.values()) <= set(map(str, space.classes))
    if unknown or (others - {"", "id"} and not are_known):
        unread = f"; columns with no 0 or 1 are not read as labels: {quoted(unknown)}"
        warn(
            f"{table.path}: the columns {listed} are read as labels, unless --label-column names "
            f"another{unread if unknown else ''}"
        )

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
