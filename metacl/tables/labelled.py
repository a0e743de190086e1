"""From a table's cells to rows of texts and labels."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import compress
from typing import Literal

from metacl.errors import InputError, warn
from metacl.labels import NONE_OF_THESE, NOT_LABELLED, LabelSpace, OneLabel, TextRow
from metacl.labels.plausibility import check_classes
from metacl.labels.spelling import as_seen, warn_of_similar_labels
from metacl.tables.cells import as_cell, value_of
from metacl.tables.opening import open_table
from metacl.tables.source import Place
from metacl.tables.table import (
    DEFAULT_OPTIONS,
    MissingColumns,
    ReadOptions,
    Table,
    fold,
    missing_columns,
)
from metacl.text import Source

NamesOf = Callable[[Sequence[str]], list[str] | None]
"""From a row's cells to the names of its labels, or to None if it is blank."""

Blanks = Literal["leave out", "keep", "none"]

# A list of strings or whole numbers, as JSON, Python and NumPy print it into a cell of a CSV file.
_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|(\d++)""")
_PRINTED_LIST = re.compile(rf"\[\s*(?:(?:{_ITEM.pattern})[,\s]*)*\]")
_ONE_LABEL = OneLabel()
_TICKS = {"1", "1.0", "true", "yes", "x"}
_NO_TICKS = {"0", "0.0", "false", "no"}


def read_rows(
    path: Place,
    options: ReadOptions = DEFAULT_OPTIONS,
    space: LabelSpace = _ONE_LABEL,
    blanks: Blanks = "leave out",
) -> list[TextRow]:
    """The rows that have a text, with their labels as `space` reads them.

    Args:
        blanks: what to do with a row that is not labelled. "none" takes it to fit no class, unless
            other rows spell that out.
    """
    table, names_of = _open(path, options, space)
    rows = _settle_blanks(table, _parse(table, names_of, space), space, blanks)
    kept = [row for row in rows if _is_kept(row, blanks)]
    if not kept:
        hint = "; put each class's files in a folder of its own" if table.path.is_dir() else ""
        raise InputError(f"{table.path}: no row has both a text and a label{hint}")
    try:
        check_classes(space, [row.labels for row in kept if row.labels is not NOT_LABELLED])
    except InputError as error:
        raise InputError(f"{table.path}: {error}") from None
    if lines := [row.source.line for row in rows if row.source and not _is_kept(row, blanks)]:
        count = "1 row" if len(lines) == 1 else f"{len(lines):,} rows"
        warn(
            f"{table.path}: left out {count} with no text or no label, "
            f"starting at {table.line_noun} {lines[0]}"
        )
    return kept


def read_labelled(
    path: Place, options: ReadOptions = DEFAULT_OPTIONS
) -> tuple[list[str], list[str]]:
    """The texts, and the one label of each."""
    rows = read_rows(path, options)
    labels = [_ONE_LABEL.answer(row.labels) for row in rows]
    warn_of_similar_labels(labels, place=path)
    return [row.text for row in rows], labels


def labels_in(cell: str, space: LabelSpace = _ONE_LABEL) -> list[str]:
    """The names in a cell: the items of a list, or else those that `space` finds in its text."""
    if isinstance(value := value_of(cell), list):
        items = list(map(as_cell, value))
    elif _PRINTED_LIST.fullmatch(cell.strip()):
        items = ["".join(groups) for groups in _ITEM.findall(cell)]
    elif isinstance(value, dict):
        raise InputError(f"the label {cell!r:.60} is an object, not a name or a list of names")
    else:
        items = space.names_in(cell)
    return [label for item in items if (label := as_seen(item))]


def _is_kept(row: TextRow, blanks: Blanks) -> bool:
    return bool(row.text) and (blanks == "keep" or row.labels is not NOT_LABELLED)


def _parse(
    table: Table, names_of: NamesOf, space: LabelSpace
) -> list[tuple[TextRow, list[str] | None]]:
    """Each row that is not empty, with the names that its cells gave."""
    text_of = table.text_reader()
    id_at = next((at for at, name in enumerate(table.columns) if fold(name) == "id"), None)
    rows = []
    for line, cells in table:
        if any(map(str.strip, filter(None, cells))):
            try:
                names = names_of(cells)
                labels = space.labels_of(names) if names else space.blank_means(False)
            except InputError as error:
                raise InputError(f"{table.place(line)}: {error}") from None
            own_id = None if id_at is None else cells[id_at].strip() or None
            rows.append(
                (TextRow(text_of(cells), labels, Source(table.path.name, line, own_id)), names)
            )
    return rows


def _settle_blanks(
    table: Table, parsed: list[tuple[TextRow, list[str] | None]], space: LabelSpace, blanks: Blanks
) -> list[TextRow]:
    """What a blank label means depends on whether the file has another way to say "none"."""
    has_none_marks = any(space.means_none(name) for _, names in parsed for name in names or ())
    meaning = space.blank_means(has_none_marks)
    count = sum(names is None and bool(row.text) for row, names in parsed)
    if count and meaning == NONE_OF_THESE and not space.means_none(""):
        warn(
            f"{table.path}: {count:,} row(s) have an empty label, and count as having none of the "
            "labels; take out any that are only not labelled yet"
        )
    if blanks == "none" and not has_none_marks:
        meaning = NONE_OF_THESE
    return [row._replace(labels=meaning) if names is None else row for row, names in parsed]


def _open(path: Place, options: ReadOptions, space: LabelSpace) -> tuple[Table, NamesOf]:
    """Unless another is named, the column is `label` or `labels`, or each label has its own."""
    is_named = options.label_column != "label"
    endings = [[options.label_column]] if is_named else [["label"], ["labels"], []]
    choices = [[*texts, *ending] for ending in endings for texts in options.text_choices]
    try:
        table = open_table(path, choices, options)
        for ending in filter(None, endings):
            if (at := table.find(ending[0])) is not None:
                return table, _one_column(table, at, space)
        return table, _tick_columns(table, space)
    except MissingColumns as error:
        raise MissingColumns(
            f"{error}; name the columns to use with --text-column / --label-column"
        ) from None


def _one_column(table: Table, at: int, space: LabelSpace) -> NamesOf:
    if at in map(table.index, table.text_columns):
        raise InputError(f"{table.path}: --text-column and --label-column name the same column")
    return lambda cells: labels_in(cells[at], space) if cells[at].strip() else None


def _tick_columns(table: Table, space: LabelSpace) -> NamesOf:
    """A label for each column that holds only yes or no, such as 1 and 0."""
    names, spoilt = _find_tick_columns(table)
    missing = missing_columns(table.path, ["label"], table.columns)
    if len(names) + len(spoilt) < 2:
        raise missing
    try:
        space.names_in(list(names.values()))
    except InputError:
        raise MissingColumns(
            f"{missing}; as it seems to have several labels a row, fit with --multi-label"
        ) from None
    if len(names) < 2:
        raise InputError(spoilt[0])
    for cause in spoilt:
        warn(cause)

    def names_of(cells: Sequence[str]) -> list[str] | None:
        ticked = [name for at, name in names.items() if fold(cells[at]) in _TICKS]
        return ticked if any(cells[at].strip() for at in names) else None

    return names_of


def _find_tick_columns(table: Table) -> tuple[dict[int, str], list[str]]:
    """{position: name}, and a message for each column that a few stray cells have spoilt."""
    texts = set(map(table.index, table.text_columns))
    names = {at: as_seen(name) for at, name in enumerate(table.columns) if at not in texts}
    names = {at: name for at, name in names.items() if name and fold(name) != "id"}
    positions = list(range(len(table.columns)))
    ticks, strays, first_stray = Counter[int](), Counter[int](), {}
    for line, cells in table:
        for at in (at for at in compress(positions, cells) if at in names and cells[at].strip()):
            is_tick = fold(cells[at]) in _TICKS or fold(cells[at]) in _NO_TICKS
            (ticks if is_tick else strays)[at] += 1
            if not is_tick and at not in first_stray:
                first_stray[at] = (
                    f"{table.place(line)}: {cells[at]!r:.40} is not 0 or 1, so the column "
                    f"{names[at]!r} is not read as a label"
                )
    ticked = {at: name for at, name in names.items() if ticks[at] and not strays[at]}
    return ticked, [cause for at, cause in first_stray.items() if ticks[at] > strays[at]]
