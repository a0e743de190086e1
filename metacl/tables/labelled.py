"""Texts and their labels, from a table."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from metacl.errors import InputError, warn
from metacl.tables.cells import as_cell, value_of
from metacl.tables.labels import as_seen, warn_of_similar_labels
from metacl.tables.opening import open_table
from metacl.tables.source import Place, open_source
from metacl.tables.table import MissingColumns, Table, TextColumns, column_names, fold
from metacl.text import Source

NONE_LABEL = "none of these"
"""What the labelling page writes for a row that fits no class. An empty cell is unlabelled."""

# A list of strings, as JSON, Python and NumPy print it into a cell of a CSV file.
_ITEM = re.compile(r"""'([^']*)'|"([^"]*)\"""")
_PRINTED_LIST = re.compile(rf"\[\s*(?:(?:{_ITEM.pattern})[,\s]*)*\]")
_PRINTED_NUMBERS = re.compile(r"\[[\d,\s]+\]")
_TICKS = {"1", "1.0", "true", "yes", "x"}
_NO_TICKS = {"0", "0.0", "false", "no", ""}


class LabelledRows(NamedTuple):
    """Each label is a name, None where no class fits, or a list of names."""

    texts: list[str]
    labels: list[Any]
    sources: list[Source]
    unlabelled: Sequence[str] = ()


@dataclass(frozen=True)
class LabelRules:
    """How to read the label cells.

    Attributes:
        multi_label: a row has any number of labels. An empty cell says that it has none, unless
            other rows say that with one of the `none_labels`.
        none_labels: the labels that say that no class fits, in any letter case. With "" among
            them, an empty cell does.
        keep_unlabelled: rows with a text and no label are returned, and not left out.
    """

    multi_label: bool = False
    none_labels: tuple[str, ...] = ()
    keep_unlabelled: bool = False


def read_labelled(
    path: Place,
    text_column: TextColumns = "text",
    label_column: str = "label",
    *,
    encoding: str | None = None,
    sheet: str | None = None,
) -> tuple[list[str], list[str]]:
    """The texts and labels of the rows that have both. Several text columns are joined."""
    source = open_source(path)
    texts, labels, *_ = labelled_rows(source, text_column, label_column, encoding, sheet)
    warn_of_similar_labels(labels, place=source.path)
    return texts, labels


def labelled_rows(
    path: Place,
    text_column: TextColumns,
    label_column: str,
    encoding: str | None,
    sheet: str | None,
    rules: LabelRules | None = None,
) -> LabelledRows:
    """As `read_labelled`, with where each row was read. Labels are not compared with each other."""
    rules, text_columns = rules or LabelRules(), column_names(text_column)
    table, labels_of = _open(path, text_columns, label_column, encoding, sheet, rules.multi_label)
    text_of, means_none = table.text_reader(text_columns), {*map(folded_label, rules.none_labels)}
    id_at = next((at for at, name in enumerate(table.columns) if fold(name) == "id"), None)
    texts, sources, unlabelled, incomplete = [], [], [], []
    labels: list[Any] = []
    blank_is_none = "" in means_none or (
        rules.multi_label
        and means_none.isdisjoint(
            folded_label(each) for row in table for each in labels_of(*row) or ()
        )
    )
    blanks = 0
    for line, cells in table:
        text, given = text_of(cells), labels_of(line, cells)
        if text and (given or blank_is_none or (rules.multi_label and given is not None)):
            blanks += given is None
            classes = [label for label in given or () if folded_label(label) not in means_none]
            texts.append(text)
            labels.append(classes if rules.multi_label else next(iter(classes), None))
            own_id = None if id_at is None else cells[id_at].strip() or None
            sources.append(Source(table.path.name, line, own_id))
        elif text and rules.keep_unlabelled and not rules.multi_label:
            unlabelled.append(text)
        elif any(map(str.strip, cells)):
            incomplete.append(line)
    if not (texts or unlabelled):
        hint = "; put each class's files in a folder of its own" if table.path.is_dir() else ""
        raise InputError(f"{table.path}: no row has both a text and a label{hint}")
    if incomplete:
        rows = "1 row" if len(incomplete) == 1 else f"{len(incomplete):,} rows"
        warn(
            f"{table.path}: left out {rows} with no text or no label, "
            f"starting at {table.line_noun} {incomplete[0]}"
        )
    if blanks and "" not in means_none:
        warn(
            f"{table.path}: {blanks:,} row(s) have an empty label, and count as having none of the "
            "labels; take out any that are only not labelled yet"
        )
    return LabelledRows(texts, labels, sources, unlabelled)


