"""Choosing the reader by what a file holds, since extensions are often wrong."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from os import PathLike
from pathlib import Path

from metacl.errors import InputError
from metacl.tables import limits
from metacl.tables.cells import value_of
from metacl.tables.formats.class_folders import open_folder
from metacl.tables.formats.delimited import open_delimited
from metacl.tables.formats.parquet import open_parquet
from metacl.tables.formats.records import is_json, open_json
from metacl.tables.formats.workbook import open_workbook
from metacl.tables.layouts import argilla, fasttext, label_studio, prodigy, rasa, surveys
from metacl.tables.source import ZIP_SIGNATURE, ByteSource, Place, format_suffix, open_source
from metacl.tables.table import (
    DEFAULT_OPTIONS,
    Choices,
    MissingColumns,
    ReadOptions,
    Row,
    Table,
    missing_columns,
    quoted,
    satisfies,
)
from metacl.tables.textfile import open_text

_WORKBOOK_SIGNATURES = (ZIP_SIGNATURE, b"\xd0\xcf\x11\xe0")  # the second is an older Office file
_HEAD_BYTES, _ROWS_JUDGED = 10_000, 100
_PARQUET_SIGNATURE = b"PAR1\x15"
# Files that would otherwise be refused with advice on text encodings, which cannot help.
_NOT_TABLES = {
    rb".{257}ustar[\0 ]|7z\xbc\xaf|Rar!\x1a": "an archive; unpack it first",
    rb"ARROW1\0|\xff{4}": "an Arrow file; save it as Parquet",
    rb"SQLite format 3\0": "a SQLite database; export a table as CSV",
    rb"x\x9c": "zlib data, such as spaCy's DocBin; save each `Doc.to_json()` as a JSON line",
    rb"%PDF-": "a PDF, not a table",
    rb"\x80[\x02-\x05]": "a pickle, which could run code; save it as Parquet or CSV",
}


def open_table(
    path: Place,
    choices: Choices,
    options: ReadOptions = DEFAULT_OPTIONS,
    lines_column: str | None = None,
) -> Table:
    """Open a table that has one of these sets of columns. Rows above its header are left out.

    A fault in the file is an `InputError`, raised here or when iteration reaches it.

    Args:
        path: a file, a folder with a folder for each class, or "-" for standard input.
        lines_column: also accept a file with no header, whose lines fill this one column.
    """
    if not isinstance(path, str | PathLike):
        raise InputError(f"give the path of a file, not a {type(path).__name__}")
    try:
        table = _open(path, choices, options, lines_column)
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror or error}") from None
    limits.COLUMNS.check(len(table.columns), table.path)
    table = _limited(table, options.streamed)
    table = surveys.adapt(table, options.label_column, reads_labels=not options.streamed)
    # Rows that are predicted are copied as they are, so their labels are left alone.
    if not options.streamed or not satisfies(choices, table.columns):
        plain = label_studio.adapt(table) or label_studio.adapt_flat(table, options)
        plain = plain or argilla.adapt(table) or prodigy.adapt(table)
        table = _limited(plain, options.streamed) if plain else table
    if not satisfies(choices, table.columns):
        _refuse_nested(table)
        raise missing_columns(table.path, choices[0], table.columns)
    found = (names for names in options.text_choices if satisfies([names], table.columns))
    return replace(table, text_columns=next(found, table.text_columns))


def open_texts(path: Place, options: ReadOptions = DEFAULT_OPTIONS) -> Table:
    """Open rows that need no labels. Unless a text column is named, plain lines will do."""
    choices = options.text_choices
    lines_column = "text" if ["text"] in choices else None
    try:
        return open_table(path, choices, options, lines_column)
    except MissingColumns as error:
        advised = error.with_advice(options)
        if lines_column and format_suffix(Path(path)) == ".csv":
            raise InputError(f"{advised}; rename a file with no header to .txt") from None
        raise advised from None


def read_texts(path: Place, options: ReadOptions = DEFAULT_OPTIONS) -> list[str]:
    table = open_texts(path, options)
    return list(map(table.text_reader(), (row.cells for row in table)))


def _open(path: Place, choices: Choices, options: ReadOptions, lines_column: str | None) -> Table:
    source = None if Path(path).is_dir() else open_source(path, options.streamed)
    head = source.read(512) if source else b""
    if source and head.startswith(_WORKBOOK_SIGNATURES):
        return open_workbook(source, choices, options.sheet)
    if options.sheet is not None:
        raise InputError(f"{path}: --sheet is for spreadsheets, and this is not one")
    if source is None:
        return open_folder(Path(path), options.encoding)
    if head.startswith(_PARQUET_SIGNATURE):
        return open_parquet(source, options.streamed)
    for signature, what in _NOT_TABLES.items():
        if re.match(signature, head, re.DOTALL):
            raise InputError(f"{source.path}: {what}")
    return _open_text(source, choices, options, lines_column)


def _open_text(
    source: ByteSource, choices: Choices, options: ReadOptions, lines_column: str | None
) -> Table:
    if not options.streamed:
        old_mac_lines = limits.LINES._replace(marks=b"\r")
        source.refuse_past(limits.BYTES, limits.CELLS, limits.LINES, old_mac_lines)
    file = open_text(source, options.encoding)
    file.warn_if_unsure()
    if is_json(file):
        return open_json(file, choices)
    head = source.read(_HEAD_BYTES).decode(file.encoding, "ignore")
    head = head.removeprefix("\ufeff").replace("\r", "\n")
    if table := fasttext.open_lines(file, head) or rasa.open_nlu(file, head):
        return table
    return open_delimited(file, choices, lines_column)


def _refuse_nested(table: Table) -> None:
    """No choice of a column helps if the only sentences lie within objects."""
    cells = [pair for row in islice(table, _ROWS_JUDGED) for pair in enumerate(row.cells)]
    worded = [(at, cell) for at, cell in cells if " " in cell or not cell.isascii()]
    nested = {at for at, cell in worded if "{" in cell and not isinstance(value_of(cell), str)}
    if nested and not any(isinstance(value_of(cell), str) for _, cell in worded):
        names = quoted([table.columns[at] for at in sorted(nested)])
        raise InputError(
            f"{table.path}: its texts seem to lie within {names}; save a table with a row for "
            "each text, under the columns 'text' and 'label'"
        )


def _limited(table: Table, streamed: bool) -> Table:
    def read_rows() -> Iterator[Row]:
        characters = 0
        for number, row in enumerate(table, 1):
            size, place = sum(map(len, filter(None, row.cells))), table.place(row.line)
            characters += size
            limits.ROW.check(size, place)
            if not streamed:
                limits.BYTES.check(characters, place)
                limits.CELLS.check(number * len(row.cells), place)
            yield row

    return replace(table, read_rows=read_rows)
