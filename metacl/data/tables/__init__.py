"""The one reader of users' tables: CSV, TSV, JSON lines, JSON and spreadsheets."""

from metacl.data.tables.formulas import spreadsheet_safe
from metacl.data.tables.labelled import read_labelled
from metacl.data.tables.opening import open_table
from metacl.data.tables.table import Row, Table

__all__ = ["Row", "Table", "open_table", "read_labelled", "spreadsheet_safe"]
