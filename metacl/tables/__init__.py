"""Reading and writing users' tables, in every format. Nothing here needs torch."""

from metacl.tables.cells import TypedCell
from metacl.tables.formulas import spreadsheet_safe
from metacl.tables.labelled import read_labelled
from metacl.tables.labels import warn_of_similar_labels
from metacl.tables.opening import open_table
from metacl.tables.source import Place, open_source
from metacl.tables.table import MissingColumns, Row, Table, TextColumns, column_names
from metacl.tables.writing import check_output, write_table

__all__ = [
    "MissingColumns",
    "Place",
    "Row",
    "Table",
    "TextColumns",
    "TypedCell",
    "check_output",
    "column_names",
    "open_source",
    "open_table",
    "read_labelled",
    "spreadsheet_safe",
    "warn_of_similar_labels",
    "write_table",
]
