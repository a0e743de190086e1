"""Reading spreadsheets: xlsx, xls and ods."""

import io
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import IO

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from metacl.errors import InputError, warn
from metacl.tables.cells import TypedCell
from metacl.tables.formats.grid import HEADER_SEARCH_ROWS, find_header, grid_table
from metacl.tables.formats.number_formats import as_shown, read_number_formats
from metacl.tables.source import ByteSource
from metacl.tables.table import (
    MAX_LOADED_BYTES,
    MAX_ROW_CHARACTERS,
    Choices,
    Row,
    Table,
    first_choice,
    fold,
    quoted,
    row_too_long,
)

MAX_SHEET_CELLS = 50_000_000  # the empty ones between the filled ones take memory too
# A tag that closes itself is a cell with formatting and no value, which takes no room.
_CELL_ADDRESS = re.compile(rb"""[<:]c\s[^<>]*?\br=["']([A-Z]{1,7})(\d{1,10})["'][^<>/]*>""")
_BLOCK_BYTES = 1 << 20


def open_workbook(source: ByteSource, choices: Choices, sheet_name: str | None) -> Table:
    """The named sheet, or else the first visible one that has the required columns."""
    path = source.path
    try:
        file = _load(source)
        # Given a file and not a path, calamine goes by the content and not the extension.
        with CalamineWorkbook.from_filelike(file) as workbook:
            sheet, header = _choose_sheet(path, workbook, choices, sheet_name)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{path}: not a readable spreadsheet: {str(error)!r:.200}") from None
    required = choices[first_choice(choices, header.cells)]
    used = [i for i, name in enumerate(header.cells) if fold(name) in map(fold, required)]
    shown = _formatted_cells(path, file, sheet, header, used)
    merged = _merged_cells(sheet, header)

    def read_grid() -> Iterator[Row]:
        carried: dict[int, tuple[int, str]] = {}  # column -> (last line, value) of a merged cell
        for line, cells in islice(_rows(path, sheet), header.line - 1, None):
            for column in used:
                cells[column] = shown.get((line, column), cells[column])
            carried |= {column: (last, cells[column]) for column, last in merged.get(line, [])}
            for column, (last, cell) in carried.items():
                if line <= last:
                    cells[column] = cell
            yield Row(line, cells)

    return grid_table(path, read_grid)


def _choose_sheet(
    path: Path, workbook: CalamineWorkbook, choices: Choices, wanted: str | None
) -> tuple[CalamineSheet, Row]:
    """The sheet to read, and its header."""

    def head(name: str) -> list[Row]:
        rows = _rows(path, workbook.get_sheet_by_name(name))
        return list(islice(rows, HEADER_SEARCH_ROWS))

    def rank(rows: list[Row]) -> int:
        return min((first_choice(choices, row.cells) for row in rows), default=len(choices))

    sheets = [each for each in workbook.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    names = [each.name for each in sheets]
    visible = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
    candidates = visible if wanted is None else [_sheet_named(path, str(wanted), names, visible)]
    heads = {name: head(name) for name in candidates}
    best = min(map(rank, heads.values()), default=len(choices))
    fitting = [name for name in candidates if rank(heads[name]) == best < len(choices)]
    if not fitting and wanted is None:
        for name in names:
            if name not in visible and rank(head(name)) < len(choices):
                raise InputError(
                    f"{path}: only the hidden sheet {name!r} has the columns; see --sheet"
                )
    if len(fitting) > 1:
        warn(
            f"{path}: read only the sheet {fitting[0]!r}, and not {quoted(fitting[1:])}; "
            "choose one with --sheet"
        )
    name, header = find_header(path, {n: heads[n] for n in fitting[:1] or candidates}, choices)
    return workbook.get_sheet_by_name(name), header


def _sheet_named(path: Path, wanted: str, names: list[str], visible: list[str]) -> str:
    """Find a sheet by its name or, failing that, by the position of its tab."""
    known = {str(number): name for number, name in enumerate(visible, 1)}
    known |= {fold(name): name for name in names}
    if fold(wanted) not in known:
        raise InputError(f"{path}: no sheet {wanted!r}; found {quoted(names)}")
    return wanted if wanted in names else known[fold(wanted)]


def _rows(path: Path, sheet: CalamineSheet) -> Iterator[Row]:
    """Every line from the first. The cells start at the sheet's first column that is not empty."""
    if sheet.start is None:
        return
    for number, values in enumerate(sheet.iter_rows(), 1):
        cells = list(map(_cell, values))
        if sum(map(len, cells)) >= MAX_ROW_CHARACTERS:
            raise row_too_long(f"{path}, line {number}")
        yield Row(number, cells)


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


def _merged_cells(sheet: CalamineSheet, header: Row) -> dict[int, list[tuple[int, int]]]:
    """For each line where merged cells start below the header, their columns and last lines."""
    assert sheet.start is not None
    starts = defaultdict(list)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
        if top >= header.line and 0 <= left - sheet.start[1] < len(header.cells):
            starts[top + 1].append((left - sheet.start[1], bottom + 1))
    return starts


def _formatted_cells(
    path: Path, file: IO[bytes], sheet: CalamineSheet, header: Row, columns: list[int]
) -> dict[tuple[int, int], str]:
    """{(line, column): the text as displayed} for the formatted numbers in these columns.

    Other columns are only copied to the output, so their numbers keep their full precision.
    """
    numbers = {
        (line, column): cell
        for line, cells in islice(_rows(path, sheet), header.line, None)
        for column in columns
        if isinstance(cell := cells[column], TypedCell) and not isinstance(cell.value, bool)
    }
    if not numbers:
        return {}
    assert sheet.start is not None
    left = sheet.start[1]
    formats = read_number_formats(file, sheet.name, [left + c for c in columns], max(numbers)[0])
    shown = {}
    unsure: dict[int, tuple[int, str]] = {}
    for (line, column), cell in numbers.items():
        code = "unknown" if formats is None else formats.get((line, left + column))
        if code and (text := as_shown(cell.value, code)):
            shown[line, column] = text
        elif code:
            unsure.setdefault(column, (line, cell))
    for column, (line, cell) in unsure.items():
        warn(
            f"{path}: numbers and dates in the column {header.cells[column]!r} are read without "
            f"their format, as {cell!r} on line {line}; to keep what is shown, save it as CSV"
        )
    return shown


def _load(source: ByteSource) -> IO[bytes]:
    too_large = InputError(
        f"{source.path}: a spreadsheet must be under {MAX_LOADED_BYTES:,} bytes when "
        f"unpacked, and span under {MAX_SHEET_CELLS:,} cells; "
        "delete stray cells or save it as CSV"
    )
    if source.too_large_to_load():
        raise too_large
    file = io.BytesIO(source.read())
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) >= MAX_LOADED_BYTES:
                raise too_large
            for name in archive.namelist():
                with archive.open(name) as member:
                    if _cells_spanned(member) >= MAX_SHEET_CELLS:
                        raise too_large
    file.seek(0)
    return file


def _cells_spanned(xml: IO[bytes]) -> int:
    """The area up to the furthest cell: calamine allocates all of it, and aborts if it cannot."""
    width = height = 0
    block = b""
    while more := xml.read(_BLOCK_BYTES):
        block = block[-200:] + more  # a tag may straddle two blocks
        for letters, digits in _CELL_ADDRESS.findall(block):
            column = 0
            for letter in letters:
                column = column * 26 + letter - ord("A") + 1
            width, height = max(width, column), max(height, int(digits))
    return width * height
