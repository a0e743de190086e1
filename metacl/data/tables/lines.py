"""Plain lines: a text on each line, with no header and no quoting."""

from collections.abc import Mapping, Sequence

from metacl.data.tables.compression import format_suffix
from metacl.data.tables.table import Row, Table, absent
from metacl.data.tables.textfile import TextFile


def lines_table(file: TextFile, column: str) -> Table:
    return Table(
        file.path, [column], lambda: (Row(n, [line.rstrip("\r\n")]) for n, line in file.lines())
    )


def is_plain_lines(file: TextFile, readings: Mapping[str, Sequence[Row]], column: str) -> bool:
    """Whether the first lines, as each separator cuts them, show no header and no columns.

    A table whose text column has another name must be refused, and not be read as lines.
    """
    if format_suffix(file.path) in (".csv", ".tsv"):
        return False
    return not any(_is_table(rows, column) for rows in readings.values())


def _is_table(head: Sequence[Row], column: str) -> bool:
    rows = [row.cells for row in head if any(map(str.strip, row.cells))]
    for number, cells in enumerate(rows):
        if not absent([column], cells):
            below = rows[number + 1 :]
            # The column's name may also be a word between commas, as in "call, text, or write".
            return len(cells) == 1 or 2 * sum(len(row) > 1 for row in below) >= len(below)
    return not rows or (len(rows) > 1 and _is_header(rows[0], rows[1:]))


def _is_header(cells: list[str], below: list[list[str]]) -> bool:
    """Several short names, above rows of just as many cells."""
    names = len(cells) > 1 and all(len(cell.split()) <= 2 for cell in cells)
    return names and sum(len(row) == len(cells) for row in below) >= 0.9 * len(below)
