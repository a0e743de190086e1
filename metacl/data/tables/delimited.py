"""CSV, TSV and their kin."""

import csv
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

from metacl.data.tables import limits
from metacl.data.tables.grid import find_header, grid_table
from metacl.data.tables.table import Row, Table
from metacl.data.tables.textfile import TextFile
from metacl.errors import InputError

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\ud800"  # decoded text never holds a surrogate, so no line is cut
_HEAD_LINE_CHARACTERS = 100_000


def open_delimited(file: TextFile, required: Sequence[str]) -> Table:
    # The csv module's own limit is below a long text's length, and can only be set globally.
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_ROW_CHARACTERS))
    first_lines = islice(file.lines(), limits.HEADER_SEARCH_ROWS)
    head = [line[:_HEAD_LINE_CHARACTERS] for _, line in first_lines]
    declared = re.match(r'"?sep=([^"\r\n])', head[0], re.IGNORECASE) if head else None
    if declared:
        head[0] = ""
    separators = (declared[1] if declared else "") + _SEPARATORS
    readings = {separator: list(_head_rows(head, separator)) for separator in separators}
    separator, header = find_header(file.path, readings, required)
    if len(header.cells) == 1:
        separator = _NO_SEPARATOR
    if separator == "\t" and _quotes_are_text(file, header):
        return grid_table(file.path, partial(_unquoted_rows, file, header.line))
    spaced = f"{separator} " in head[header.line - 1]
    return grid_table(file.path, partial(_quoted_rows, file, header.line, separator, spaced))


def _head_rows(head: list[str], separator: str) -> Iterator[Row]:
    reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
    start = 1
    for cells in reader:
        yield Row(start, cells)
        start = reader.line_num + 1


def _quoted_rows(file: TextFile, start: int, separator: str, spaced: bool) -> Iterator[Row]:
    row_lines: list[str] = []

    def feed(skipped: int) -> Iterator[str]:
        size = 0
        for _, line in islice(file.lines(), skipped, None):
            size = size + len(line) if row_lines else len(line)
            if size >= limits.MAX_ROW_CHARACTERS:
                raise InputError(
                    f"{file.path}, line {start}: the row reaches the limit of "
                    f"{limits.MAX_ROW_CHARACTERS:,} characters; is a quote not closed?"
                )
            row_lines.append(line)
            yield line

    reader = csv.reader(feed(start - 1), delimiter=separator, skipinitialspace=spaced, strict=True)
    while True:
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            # In a plain list of texts, `"Hello," she said` is a text like any other.
            if separator != _NO_SEPARATOR or len(row_lines) > 1 or row_lines[0].count('"') % 2:
                raise InputError(
                    f"{file.path}, line {start}: a quote is not closed where its cell ends; "
                    'close it, and write a quote inside quotes as ""'
                ) from None
            cells = [row_lines[0].rstrip("\r\n")]
        yield Row(start, cells if row_lines[0].strip(f" \r\n{separator}") else [])
        start += len(row_lines)
        row_lines.clear()


def _unquoted_rows(file: TextFile, start: int) -> Iterator[Row]:
    for number, line in islice(file.lines(), start - 1, None):
        yield Row(number, line.rstrip("\r\n").split("\t") if line.strip() else [])


def _quotes_are_text(file: TextFile, header: Row) -> bool:
    """Whether each line of a TSV is a whole row, and some line makes no sense as quoted cells.

    Spreadsheets quote the cells of a TSV as they do in CSV. Most other programs never do.
    """
    stray = False
    for _, cells in _unquoted_rows(file, header.line):
        if cells and len(cells) != len(header.cells):
            return False
        stray = stray or any(map(_has_stray_quote, cells))
    return stray


def _has_stray_quote(cell: str) -> bool:
    return cell.startswith('"') and cell[1:].replace('""', "").partition('"')[1:] != ('"', "")
