"""A table, whatever its format: named columns over a stream of rows."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from metacl.errors import InputError
from metacl.tables.cells import tick, value_of
from metacl.text import Source, spans_of

_SHOWN_NAMES = 30
_SHOWN_CHARACTERS = 60
_BEFORE_A_NUMBER = ("", " ", "_", "-", ".")

TextColumns = str | Sequence[str]
"""The column that holds the texts, or several whose cells are joined."""

Choices = Sequence[Sequence[str]]
"""Sets of columns, the preferred one first. A table must have all the columns of one set."""


@dataclass(frozen=True)
class ReadOptions:
    """What a user can say about how to read a file.

    Attributes:
        text_column: by default the `model_columns`, or `text` in a file that lacks them.
        sheet: a spreadsheet's sheet, by its name or its number from 1.
        model_columns: the text columns of the file that the model was fitted on.
        streamed: each row is used and then dropped, so the table may be of any length.
    """

    text_column: TextColumns | None = None
    label_column: str = "label"
    encoding: str | None = None
    sheet: str | None = None
    model_columns: Sequence[str] = ()
    streamed: bool = False

    @property
    def text_choices(self) -> list[list[str]]:
        if not self.text_column:
            return [list(self.model_columns or ["text"]), ["text"]]
        given = self.text_column
        names = list(given) if isinstance(given, list | tuple) else [given]
        if not all(isinstance(name, str) for name in names):
            raise InputError(f"give a text column's name, or a list of names, not {given!r}")
        return [list(map(str, names))]


DEFAULT_OPTIONS = ReadOptions()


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
    text_columns: Sequence[str] = ("text",)
    has_header_row: bool = False
    """Whether the columns' names were a row like the others, so that more headings may follow."""

    def __iter__(self) -> Iterator[Row]:
        return self.read_rows()

    def place(self, line: int) -> str:
        """Where a row is, for a message."""
        return f"{self.path}, {self.line_noun} {line}"

    def find(self, name: str) -> int | None:
        """A column's position, or None. Case and spacing matter only to break a tie."""
        alike = [i for i, column in enumerate(self.columns) if fold(column) == fold(name)]
        matches = [i for i in alike if self.columns[i] == name] or alike
        if len(matches) > 1:
            raise InputError(
                f"{self.path}: {len(matches)} columns could be {name!r}: "
                f"{quoted([self.columns[i] for i in matches])}; rename all but one"
            )
        return matches[0] if matches else None

    def find_all(self, name: str) -> list[int]:
        """As `find`, but also the column's repeats: of the same name, or pandas' NAME.1.

        If no column has the name, those that add a number to it stand in for it.
        """
        alike = [at for at, column in enumerate(self.columns) if fold(column) == fold(name)]
        if not alike:
            return self.find_numbered(name)
        if len({self.columns[at] for at in alike}) > 1:
            alike = [self.index(name)]
        numbered = re.compile(rf"{re.escape(name)}\.\d+", re.IGNORECASE)
        repeats = [at for at, column in enumerate(self.columns) if numbered.fullmatch(column)]
        return alike + repeats

    def find_numbered(self, name: str) -> list[int]:
        """Columns such as `label1` and `label2`, if most rows list different names in them.

        Ticks for classes that are called `label1` and `label2` are no such list, and nor are two
        people's answers that mostly agree.
        """
        numbered = re.compile(rf"(?:{'|'.join(map(re.escape, numbered_stems(name)))})\d+")
        found = [at for at, column in enumerate(self.columns) if numbered.fullmatch(fold(column))]
        lead = 0
        for row in self if found else ():
            if names := [cell for at in found if (cell := row.cells[at].strip())]:
                differ = len(set(names)) == len(names)
                lead += 1 if differ and None in map(tick, names) else -1
        return found if lead > 0 else []

    def first_value(self, name: str) -> Any:
        """The first row's value in the column with exactly this name, or None."""
        row = next(iter(self), None) if name in self.columns else None
        return row and value_of(row.cells[self.columns.index(name)])

    def index(self, name: str) -> int:
        """The position of a column that must be there."""
        position = self.find(name)
        if position is None:
            raise missing_columns(self.path, [name], self.columns)
        return position

    def text_reader(self) -> Callable[[Sequence[str]], str]:
        """A function from a row's cells to its text: the text columns' cells, one on each line."""
        positions = list(dict.fromkeys(map(self.index, self.text_columns)))

        def text_of(cells: Sequence[str]) -> str:
            if spans_of(first := cells[positions[0]]):  # stripping would shift its entities
                return first
            return "\n".join(text for at in positions if (text := cells[at].strip()))

        return text_of

    def source_of(self, row: Row) -> Source:
        own_id = None if self._id_at is None else row.cells[self._id_at].strip()
        return Source(self.path.name, row.line, own_id or None)

    @cached_property
    def _id_at(self) -> int | None:
        return next((at for at, name in enumerate(self.columns) if fold(name) == "id"), None)


def fold(name: str) -> str:
    """A form's question heads its column, with line breaks and spaces that nobody would type."""
    return " ".join(name.split()).casefold()


def numbered_stems(name: str) -> list[str]:
    """What a numbered column's name may start with. `Q10` is no column of `Q1`."""
    return [fold(name) + gap for gap in _BEFORE_A_NUMBER if gap or not name[-1:].isdigit()]


def absent(required: Sequence[str], columns: Sequence[str]) -> list[str]:
    """The required names that match none of the columns."""
    present = set(map(fold, columns))
    return [name for name in required if fold(name) not in present]


def first_choice(choices: Choices, columns: Sequence[str]) -> int:
    """The position of the first choice that these columns satisfy, or the number of choices."""
    present = set(map(fold, columns))
    satisfied = (at for at, names in enumerate(choices) if present.issuperset(map(fold, names)))
    return next(satisfied, len(choices))


def satisfies(choices: Choices, columns: Sequence[str]) -> bool:
    return first_choice(choices, columns) < len(choices)


class MissingColumns(InputError):
    """A table lacks the columns `names`. Whoever knows an option that can help adds that advice."""

    def __init__(self, message: str, names: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.names = names

    def with_advice(self, options: ReadOptions) -> "MissingColumns":
        """Advise the options that name a missing column, unless they were given."""
        flags = []
        if not options.text_column and set(self.names) & set(options.text_choices[0]):
            flags.append("--text-column")
        if options.label_column == "label" and "label" in self.names:
            flags.append("--label-column")
        advice = f"; name the column to use with {' and '.join(flags)}" if flags else ""
        return MissingColumns(f"{self}{advice}", self.names)


def missing_columns(
    place: object, required: Sequence[str], columns: Sequence[str]
) -> MissingColumns:
    names = absent(required, columns)
    message = f"{place}: no column {quoted(names)}; found {quoted(columns) or 'none'}"
    return MissingColumns(message, names)


def quoted(names: Sequence[str]) -> str:
    """Names from a file, quoted for a message: shortened, with control characters escaped."""
    shown = ", ".join(repr(name[:_SHOWN_CHARACTERS]) for name in names[:_SHOWN_NAMES])
    hidden = len(names) - _SHOWN_NAMES
    return f"{shown} and {hidden} more" if hidden > 0 else shown
