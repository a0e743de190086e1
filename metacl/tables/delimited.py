"""Reading CSV, TSV and other delimited text."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import islice

from metacl.errors import InputError, warn
from metacl.tables import limits
from metacl.tables.compression import format_suffix
from metacl.tables.grid import find_header, grid_table
from metacl.tables.lines import is_plain_lines, lines_table
from metacl.tables.table import MissingColumns, Row, Table
from metacl.tables.textfile import TextFile

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\ud800"  # decoded text never holds a surrogate, so no line is cut
_HEAD_LINE_CHARACTERS = 100_000


def open_delimited(file: TextFile, required: Sequence[str], plain_lines: bool = False) -> Table:
    # The csv module's own limit is below a long text's length, and can only be set globally.
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_ROW_CHARACTERS))
    first_lines = islice(file.lines(), limits.HEADER_SEARCH_ROWS)
    head = [line[:_HEAD_LINE_CHARACTERS] for _, line in first_lines]
    declared = re.match(r'"?sep=([^"\r\n])', head[0], re.IGNORECASE) if head else None
    if declared:
        head[0] = ""
    separators = (declared[1] if declared else "") + _SEPARATORS
    readings = {separator: list(_head_rows(head, separator)) for separator in separators}
    if plain_lines and is_plain_lines(file, readings, required[0]):
        return lines_table(file, required[0])
    try:
        separator, header = find_header(file.path, readings, required)
    except MissingColumns as error:
        if plain_lines and format_suffix(file.path) == ".csv":
            advice = f"{error.advice}, or rename a file with no header to .txt"
            raise MissingColumns(error.cause, advice) from None
        raise
    if len(header.cells) == 1:
        separator = _NO_SEPARATOR
    if separator == "\t" and _quotes_are_text(file, header):
        return grid_table(file.path, partial(_unquoted_rows, file, header.line))
    spaced = f"{separator} " in head[header.line - 1]
    warn_once = cache(warn)  # the rows may be read several times
    return grid_table(file.path, partial(_quoted_rows, file, header, separator, spaced, warn_once))


def _head_rows(head: list[str], separator: str) -> Iterator[Row]:
    reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
    start = 1
    for cells in reader:
        yield Row(start, cells)
        start = reader.line_num + 1


def _quoted_rows(
    file: TextFile, header: Row, separator: str, spaced: bool, tell: Callable[[str], None]
) -> Iterator[Row]:
    start, told = header.line, False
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
        if not told and _look_like_rows(row_lines, separator, len(header.cells)):
            told = True
            tell(
                f"{file.path}, line {start}: a quote opens here and closes on line "
                f"{start + len(row_lines) - 1}, so these lines were read as one row; if they are "
                "separate rows, remove that quote"
            )
        yield Row(start, cells if row_lines[0].strip(" \r\n") else [])
        start += len(row_lines)
        row_lines.clear()


def _look_like_rows(lines: list[str], separator: str, width: int) -> bool:
    """Whether a multi-line quoted row looks like several rows joined by a stray quote."""
    if len(lines) == 1:
        return False
    rows = [line.rstrip("\r\n").split(separator) for line in lines if line.strip()]
    # In prose, a comma is followed by a space or ends its line.
    whole = [len(row) == width and all(cell[:1].strip() for cell in row[1:]) for row in rows]
    return whole[0] and sum(whole) > max(1, len(whole) / 2)


def _unquoted_rows(file: TextFile, start: int) -> Iterator[Row]:
    for number, line in islice(file.lines(), start - 1, None):
        yield Row(number, line.rstrip("\r\n").split("\t") if line.strip(" \r\n") else [])


def _quotes_are_text(file: TextFile, header: Row) -> bool:
    """Whether a TSV's quotes are literal: some line is invalid as quoted cells but a valid row.

    Spreadsheets quote the cells of a TSV as they do in CSV. Most other programs never do.
    """
    stray = in_quotes = False
    for _, cells in _unquoted_rows(file, header.line):
        opens = any(map(_has_stray_quote, cells))
        # A short line between quotes is part of a cell. Elsewhere, it is a row with no label.
        short = 0 < len(cells) < len(header.cells)
        if any(cells[len(header.cells) :]) or (short and (opens or in_quotes)):
            return False
        stray = stray or opens
        if (opens or in_quotes) and "".join(cells).count('"') % 2:
            in_quotes = not in_quotes
    return stray


def _has_stray_quote(cell: str) -> bool:
    return cell.startswith('"') and cell[1:].replace('""', "").partition('"')[1:] != ('"', "")
