"""The distinct texts of a user's file."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from metacl.errors import InputError
from metacl.tables import Table
from metacl.tables.labelled import labels_in
from metacl.text import comparable


def key_of(text: str) -> str:
    """A hash of the text that ignores case and spacing. Sorting by it shuffles texts."""
    content = comparable(text).encode(errors="backslashreplace")
    return hashlib.blake2b(content, digest_size=12).hexdigest()


@dataclass(frozen=True)
class Pool:
    """A table's texts by their keys, without duplicates and empty ones.

    Attributes:
        texts: in a random order that depends on the texts alone, so that editing the file does not
            reshuffle it.
        given: the labels that the table's own label column holds.
    """

    table: Table
    text_columns: Sequence[str]
    label_column: str
    texts: dict[str, str]
    given: dict[str, list[str]]

    @classmethod
    def of(cls, table: Table, text_columns: Sequence[str], label_column: str) -> Self:
        text_of, label_at = table.text_reader(text_columns), table.find(label_column)
        if label_at is not None and label_at in map(table.index, text_columns):
            raise InputError(f"{table.path}: --text-column and --label-column name the same column")
        texts: dict[str, str] = {}
        given = {}
        for _, cells in table:
            if text := text_of(cells):
                texts.setdefault(key := key_of(text), text)
                if label_at is not None and (labels := labels_in(cells[label_at])):
                    given[key] = labels
        if not texts:
            raise InputError(f"{table.path}: no row has a text")
        return cls(table, text_columns, label_column, dict(sorted(texts.items())), given)

    @property
    def columns(self) -> list[str]:
        """The table's columns, and the label column if it has none."""
        has_labels = self.table.find(self.label_column) is not None
        return self.table.columns if has_labels else [*self.table.columns, self.label_column]

    def rows_of(self, keys: Sequence[str]) -> list[list[str]]:
        """The cells of the first row with each of these texts, under `columns`."""
        text_of, width = self.table.text_reader(self.text_columns), len(self.columns)
        found: dict[str, list[str]] = {key: [] for key in keys}
        for _, cells in self.table:
            if found.get(key := key_of(text_of(cells))) == []:
                found[key] = [*cells, ""][:width]
        return list(found.values())
