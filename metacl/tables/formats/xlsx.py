"""Writing a spreadsheet."""

import re
import shutil
from collections.abc import Iterable, Sequence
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
                cut += len(cell) > MAX_CELL_CHARACTERS
                sheet.write_string(line, column, _stored(cell))
    if cut:
        warn(
            f"{cut:,} cell(s) were cut to a spreadsheet's limit of {MAX_CELL_CHARACTERS:,} "
            "characters; other formats keep them whole"
        )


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
