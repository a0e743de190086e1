"""From a table to rows of texts and labels."""

import re
from itertools import islice
from typing import Literal

from metacl.errors import InputError, warn
from metacl.labels import NONE_OF_THESE, NOT_LABELLED, LabelSpace, OneLabel, TextRow
from metacl.labels.plausibility import check_classes, joined_names, may_hide_joined_names
from metacl.labels.spelling import warn_of_similar_labels
from metacl.tables.cells import value_of
from metacl.tables.label_cells import Listed, Names, NamesOf, from_columns
from metacl.tables.opening import open_table
from metacl.tables.source import Place
from metacl.tables.table import (
    DEFAULT_OPTIONS,
    MissingColumns,
    ReadOptions,
    Table,
    absent,
    missing_columns,
    numbered_stems,
    quoted,
)
from metacl.tables.tick_columns import from_tick_columns

Blanks = Literal["leave out", "keep", "none"]

_ONE_LABEL = OneLabel()
_TEXTS_JUDGED = 20
_USUAL_COLUMNS = ("label", "labels", "cats")  # the last is spaCy's
# Label Studio exports a task that was made from a file with that file's address as its text.
_STORED_FILE = re.compile(r"(/data/(upload|local-files)/|(s3|gs|azure-blob)://)\S+")


def read_rows(
    path: Place,
    options: ReadOptions = DEFAULT_OPTIONS,
    space: LabelSpace = _ONE_LABEL,
    blanks: Blanks = "leave out",
) -> list[TextRow]:
    """The rows that have a text, with their labels as `space` reads them.

    Args:
        blanks: what to do with a row that is not labelled. "none" takes an empty cell to say that
            no class fits, unless other rows spell that out.
    """
    table, names_of = _open(path, options, space)
    rows, names = _parse(table, names_of, space)
    _check_texts(table)
    if not all(isinstance(each, Listed) for each in names if isinstance(each, list)):
        rows = _split_joined(table, rows, space)
    rows = _settle_blanks(table, rows, names, space, blanks)
    kept = [row for row in rows if _is_kept(row, blanks)]
    if not kept:
        hint = "; put each class's files in a folder of its own" if table.path.is_dir() else ""
        raise InputError(f"{table.path}: no row has both a text and a label{hint}")
    pairs = [(row.text, row.labels) for row in kept if row.labels is not NOT_LABELLED]
    try:
        check_classes(space, pairs, options.label_column)
    except InputError as error:
        raise InputError(f"{table.path}: {error}") from None
    if may_hide_joined_names(space, [labels for _, labels in pairs]):
        warn(f"{table.path}: no row has several labels; if a cell joins some, join them with ';'")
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


def _is_kept(row: TextRow, blanks: Blanks) -> bool:
    return bool(row.text) and (blanks == "keep" or row.labels is not NOT_LABELLED)


def _open(path: Place, options: ReadOptions, space: LabelSpace) -> tuple[Table, NamesOf]:
    """Unless a column is named, the labels are in a usual one, or each has a column of its own."""
    is_named = options.label_column != "label"
    columns = [options.label_column] if is_named else _USUAL_COLUMNS
    firsts = [f"{stem}1" for column in columns for stem in numbered_stems(column)]
    choices = [[*texts, name] for name in [*columns, *firsts] for texts in options.text_choices]
    try:
        table = open_table(path, choices if is_named else choices + options.text_choices, options)
        for column in [name for name in columns if not absent([name], table.columns)] or columns:
            if positions := table.find_all(column):
                if space.other_separators:
                    _warn_of_numbered(table, column, positions)
                return table, from_columns(table, positions, space)
        if is_named:
            raise missing_columns(table.path, columns, table.columns)
        return table, from_tick_columns(table, space)
    except MissingColumns as error:
        raise error.with_advice(options) from None


def _warn_of_numbered(table: Table, column: str, read: list[int]) -> None:
    """Beside `label`, a `label2` may hold further labels, or something else such as older ones."""
    if unread := [table.columns[at] for at in table.find_numbered(column) if at not in read]:
        warn(
            f"{table.path}: the labels are read from {table.columns[read[0]]!r} and not from "
            f"{quoted(unread)}; to read them all, give these columns the same name"
        )


def _parse(table: Table, names_of: NamesOf, space: LabelSpace) -> tuple[list[TextRow], list[Names]]:
    """Each row that is not empty, and the names that its cells gave."""
    text_of = table.text_reader()
    rows, given = [], []
    for row in table:
        if not any(map(str.strip, filter(None, row.cells))):
            continue
        try:
            names = names_of(row.cells)
            labels = names if names is NOT_LABELLED else space.labels_of(names or ())
        except InputError as error:
            raise InputError(f"{table.place(row.line)}: {error}") from None
        if names == []:
            labels = space.blank_means(has_none_marks=False)
        rows.append(TextRow(text_of(row.cells), labels, table.source_of(row)))
        given.append(names)
    return rows, given


def _check_texts(table: Table) -> None:
    positions = list(map(table.index, table.text_columns))
    filled = (cells[at] for _, cells in table for at in positions if cells[at].strip())
    if not (texts := list(islice(filled, _TEXTS_JUDGED))):
        return
    start = f"{table.path}: the texts, such as {texts[0]!r:.60}, are"
    if all(isinstance(value_of(text), list | dict) for text in texts):
        raise InputError(f"{start} lists or objects; give each text a row of its own, as a string")
    if all(map(_STORED_FILE.fullmatch, texts)):
        raise InputError(f"{start} the addresses of files; put the files' texts in their place")


def _split_joined(table: Table, rows: list[TextRow], space: LabelSpace) -> list[TextRow]:
    """Split names that another tool has joined in its own way, where there can be no doubt."""
    labelled = [row.labels for row in rows if row.labels is not NOT_LABELLED]
    joined = joined_names(space, labelled)
    if not (joined and joined.is_certain):
        return rows
    example = next(iter(joined.parts))
    warn(f"{table.path}: labels such as {example!r:.60} were split at {joined.separator!r}")

    def split(row: TextRow) -> TextRow:
        if row.labels is NOT_LABELLED:
            return row
        names = [part for name in row.labels for part in joined.parts.get(name, [name])]
        return row._replace(labels=space.labels_of(names))

    return list(map(split, rows))


def _settle_blanks(
    table: Table, rows: list[TextRow], given: list[Names], space: LabelSpace, blanks: Blanks
) -> list[TextRow]:
    """What a blank label means depends on whether the file has another way to say "none"."""
    spelled = {name for names in given if isinstance(names, list) for name in names}
    has_none_marks = any(map(space.means_none, spelled))
    meaning = space.blank_means(has_none_marks)
    pairs = list(zip(rows, given, strict=True))
    count = sum(names is None and bool(row.text) for row, names in pairs)
    if count and meaning == NONE_OF_THESE and not space.means_none(""):
        warn(
            f"{table.path}: {count:,} row(s) have an empty label, and count as having none of the "
            "labels; take out any that are only not labelled yet"
        )
    if blanks == "none" and not has_none_marks:
        meaning = NONE_OF_THESE
    return [row._replace(labels=meaning) if names is None else row for row, names in pairs]
