"""Reading CSV, TSV and other delimited text, and plain lines with no header."""

import csv
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

from metacl.errors import InputError, warn
from metacl.tables import limits
from metacl.tables.formats.grid import HEADER_SEARCH_ROWS, find_header, grid_table
from metacl.tables.source import format_suffix
from metacl.tables.table import Choices, Row, Table, satisfies
from metacl.tables.textfile import TextFile

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\ud800"  # decoded text never holds a surrogate, so no line is cut
_HEAD_CHARACTERS = 4_000_000


def open_delimited(file: TextFile, choices: Choices, lines_column: str | None) -> Table:
    """With `lines_column`, a file that has no header and no columns gives a row for each line."""
    # The csv module's own limit is below a long text's length, and can only be set globally.
    csv.field_size_limit(max(csv.field_size_limit(), limits.ROW.bound))
    head = list(_first_lines(file))
    declared = re.match(r'"?sep=([^"\r\n])', head[0], re.IGNORECASE) if head else None
    if declared:
        head[0] = ""
    separators = (declared[1] if declared else "") + _SEPARATORS
    readings = {separator: list(_head_rows(head, separator)) for separator in separators}
    if lines_column and format_suffix(file.path) not in (".csv", ".tsv"):
        first_line = next(filter(str.strip, head), "")
        if not any(_is_table(rows, choices, way, first_line) for way, rows in readings.items()):
            return Table(file.path, [lines_column], partial(_plain_lines, file))
    separator, header = find_header(file.path, readings, choices)
    spaced = f"{separator} " in head[header.line - 1]
    if len(header.cells) == 1:
        separator = _NO_SEPARATOR
    return grid_table(file.path, partial(_rows, file, header, separator, spaced, set()))


def _first_lines(file: TextFile) -> Iterator[str]:
    room = _HEAD_CHARACTERS
    for _, line in islice(file.lines(), HEADER_SEARCH_ROWS):
        yield line[:room]
        room -= len(line)
        if room <= 0:
            return


def _head_rows(head: list[str], separator: str) -> Iterator[Row]:
    reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
    start = 1
    for cells in reader:
        yield Row(start, cells)
        start = reader.line_num + 1


def _rows(
    file: TextFile, header: Row, separator: str, spaced: bool, warned: set[int]
) -> Iterator[Row]:
    """The rows from the header on. They may be read again, so `warned` outlives one reading."""
    start = header.line
    row_lines: list[str] = []

    def feed() -> Iterator[str]:
        size = 0
        for _, line in islice(file.lines(), header.line - 1, None):
            size = size + len(line) if row_lines else len(line)
            if row_lines:
                limits.ROW.check(size, f"{file.path}, line {start}, where a quote may be open")
            row_lines.append(line)
            yield line

    reader = csv.reader(feed(), delimiter=separator, skipinitialspace=spaced, strict=True)
    while True:
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            # Most programs quote nothing in TSV or in one column, where `"Hi" she said` is a text.
            is_text = separator in ("\t", _NO_SEPARATOR) and len(row_lines) == 1
            if not is_text or row_lines[0].count('"') % 2:
                raise InputError(
                    f"{file.path}, line {start}: a quote is not closed where its cell ends; put "
                    'the whole cell in quotes, and write a quote inside it as ""'
                ) from None
            cells = row_lines[0].rstrip("\r\n").split(separator)
        if len(row_lines) > 1 and not warned and _are_rows(row_lines, separator, len(cells)):
            warned.add(start)
            warn(
                f"{file.path}, line {start}: a quote opens here and closes on line "
                f"{start + len(row_lines) - 1}, so these lines were read as one row; if they "
                "are separate rows, remove that quote"
            )
        yield Row(start, cells if row_lines[0].strip(" \r\n") else [])
        start += len(row_lines)
        row_lines.clear()


def _are_rows(lines: list[str], separator: str, width: int) -> bool:
    """Whether most lines have a row's separators. In prose, a space follows a comma."""
    between_cells = re.compile(re.escape(separator) + r"\S")
    whole = [len(between_cells.findall(line)) == width - 1 for line in lines if line.strip()]
    return whole[0] and 2 * sum(whole) > len(whole)


def _plain_lines(file: TextFile) -> Iterator[Row]:
    """Blank lines are empty rows, except at the end."""
    last = 0
    for number, line in file.lines():
        if line.strip():
            yield from (Row(blank, [""]) for blank in range(last + 1, number))
            yield Row(number, [line.rstrip("\r\n")])
            last = number


def _is_table(head: Sequence[Row], choices: Choices, separator: str, first_line: str) -> bool:
    """Whether the rows show a header or columns. A table must never be read as plain lines."""
    rows = [row.cells for row in head if any(map(str.strip, row.cells))]
    for number, cells in enumerate(rows):
        if satisfies(choices, cells):
            below = rows[number + 1 :]
            # The column's name may also be a word between commas, as in "call, text, or write".
            return len(cells) == 1 or 2 * sum(len(row) > 1 for row in below) >= len(below)
    if len(rows) < 2:
        return not rows
    width = len(rows[0])
    is_prose = f"{separator} " in first_line and any(len(cell.split()) > 2 for cell in rows[0])
    return width > 1 and not is_prose and sum(len(row) == width for row in rows) >= 0.9 * len(rows)
