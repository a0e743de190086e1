"""A table, whatever its format: named columns over a stream of rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from metacl.errors import InputError
from metacl.tables import limits
from metacl.text import spans_of

_SHOWN_NAMES = 30
_SHOWN_CHARACTERS = 60

TextColumns = str | Sequence[str]
"""The column that holds the texts, or several whose cells are joined."""


class MissingColumns(InputError):
    """A table lacks a column that was asked for.

    Attributes:
        cause: the message without its advice, for files whose columns no option can rename.
    """

    def __init__(self, cause: str, advice: str = "") -> None:
        super().__init__(f"{cause}; {advice}" if advice else cause)
        self.cause, self.advice = cause, advice


class Row(NamedTuple):
    line: int
    """Where the row starts, from 1. In a JSON document, the record's position."""
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """Iterating yields the data rows in order, each with one text for each column.

    A table holds no open file, and can be iterated more than once.
    """

    path: Path
    columns: list[str]
    read_rows: Callable[[], Iterator[Row]]
    line_noun: str = "line"
    """What `Row.line` counts, for messages."""

    def __iter__(self) -> Iterator[Row]:
        return self.read_rows()

    def find(self, name: str) -> int | None:
        """A column's position, or None. Case and outer spaces matter only to break a tie."""
        alike = [i for i, column in enumerate(self.columns) if fold(column) == fold(name)]
        matches = [i for i in alike if self.columns[i] == name] or alike
        if len(matches) > 1:
            raise InputError(
                f"{self.path}: {len(matches)} columns could be {name!r}: "
                f"{quoted([self.columns[i] for i in matches])}; rename all but one"
            )
        return matches[0] if matches else None

    def index(self, name: str) -> int:
        """The position of a column that must be there."""
        position = self.find(name)
        if position is None:
            raise missing_columns(str(self.path), [name], self.columns)
        return position

    def text_reader(self, columns: TextColumns) -> Callable[[Sequence[str]], str]:
        """A function from a row's cells to its text: these columns' cells, one on each line."""
        positions = list(dict.fromkeys(map(self.index, column_names(columns))))

        def text_of(cells: Sequence[str]) -> str:
            if spans_of(first := cells[positions[0]]):  # stripping would shift its entities
                return first
            return "\n".join(text for at in positions if (text := cells[at].strip()))

        return text_of


def column_names(columns: TextColumns) -> list[str]:
    names = list(columns) if isinstance(columns, list | tuple) else [columns]
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError(f"give a text column's name, or a list of names, not {columns!r}")
    return list(map(str, names))


def check_row_size(place: str, cells: Sequence[str]) -> None:
    if sum(map(len, cells)) >= limits.MAX_ROW_CHARACTERS:
        raise InputError(
            f"{place}: the row reaches the limit of {limits.MAX_ROW_CHARACTERS:,} characters"
        )


def fold(name: str) -> str:
    return name.strip().casefold()


def absent(required: Sequence[str], columns: Sequence[str]) -> list[str]:
    """The required names that match none of the columns."""
    present = set(map(fold, columns))
    return [name for name in required if fold(name) not in present]


def missing_columns(place: str, names: Sequence[str], columns: Sequence[str]) -> InputError:
    return MissingColumns(
        f"{place}: no column {quoted(names)}; found {quoted(columns) or 'none'}",
        "name the columns to use with --text-column / --label-column",
    )


def quoted(names: Sequence[str]) -> str:
    """Names from a file, quoted for a message: shortened, with control characters escaped."""
    shown = ", ".join(repr(name[:_SHOWN_CHARACTERS]) for name in names[:_SHOWN_NAMES])
    hidden = len(names) - _SHOWN_NAMES
    return f"{shown} and {hidden} more" if hidden > 0 else shown