def labels_in(cell: str, multi_label: bool = False) -> list[str]:
    """A cell's labels. It has several if it is a list or, with `multi_label`, contains ";"."""
    items = cell.split(";") if multi_label else [cell]
    if isinstance(value := value_of(cell), list):
        items = list(map(as_cell, value))
    elif _PRINTED_LIST.fullmatch(cell.strip()):
        items = ["".join(groups) for groups in _ITEM.findall(cell)]
    elif multi_label and _PRINTED_NUMBERS.fullmatch(cell.strip()):
        items = re.findall(r"\d+", cell)
    return [label for item in items if (label := as_seen(item))]


def _open(
    path: Place,
    text_columns: list[str],
    label_column: str,
    encoding: str | None,
    sheet: str | None,
    multi_label: bool,
) -> tuple[Table, Callable[[int, Sequence[str]], list[str] | None]]:
    """The table, and a function from a row's line and cells to its labels, or None if blank."""
    source = open_source(path)
    try:
        table = open_table(source, [*text_columns, label_column], encoding=encoding, sheet=sheet)
    except MissingColumns as missing:
        found: Table | None = None
        with suppress(InputError):
            if label_column == "label":
                found = open_table(source, text_columns, encoding=encoding, sheet=sheet)
        ticked, spoilt = _tick_columns(found, text_columns) if found else ({}, [])
        if not found or (found.find("labels") is None and len(ticked) < 2):
            if multi_label and spoilt:
                raise InputError(spoilt[0]) from None
            raise
        if not multi_label:
            raise InputError(
                f"{missing}; or, as it seems to have several labels a row, fit with --multi-label"
            ) from None
        if found.find("labels") is None:
            for cause in spoilt:
                warn(cause)
            return found, partial(_ticked_labels, ticked)
        table, label_column = found, "labels"
    label_at = table.index(label_column)
    if label_at in map(table.index, text_columns):
        raise InputError(f"{table.path}: --text-column and --label-column name the same column")

    def labels_of(line: int, cells: Sequence[str]) -> list[str] | None:
        given = labels_in(cell := cells[label_at], multi_label)
        if isinstance(value_of(cell), dict) or (len(given) > 1 and not multi_label):
            raise InputError(
                f"{table.path}, {table.line_noun} {line}: the label {cell!r:.60} holds several "
                "values; give each row one label, or fit with --multi-label for a list of them"
            )
        return given if cell.strip() else None

    return table, labels_of


def _ticked_labels(names: dict[int, str], line: int, cells: Sequence[str]) -> list[str] | None:
    if not any(cells[at].strip() for at in names):
        return None
    return [name for at, name in names.items() if fold(cells[at]) in _TICKS]


def _tick_columns(table: Table, text_columns: list[str]) -> tuple[dict[int, str], list[str]]:
    """{position: name} of the columns that hold only yes or no, such as 1 and 0.

    Also a message for each column that mostly does, since one stray cell would lose its label.
    """
    texts = set(map(table.index, text_columns))
    names = {at: as_seen(name) for at, name in enumerate(table.columns) if at not in texts}
    names = {at: name for at, name in names.items() if name and fold(name) != "id"}
    ticks, strays, first_stray = Counter[int](), Counter[int](), {}
    for line, cells in table:
        for at in (at for at in names if cells[at].strip()):
            is_tick = fold(cells[at]) in _TICKS or fold(cells[at]) in _NO_TICKS
            (ticks if is_tick else strays)[at] += 1
            if not is_tick and at not in first_stray:
                first_stray[at] = (
                    f"{table.path}, {table.line_noun} {line}: {cells[at]!r:.40} is not 0 or 1, so "
                    f"the column {names[at]!r} is not read as a label"
                )
    ticked = {at: name for at, name in names.items() if ticks[at] and not strays[at]}
    return ticked, [cause for at, cause in first_stray.items() if ticks[at] > strays[at]]


def folded_label(label: str) -> str:
    return as_seen(label).casefold()
