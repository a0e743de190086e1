"""Plain lines: a text on each line, with no header and no quoting."""

from collections.abc import Iterator, Mapping, Sequence

from metacl.tables.compression import format_suffix
from metacl.tables.table import Row, Table, absent
from metacl.tables.textfile import TextFile


def lines_table(file: TextFile, column: str) -> Table:
    """A table with one row for each line. Blank lines are empty rows, except at the end."""

    def read_rows() -> Iterator[Row]:
        last = 0
        for number, line in file.lines():
            if line.strip():
                yield from (Row(blank, [""]) for blank in range(last + 1, number))
                yield Row(number, [line.rstrip("\r\n")])
                last = number

    return Table(file.path, [column], read_rows)


def is_plain_lines(file: TextFile, readings: Mapping[str, Sequence[Row]], column: str) -> bool:
    """Whether the first lines show neither a header nor columns, under every separator.

    A table whose text column has another name must be refused, and not be read as lines.
    """
    if format_suffix(file.path) in (".csv", ".tsv"):
        return False
    first_line = next((line for _, line in file.lines() if line.strip()), "")
    return not any(_is_table(rows, column, way, first_line) for way, rows in readings.items())


def _is_table(head: Sequence[Row], column: str, separator: str, first_line: str) -> bool:
    rows = [row.cells for row in head if any(map(str.strip, row.cells))]
    for number, cells in enumerate(rows):
        if not absent([column], cells):
            below = rows[number + 1 :]
            # The column's name may also be a word between commas, as in "call, text, or write".
            return len(cells) == 1 or 2 * sum(len(row) > 1 for row in below) >= len(below)
    return not rows or (len(rows) > 1 and _has_columns(rows, separator, first_line))


def _has_columns(rows: list[list[str]], separator: str, first_line: str) -> bool:
    """Whether nearly all rows have as many cells as the first, which does not read as prose."""
    width = len(rows[0])
    is_prose = f"{separator} " in first_line and any(len(cell.split()) > 2 for cell in rows[0])
    return width > 1 and not is_prose and sum(len(row) == width for row in rows) >= 0.9 * len(rows)
