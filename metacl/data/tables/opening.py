"""Choosing the reader by what a file holds, since extensions are often wrong."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from metacl.data.tables.delimited import open_delimited
from metacl.data.tables.records import is_json, open_json
from metacl.data.tables.source import open_source
from metacl.data.tables.table import Table
from metacl.data.tables.textfile import TextFile, detect_encoding
from metacl.data.tables.workbook import is_workbook, open_workbook
from metacl.errors import InputError


def open_table(
    path: str | PathLike[str], required: Sequence[str], *, encoding: str | None = None
) -> Table:
    """Open a table that has the required columns. Rows above its header are left out.

    A fault in the file is an `InputError`, raised here or when iteration reaches it.
    """
    try:
        table = _open(Path(path), required, encoding)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    for name in required:
        table.index(name)
    return table


def _open(path: Path, required: Sequence[str], encoding: str | None) -> Table:
    source = open_source(path)
    if is_workbook(source):
        return open_workbook(source, required)
    file = TextFile(source, encoding or detect_encoding(source))
    return open_json(file, required) if is_json(file) else open_delimited(file, required)
