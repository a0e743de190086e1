"""Whether a table that is at an output's place holds labels that exist nowhere else."""

import hashlib
import os
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from metacl.errors import InputError
from metacl.labels import NONE_LABEL
from metacl.storage import PlaceTaken, cache_dir, sha256_of, write_text
from metacl.tables import Table, open_table
from metacl.tables.cells import as_cell, parsed, value_of
from metacl.text import comparable

# Besides its answers, these are the columns that a command adds, and the rows' own ids.
_NEVER_TYPED = re.compile(
    r"(prediction|confidence|example)(_\d+)?(_label)?|(likeliest|probability)_.*|none_probability|id"
)
_ONE_CELL = re.compile(rb"[\w .-]{0,100}\s*")

Names = frozenset[str]


class LabelsElsewhere(NamedTuple):
    """Where the labels of an earlier table may still be found.

    Attributes:
        table: the command's input.
        examples: gives its model's (text, labels) examples.
        answers_to: gives the command's answer for each row of a table.
    """

    table: Table
    examples: Callable[[], Iterable[tuple[str, tuple[Any, ...]]]] = tuple
    answers_to: Callable[[Table], Iterable[str]] | None = None


def remember(path: Path) -> None:
    """Note a table's digest in the cache, to tell later whether anyone has typed into it."""
    with suppress(OSError):  # without the note, the table is judged by its cells alone
        write_text(_note_of(path), sha256_of(path))


def refuse_to_lose_labels(path: Path, elsewhere: LabelsElsewhere, answers: str | None) -> None:
    """Raise `PlaceTaken` unless the file is known to hold nobody's only copy of their labels.

    Args:
        answers: as for `TableOutput`.
    """
    digest = None
    with suppress(OSError):
        digest = _note_of(path).read_text()
    if (digest and digest == sha256_of(path)) or _holds_one_cell(path):
        return
    try:
        table = _open(path, elsewhere, answers)
        if answers and digest:
            raise InputError("it was edited after metacl wrote it")
        if answers:
            _refuse_other_answers(table, answers, elsewhere)
        lost = _count_lost(table, _typed_columns(table, answers), elsewhere)
    except InputError as error:
        raise PlaceTaken(
            f"{path} already exists, and may hold labels that would be lost ({error}); "
            "choose another -o, or delete it"
        ) from None
    if lost:
        raise PlaceTaken(f"{path} holds {lost:,} label(s) that would be lost; choose another -o")


def _note_of(path: Path) -> Path:
    return cache_dir() / "outputs" / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:32]


def _holds_one_cell(path: Path) -> bool:
    return path.stat().st_size < 200 and bool(_ONE_CELL.fullmatch(path.read_bytes()))


def _open(path: Path, elsewhere: LabelsElsewhere, answers: str | None) -> Table:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as workbook:
            sheets = [name for name in workbook.namelist() if name.startswith("xl/worksheets/sh")]
        if len(sheets) > 1:
            raise InputError("it has several sheets")
    text_columns = elsewhere.table.text_columns
    table = open_table(path, [[answers] if answers else text_columns])
    return replace(table, text_columns=text_columns)


def _refuse_other_answers(table: Table, answers: str, elsewhere: LabelsElsewhere) -> None:
    """With no note, answers are known to be uncorrected only if the command gives them again."""
    if elsewhere.answers_to is None:
        raise InputError("metacl has no record of writing it")
    at = table.index(answers)
    for row, again in zip(table, elsewhere.answers_to(table), strict=True):
        if as_cell(value_of(row.cells[at])) != again:
            raise InputError(f"its {table.line_noun} {row.line} has another {answers} than today's")


def _typed_columns(table: Table, answers: str | None) -> list[int]:
    """The columns that someone may have filled in, whatever they called them."""
    own = set(map(table.index, [*table.text_columns, *filter(None, [answers])]))
    others = [at for at in range(len(table.columns)) if at not in own]
    if not answers and not others:
        raise InputError("it is not a sheet to fill in")
    return [at for at in others if not (answers and _NEVER_TYPED.fullmatch(table.columns[at]))]


def _count_lost(table: Table, typed: list[int], elsewhere: LabelsElsewhere) -> int:
    """How many texts have a cell in these columns that neither the input nor the model has.

    The input must have it in the same column, since a label that agrees with a guess is news too.
    """
    # This reads to the end in any case, since a malformed row may hide labels.
    lost = set(_filled_cells(table, typed))
    if lost:
        lost.difference_update(_filled_cells(elsewhere.table, range(len(elsewhere.table.columns))))
    examples = elsewhere.examples() if lost else ()
    held = {(comparable(text), _names(labels or [NONE_LABEL])) for text, labels in examples}
    return len({text for text, _, names in lost if (text, names) not in held})


def _filled_cells(table: Table, positions: Sequence[int]) -> Iterator[tuple[str, str, Names]]:
    """Each as its row's text, the name that its column had in the input, and what it says."""
    text_of = table.text_reader()
    columns = [comparable(name).removeprefix("input_") for name in table.columns]
    for _, cells in table:
        text = comparable(text_of(cells))
        for at in positions:
            value = parsed(cells[at])
            if names := _names(value if isinstance(value, list) else cells[at].split(";")):
                yield text, columns[at], names


def _names(values: Iterable[Any]) -> Names:
    return frozenset(filter(None, (comparable(str(value)) for value in values)))
