"""The distinct texts of a user's file."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

from metacl.errors import InputError
from metacl.labels import OneLabel
from metacl.tables import Row, Table
from metacl.tables.label_cells import from_columns
from metacl.text import comparable


def key_of(text: str) -> str:
    """A hash of the text that ignores case and spacing. Sorting by it shuffles texts."""
    content = comparable(text).encode(errors="backslashreplace")
    return hashlib.blake2b(content, digest_size=12).hexdigest()


@dataclass(frozen=True)
class Pool:
    """A table's texts by their keys, without duplicates and empty ones.

    Attributes:
        table: with an empty label column at its end, if it had none.
        label_columns: the position of that column, and of its repeats in a file such as Jira's.
        texts: in a random order that depends on the texts alone, so that editing the file does not
            reshuffle it.
        given: the labels that the table's own label column holds.
    """

    table: Table
    label_columns: list[int]
    texts: dict[str, str]
    given: dict[str, list[str]]

    @classmethod
    def of(cls, table: Table, label_column: str, classes: Collection[str] = ()) -> Self:
        """`classes` name the positions of labels that are numbers, or lists of 0 and 1."""
        if not table.find_all(label_column):
            table = _with_empty_column(table, label_column)
        text_of, label_columns = table.text_reader(), table.find_all(label_column)
        space = OneLabel(tuple(classes), column_order=tuple(classes))
        names_of = from_columns(table, label_columns, space)
        texts: dict[str, str] = {}
        given = {}
        for _, cells in table:
            if text := text_of(cells):
                key, labels = key_of(text), names_of(cells)
                texts.setdefault(key, text)
                if isinstance(labels, list) and labels:
                    given[key] = labels
        if not texts:
            raise InputError(f"{table.path}: no row has a text")
        return cls(table, label_columns, dict(sorted(texts.items())), given)

    def first_rows(self, keys: Collection[str]) -> dict[str, Row]:
        """The first row with each of these texts, for those that are in the file."""
        text_of, wanted = self.table.text_reader(), set(keys)
        found: dict[str, Row] = {}
        for row in self.table:
            if (key := key_of(text_of(row.cells))) in wanted:
                found.setdefault(key, row)
        return found


def _with_empty_column(table: Table, name: str) -> Table:
    return replace(
        table,
        columns=[*table.columns, name],
        read_rows=lambda: (Row(line, [*cells, ""]) for line, cells in table),
    )
