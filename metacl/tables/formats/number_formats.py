"""Numbers as a spreadsheet shows them, so that a label shown as 007 is not read as 7."""

import datetime
import re
import warnings
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import IO

_PLAIN = {"general", "@"}
_DIGITS = re.compile(r"(?P<commas>#,##)?(?P<whole>0+)(\.(?P<decimals>0+))?(?P<percent>%?)")
_ISO_DATE = re.compile(r"yyyy-mm-dd( hh?:mm:ss)?")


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
