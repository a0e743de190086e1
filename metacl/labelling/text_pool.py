"""The distinct texts of a user's file."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

from metacl.errors import InputError
from metacl.tables import Row, Table
from metacl.tables.labelled import labels_in
from metacl.text import Source, comparable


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
        found, width = self._first_rows(set(keys)), len(self.columns)
        return [[*found[key].cells, ""][:width] if key in found else [] for key in keys]

    def sources_of(self, keys: Collection[str]) -> dict[str, Source]:
        """Where those of these texts that are in the file were read."""
        name, id_at = self.table.path.name, self.table.find("id")
        return {
            key: Source(name, line, None if id_at is None else cells[id_at].strip() or None)
            for key, (line, cells) in self._first_rows(keys).items()
        }

    def _first_rows(self, keys: Collection[str]) -> dict[str, Row]:
        text_of = self.table.text_reader(self.text_columns)
        found: dict[str, Row] = {}
        for row in self.table:
            if (key := key_of(text_of(row.cells))) in keys:
                found.setdefault(key, row)
        return found
