"""Reading and writing users' tables, in every format. Nothing here needs torch."""

from metacl.tables.cells import TypedCell, spreadsheet_safe
from metacl.tables.labelled import read_labelled, read_rows
from metacl.tables.opening import open_table, open_texts, read_texts
from metacl.tables.source import Place
from metacl.tables.table import ReadOptions, Row, Table, TextColumns
from metacl.tables.writing import check_output, write_table

__all__ = [
    "Place",
    "ReadOptions",
    "Row",
    "Table",
    "TextColumns",
    "TypedCell",
    "check_output",
    "open_table",
    "open_texts",
    "read_labelled",
    "read_rows",
    "read_texts",
    "spreadsheet_safe",
    "write_table",
]
