"""Texts and their labels, from a table."""

import unicodedata
from collections import defaultdict
from os import PathLike

from metacl.data.tables.opening import open_table
from metacl.data.tables.table import quoted
from metacl.errors import InputError, warn


def read_labelled(
    path: str | PathLike[str],
    text_column: str = "text",
    label_column: str = "label",
    *,
    encoding: str | None = None,
) -> tuple[list[str], list[str]]:
    """The texts and labels of the rows that have both, stripped, with the labels in NFC."""
    table = open_table(path, [text_column, label_column], encoding=encoding)
    text_at, label_at = table.index(text_column), table.index(label_column)
    if text_at == label_at:
        raise InputError(f"{path}: --text-column and --label-column name the same column")
    texts, labels, incomplete = [], [], []
    for line, cells in table:
        text, label = cells[text_at].strip(), cells[label_at].strip()
        if text and label:
            texts.append(text)
            labels.append(unicodedata.normalize("NFC", label))
        else:
            incomplete.append(line)
    if not texts:
        raise InputError(f"{path}: no row has both a text and a label")
    if incomplete:
        rows = "1 row" if len(incomplete) == 1 else f"{len(incomplete):,} rows"
        warn(
            f"{path}: left out {rows} with no text or no label, "
            f"starting at {table.line_noun} {incomplete[0]}"
        )
    if twins := _case_twins(labels):
        warn(f"{path}: labels that differ only in case are separate classes: {quoted(twins)}")
    return texts, labels


def _case_twins(labels: list[str]) -> list[str]:
    spellings = defaultdict(list)
    for label in dict.fromkeys(labels):
        spellings[label.casefold()].append(label)
    return [label for group in spellings.values() if len(group) > 1 for label in group]
