"""Choosing the reader by what a file holds, since extensions are often wrong."""

import re
from collections.abc import Sequence

from metacl.errors import InputError
from metacl.tables.delimited import open_delimited
from metacl.tables.folder import open_folder
from metacl.tables.parquet import is_parquet, open_parquet
from metacl.tables.records import is_json, open_json
from metacl.tables.source import ByteSource, Place, open_source
from metacl.tables.table import Table
from metacl.tables.textfile import TextFile, detect_encoding
from metacl.tables.workbook import is_workbook, open_workbook

# Files that would otherwise be refused with advice on text encodings, which cannot help.
_NOT_TABLES = {
    rb".{257}ustar[\0 ]|7z\xbc\xaf|Rar!\x1a": "an archive; unpack it first",
    rb"ARROW1\0|\xff{4}": "an Arrow file; save it as Parquet",
    rb"SQLite format 3\0": "a SQLite database; export a table as CSV",
    rb"%PDF-": "a PDF, not a table",
    rb"\x80[\x02-\x05]": "a pickle, which could run code; save it as Parquet or CSV",
}


def open_table(
    path: Place,
    required: Sequence[str],
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    plain_lines: bool = False,
) -> Table:
    """Open a table that has the required columns. Rows above its header are left out.

    A fault in the file is an `InputError`, raised here or when iteration reaches it.

    Args:
        path: a file, a folder with a folder for each class, or "-" for standard input.
        sheet: a spreadsheet's sheet, by its name or its number from 1.
        plain_lines: also accept a file with no header, whose lines fill the one required column.
    """
    try:
        table = _open(open_source(path), required, encoding, sheet, plain_lines)
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror or error}") from None
    for name in required:
        table.index(name)
    return table


def _open(
    source: ByteSource,
    required: Sequence[str],
    encoding: str | None,
    sheet: str | None,
    plain_lines: bool,
) -> Table:
    if not source.path.is_dir() and is_workbook(source):
        return open_workbook(source, required, sheet)
    if sheet is not None:
        raise InputError(f"{source.path}: --sheet is for spreadsheets, and this is not one")
    if source.path.is_dir():
        return open_folder(source.path, encoding)
    if is_parquet(source):
        return open_parquet(source)
    head = source.head(512)
    for signature, what in _NOT_TABLES.items():
        if re.match(signature, head, re.DOTALL):
            raise InputError(f"{source.path}: {what}")
    file = TextFile(source, encoding or detect_encoding(source))
    if is_json(file):
        return open_json(file, required)
    return open_delimited(file, required, plain_lines)
