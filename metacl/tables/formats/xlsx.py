"""What only xlsx has: it is written, and its numbers are read as shown, so 007 is not 7."""

import datetime
import re
import shutil
import warnings
from collections.abc import Iterable, Sequence
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import cache
from itertools import chain
from pathlib import Path
from typing import IO, Any

from metacl.errors import InputError, warn
from metacl.storage import temporary_folder
from metacl.tables.cells import spreadsheet_safe, value_of

MAX_ROWS, MAX_COLUMNS, MAX_CELL_CHARACTERS = 1_048_576, 16_384, 32_767
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d*)(?P<decimals>\.\d+)?")
_MOST_DIGITS = 15  # a spreadsheet rounds longer numbers, such as ids
_PLAIN = {"general", "@"}
_DIGITS = re.compile(r"(?P<commas>#,##)?(?P<whole>0+)(\.(?P<decimals>0+))?(?P<percent>%?)")
_ISO_DATE = re.compile(r"yyyy-mm-dd( hh?:mm:ss)?")


def write_xlsx(stream: IO[bytes], columns: list[str], rows: Iterable[Sequence[str]]) -> None:
    """Texts are stored as texts, so none is ever run as a formula."""
    import xlsxwriter

    # The book is made in a file of its own, since a compressed stream cannot be rewound.
    with temporary_folder() as scratch:
        path = Path(scratch, "book.xlsx")
        options = {"constant_memory": True, "tmpdir": str(scratch), "use_zip64": True}
        try:
            with xlsxwriter.Workbook(path, options) as book:
                _fill(book, chain([columns], rows))
        except xlsxwriter.exceptions.FileCreateError as error:
            raise OSError(f"cannot write the spreadsheet: {error}") from error
        with path.open("rb") as finished:
            shutil.copyfileobj(finished, stream)


def _fill(book: Any, rows: Iterable[Sequence[str]]) -> None:
    cut = 0
    sheet = book.add_worksheet()
    sheet.freeze_panes(1, 0)
    style = cache(lambda code: book.add_format({"num_format": code}))
    for line, cells in enumerate(rows):
        if line >= MAX_ROWS or len(cells) > MAX_COLUMNS:
            raise InputError(
                f"a spreadsheet holds at most {MAX_ROWS:,} rows and {MAX_COLUMNS:,} "
                "columns; write CSV or Parquet instead"
            )
        for column, cell in enumerate(cells):
            if code := _number_format(cell):
                sheet.write_number(line, column, float(cell), style(code))
            elif cell:
                text = _stored(cell)
                kept = _within_a_cell(text)
                cut += kept != text
                sheet.write_string(line, column, kept)
    if cut:
        warn(
            f"{cut:,} cell(s) were cut to a spreadsheet's limit of {MAX_CELL_CHARACTERS:,} "
            "characters; other formats keep them whole"
        )


def _within_a_cell(text: str) -> str:
    """The limit counts UTF-16 units, of which an emoji takes two."""
    if 2 * len(text) <= MAX_CELL_CHARACTERS:
        return text
    units = text.encode("utf-16-le", "surrogatepass")
    return units[: 2 * MAX_CELL_CHARACTERS].decode("utf-16-le", "ignore")


def _number_format(cell: str) -> str | None:
    """The format that shows a number just as it is spelled. None for any other cell."""
    number = isinstance(value_of(cell), int | float) and _PLAIN_NUMBER.fullmatch(cell)
    if not number or sum(map(str.isdigit, cell)) > _MOST_DIGITS:
        return None
    return "0" + re.sub(r"\d", "0", number["decimals"] or "")


def _stored(text: str) -> str:
    # metacl's reader strips the apostrophe from a text such as '=A1, so that text needs another.
    text = spreadsheet_safe(text) if text.startswith("'") else str(text)
    # XlsxWriter would take a text inside <r> and </r> for its own markup, and not escape it.
    return f"{text} " if text.startswith("<r>") and text.endswith("</r>") else text


def read_number_formats(
    xlsx: IO[bytes], sheet: str, columns: list[int], last_line: int
) -> dict[tuple[int, int], str] | None:
    """The formats other than the default in these columns, by line and column.

    None if they cannot be read, as in xls and ods files. calamine reads only values.
    """
    import openpyxl

    try:
        # Openpyxl warns of features that it could not save.
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(xlsx, read_only=True, data_only=True, keep_links=False)
            rows = book[sheet].iter_rows(max_row=last_line, max_col=max(columns) + 1)
            return {
                (line, column): code
                for line, row in enumerate(rows, 1)
                for column in columns
                if (code := row[column].number_format) and code.lower() not in _PLAIN
            }
    except Exception:  # openpyxl raises many kinds of exception; the caller gives a warning
        return None


def as_shown(value: object, code: str) -> str | None:
    """The value in a format such as 000, #,##0.00 or 0%. None for any other format."""
    code = code.replace("\\", "").lower()
    if isinstance(value, datetime.date):
        return str(value) if _ISO_DATE.fullmatch(code) else None
    parts = _DIGITS.fullmatch(code)
    if not (parts and isinstance(value, int | float)):
        return None
    number = Decimal(f"{value:.15g}") * (100 if parts["percent"] else 1)
    step = Decimal(10) ** -len(parts["decimals"] or "")
    number = number.quantize(step, context=Context(prec=1000, rounding=ROUND_HALF_UP))
    whole, point, decimals = format(abs(number), ",f" if parts["commas"] else "f").partition(".")
    sign = "-" if number < 0 else ""
    return sign + whole.zfill(len(parts["whole"])) + point + decimals + parts["percent"]
