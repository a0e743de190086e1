"""Reading spreadsheets: xlsx, xls and ods."""

import io
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from itertools import dropwhile, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from metacl.errors import InputError, warn
from metacl.tables import limits
from metacl.tables.cells import TypedCell
from metacl.tables.formats.grid import HEADER_SEARCH_ROWS, find_header, grid_table
from metacl.tables.formats.isolation import run_isolated
from metacl.tables.formats.xlsx import as_shown, read_number_formats
from metacl.tables.source import ZIP_SIGNATURE, ByteSource
from metacl.tables.table import Choices, Row, Table, first_choice, fold, quoted

_LONGEST_GAP = 1000


class Sheet(NamedTuple):
    """A worksheet's values, in `width` columns from `left`.

    Attributes:
        values: of each line that has any, from 1.
        merged: the first and last (row, column) of each merged cell, from 0.
    """

    name: str
    is_visible: bool
    left: int
    width: int
    values: dict[int, list[Any]]
    merged: list[tuple[tuple[int, int], tuple[int, int]]]

    def rows(self) -> Iterator[Row]:
        """Empty rows keep their places, unless there are so many that a stray cell made them."""
        for above, line in pairwise([0, *self.values]):
            if line - above - 1 <= _LONGEST_GAP:
                yield from (Row(empty, [""] * self.width) for empty in range(above + 1, line))
            yield Row(line, list(map(_cell, self.values[line])))


def open_workbook(source: ByteSource, choices: Choices, sheet_name: str | None) -> Table:
    """The named sheet, or else the first visible one that has the required columns."""
    source.refuse_past(limits.BYTES)
    if source.read(4) == ZIP_SIGNATURE:
        with source.open() as stream, zipfile.ZipFile(io.BytesIO(stream.read())) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        limits.SPREADSHEET_XML.check(unpacked, source.path)
    loaded = run_isolated("sheets", source, "delete stray cells, or save it as CSV")
    sheets = [Sheet(*fields) for fields in loaded]
    sheet, header = _choose_sheet(source.path, sheets, choices, sheet_name)
    required = set(map(fold, choices[first_choice(choices, header.cells)]))
    used = [at for at, name in enumerate(header.cells) if fold(name) in required]
    _apply_formats(source, sheet, header, used)
    merged = _merged_cells(sheet, header)

    def read_grid() -> Iterator[Row]:
        carried: dict[int, tuple[int, str]] = {}  # column -> (last line, value) of a merged cell
        for line, cells in dropwhile(lambda row: row.line < header.line, sheet.rows()):
            carried |= {column: (last, cells[column]) for column, last in merged.get(line, [])}
            for column, (last, cell) in carried.items():
                if line <= last:
                    cells[column] = cell
            yield Row(line, cells)

    return grid_table(source.path, read_grid)


def _choose_sheet(
    path: Path, sheets: list[Sheet], choices: Choices, wanted: str | None
) -> tuple[Sheet, Row]:
    """The sheet to read, and its header."""
    by_name = {sheet.name: sheet for sheet in sheets}
    heads = {sheet.name: list(islice(sheet.rows(), HEADER_SEARCH_ROWS)) for sheet in sheets}
    ranks = {
        name: min((first_choice(choices, row.cells) for row in head), default=len(choices))
        for name, head in heads.items()
    }
    visible = [sheet.name for sheet in sheets if sheet.is_visible]
    candidates = visible
    if wanted is not None:
        candidates = [_sheet_named(path, str(wanted), list(by_name), visible)]
    best = min((ranks[name] for name in candidates), default=len(choices))
    fitting = [name for name in candidates if ranks[name] == best < len(choices)]
    hidden = [name for name in by_name if ranks[name] < len(choices)]
    if hidden and not fitting and wanted is None:
        raise InputError(
            f"{path}: only the hidden sheet {hidden[0]!r} has the columns; see --sheet"
        )
    if len(fitting) > 1:
        warn(
            f"{path}: read only the sheet {fitting[0]!r}, and not {quoted(fitting[1:])}; "
            "choose one with --sheet"
        )
    name, header = find_header(path, {n: heads[n] for n in fitting[:1] or candidates}, choices)
    return by_name[name], header


def _sheet_named(path: Path, wanted: str, names: list[str], visible: list[str]) -> str:
    """Find a sheet by its name or, failing that, by the position of its tab."""
    known = {str(number): name for number, name in enumerate(visible, 1)}
    known |= {fold(name): name for name in names}
    if fold(wanted) not in known:
        raise InputError(f"{path}: no sheet {wanted!r}; found {quoted(names)}")
    return wanted if wanted in names else known[fold(wanted)]


def _cell(value: object) -> str:
    """The value as a spreadsheet shows it by default."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return TypedCell(str(value).upper(), value)
    if isinstance(value, float):
        if value.is_integer() and abs(value) < 1e21:
            return _cell(int(Decimal(repr(value))))
        return TypedCell(f"{value:.15g}", value)
    return TypedCell(str(value), value)


def _merged_cells(sheet: Sheet, header: Row) -> dict[int, list[tuple[int, int]]]:
    """For each line where merged cells start below the header, their columns and last lines."""
    starts = defaultdict(list)
    for (top, left), (bottom, _) in sheet.merged:
        if top >= header.line and 0 <= left - sheet.left < sheet.width:
            starts[top + 1].append((left - sheet.left, bottom + 1))
    return starts


def _apply_formats(source: ByteSource, sheet: Sheet, header: Row, columns: list[int]) -> None:
    """Replace the formatted numbers in these columns by their text as it is displayed.

    Other columns are only copied to the output, so their numbers keep their full precision.
    """
    numbers = {
        (line, column): values[column]
        for line, values in sheet.values.items()
        for column in columns
        if line > header.line and not isinstance(values[column], str | bool)
    }
    if not numbers:
        return
    in_sheet = [sheet.left + column for column in columns]
    formats = read_number_formats(io.BytesIO(source.read()), sheet.name, in_sheet, max(numbers)[0])
    warned = set()
    for (line, column), value in numbers.items():
        code = "unknown" if formats is None else formats.get((line, sheet.left + column))
        if code and (text := as_shown(value, code)):
            sheet.values[line][column] = text
        elif code and column not in warned:
            warned.add(column)
            warn(
                f"{source.path}: numbers and dates in the column {header.cells[column]!r} are read "
                f"without their format, as {_cell(value)!r} on line {line}; to keep what is shown, "
                "save it as CSV"
            )
