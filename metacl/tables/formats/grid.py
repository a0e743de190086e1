"""What delimited text and spreadsheets share: a header to find, and clutter around the data."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import compress, islice
from operator import ne
from pathlib import Path
from typing import TypeVar

from metacl.errors import InputError, warn
from metacl.tables import limits
from metacl.tables.cells import unprotected
from metacl.tables.table import Choices, Row, Table, absent, first_choice, fold, missing_columns

HEADER_SEARCH_ROWS = 100
_FENCE = "```"  # it ends a table that was pasted from Markdown

Reading = TypeVar("Reading")


def find_header(
    path: Path, readings: Mapping[Reading, Sequence[Row]], choices: Choices
) -> tuple[Reading, Row]:
    """Find the header row, given several parses of the file's first rows.

    Returns the key of the parse, and the earliest row with the best choice of columns.
    """
    rows = [(way, row) for way, head in readings.items() for row in head if _filled(row)]
    if not rows:
        raise InputError(f"{path}: the file is empty")
    limits.COLUMNS.check(len(rows[0][1].cells), path)
    reading, header = min(rows, key=lambda r: (first_choice(choices, r[1].cells), r[1].line))
    chosen = first_choice(choices, header.cells)
    if chosen == len(choices):
        partly = (row for _, row in rows if len(absent(choices[0], row.cells)) < len(choices[0]))
        header = next(partly, None) or _likeliest_header(readings.values())
        raise missing_columns(f"{path}, line {header.line}", choices[0], header.cells)
    above = [row for row in readings[reading] if row.line < header.line]
    if len(choices[chosen]) == 1 and any(_filled(row) >= _filled(header) for row in above):
        # With one required column, the match may be a data cell in a table that lacks that column.
        warn(f"{path}: line {header.line} was taken as the header, and the lines above it left out")
    return reading, header


def grid_table(path: Path, read_grid: Callable[[], Iterator[Row]]) -> Table:
    """The table in rows that start with the header. A blank line is a row of no cells.

    Left out are columns with neither a name nor a value and, among several columns, blank
    lines, a closing fence and repeats of the header. A row of empty cells is kept, so that results
    line up with their input. In a single column, a blank line is a row unless it is trailing.
    """
    header = next(read_grid()).cells
    is_used = [bool(name.strip()) for name in header]
    for row in read_grid():
        if all(is_used):
            break
        for at in compress(range(len(header)), row.cells):
            is_used[at] = is_used[at] or bool(row.cells[at].strip())
    columns = list(map(unprotected, compress(header, is_used)))
    names = list(map(fold, columns))

    def read_rows() -> Iterator[Row]:
        blanks = 0
        for row in islice(read_grid(), 1, None):
            if "".join(row.cells[len(header) :]).strip():
                raise InputError(
                    f"{path}, line {row.line}: {len(row.cells)} cells under a header of "
                    f"{len(header)}; put quotes around a text that contains the separator"
                )
            cells = list(map(unprotected, compress(row.cells, is_used)))
            cells += [""] * (len(columns) - len(cells))
            if len(columns) > 1:
                if row.cells not in ([], [_FENCE]) and any(map(ne, map(fold, cells), names)):
                    yield Row(row.line, cells)
            elif row.cells:
                yield from (Row(line, [""]) for line in range(row.line - blanks, row.line))
                yield Row(row.line, cells)
                blanks = 0
            else:
                blanks += 1

    return Table(path, columns, read_rows, has_header_row=True)


def _likeliest_header(heads: Iterable[Sequence[Row]]) -> Row:
    """Guess the header: the first row of at least the median width, since titles are narrower."""
    guesses = []
    for head in heads:
        if rows := [row for row in head if _filled(row)]:
            usual = sorted(map(_filled, rows))[len(rows) // 2]
            guesses.append(next(row for row in rows if _filled(row) >= usual))
    return min(guesses, key=lambda row: (_filled(row) == 1, row.line, -_filled(row)))


def _filled(row: Row) -> int:
    return sum(map(bool, map(str.strip, row.cells)))
