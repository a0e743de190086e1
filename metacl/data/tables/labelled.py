"""Texts and their labels, from a table."""

import re
from typing import NamedTuple

from metacl.data.tables.cells import as_cell, value_of
from metacl.data.tables.labels import as_seen, warn_of_similar_labels
from metacl.data.tables.opening import open_table
from metacl.data.tables.source import Place, open_source
from metacl.data.tables.table import TextColumns, column_names, fold
from metacl.errors import InputError, warn
from metacl.text import Source

# A list of strings, as JSON, Python and NumPy print it into a cell of a CSV file.
_ITEM = re.compile(r"""'([^']*)'|"([^"]*)\"""")
_PRINTED_LIST = re.compile(rf"\[\s*(?:(?:{_ITEM.pattern})[,\s]*)*\]")


class LabelledRows(NamedTuple):
    texts: list[str]
    labels: list[str]
    sources: list[Source]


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
    texts, labels, _ = labelled_rows(source, text_column, label_column, encoding, sheet)
    warn_of_similar_labels(labels, place=source.path)
    return texts, labels


def labelled_rows(
    path: Place,
    text_column: TextColumns,
    label_column: str,
    encoding: str | None,
    sheet: str | None,
) -> LabelledRows:
    """As `read_labelled`, with where each row was read. Labels are not compared with each other."""
    text_columns = column_names(text_column)
    table = open_table(path, [*text_columns, label_column], encoding=encoding, sheet=sheet)
    text_of, label_at = table.text_reader(text_columns), table.index(label_column)
    if label_at in map(table.index, text_columns):
        raise InputError(f"{table.path}: --text-column and --label-column name the same column")
    id_at = next((at for at, name in enumerate(table.columns) if fold(name) == "id"), None)
    texts, labels, sources, incomplete = [], [], [], []
    for line, cells in table:
        text, given = text_of(cells), labels_in(cells[label_at])
        if len(given) > 1 or isinstance(value_of(cells[label_at]), dict):
            raise InputError(
                f"{table.path}, {table.line_noun} {line}: the label {cells[label_at]!r:.60} holds "
                "several values; multi-label data is not supported, so give each row one label"
            )
        if text and given:
            texts.append(text)
            labels.append(given[0])
            own_id = None if id_at is None else cells[id_at].strip() or None
            sources.append(Source(table.path.name, line, own_id))
        elif any(map(str.strip, cells)):
            incomplete.append(line)
    if not texts:
        hint = "; put each class's files in a folder of its own" if table.path.is_dir() else ""
        raise InputError(f"{table.path}: no row has both a text and a label{hint}")
    if incomplete:
        rows = "1 row" if len(incomplete) == 1 else f"{len(incomplete):,} rows"
        warn(
            f"{table.path}: left out {rows} with no text or no label, "
            f"starting at {table.line_noun} {incomplete[0]}"
        )
    return LabelledRows(texts, labels, sources)


def labels_in(cell: str) -> list[str]:
    """A cell's labels: none if it is blank, and several only if it is a list."""
    items = [cell]
    if isinstance(value := value_of(cell), list):
        items = list(map(as_cell, value))
    elif _PRINTED_LIST.fullmatch(cell.strip()):
        items = ["".join(groups) for groups in _ITEM.findall(cell)]
    return [label for item in items if (label := as_seen(item))]
