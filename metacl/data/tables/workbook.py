"""Spreadsheets: xlsx, xls and ods."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import IO

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from metacl.data.tables import limits
from metacl.data.tables.grid import find_header, grid_table
from metacl.data.tables.source import Source
from metacl.data.tables.table import Row, Table, absent
from metacl.errors import InputError

_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # a zip archive; an older Office file
# A tag that closes itself is a cell with formatting and no value, which takes no room.
_CELL_ADDRESS = re.compile(rb"""[<:]c\s[^<>]*?\br=["']([A-Z]{1,7})(\d{1,10})["'][^<>/]*>""")
_BLOCK_BYTES = 1 << 20


def is_workbook(source: Source) -> bool:
    return source.head(4) in _SIGNATURES


def open_workbook(source: Source, required: Sequence[str]) -> Table:
    """The first sheet that has the required columns."""
    path, heads = source.path, {}
    try:
        file = _load(source)
        # Given a file and not a path, calamine goes by the content and not the extension.
        with CalamineWorkbook.from_filelike(file) as workbook:
            for name in workbook.sheet_names:
                sheet = workbook.get_sheet_by_name(name)
                heads[name] = list(islice(_rows(path, sheet), limits.HEADER_SEARCH_ROWS))
                if any(row.cells and not absent(required, row.cells) for row in heads[name]):
                    break
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{path}: not a readable spreadsheet: {str(error)!r:.200}") from None
    _, header = find_header(path, heads, required)
    return grid_table(path, lambda: (row for row in _rows(path, sheet) if row.line >= header.line))


def _rows(path: Path, sheet: CalamineSheet) -> Iterator[Row]:
    if sheet.start is None:
        return
    for number, values in enumerate(sheet.iter_rows(), 1):
        cells = list(map(_cell, values))
        if sum(map(len, cells)) >= limits.MAX_ROW_CHARACTERS:
            raise InputError(
                f"{path}, line {number}: the row reaches the limit of "
                f"{limits.MAX_ROW_CHARACTERS:,} characters"
            )
        yield Row(number, cells if any(cells) else [])


def _cell(value: object) -> str:
    """The value as a spreadsheet shows it by default."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(value)


def _load(source: Source) -> IO[bytes]:
    too_large = InputError(
        f"{source.path}: a spreadsheet must be under {limits.MAX_LOADED_BYTES:,} bytes when "
        f"unpacked, and span under {limits.MAX_SHEET_CELLS:,} cells; "
        "delete stray cells or save it as CSV"
    )
    if source.too_large_to_load():
        raise too_large
    file = io.BytesIO(source.head(-1))
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) >= limits.MAX_LOADED_BYTES:
                raise too_large
            for name in archive.namelist():
                with archive.open(name) as member:
                    if _cells_spanned(member) >= limits.MAX_SHEET_CELLS:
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
