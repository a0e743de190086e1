"""The script that `isolation.py` runs. It imports nothing of metacl, so that it starts quickly."""

import pickle
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any


def sheets(file: IO[bytes]) -> list[tuple[Any, ...]]:
    """The fields of a `workbook.Sheet` for each worksheet."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    # Given a file and not a path, calamine goes by the content and not the extension.
    book, found = CalamineWorkbook.from_filelike(file), []
    for tab in book.sheets_metadata:
        if tab.typ == SheetTypeEnum.WorkSheet:
            sheet = book.get_sheet_by_name(tab.name)
            left = sheet.start[1] if sheet.start else 0
            rows = _values(file, sheet, left) if sheet.start else {}
            is_visible = tab.visible == SheetVisibleEnum.Visible
            found.append((tab.name, is_visible, left, sheet.width, rows, _merged_cells(sheet)))
    return found


def _merged_cells(sheet: Any) -> list[Any]:
    from python_calamine import CalamineError

    # calamine cannot read them from ODS. Depending on its version, it raises or gives None.
    try:
        return sheet.merged_cell_ranges or []
    except CalamineError:
        return []


def _values(file: IO[bytes], sheet: Any, left: int) -> dict[int, list[Any]]:
    try:
        return _filled(sheet.iter_rows())
    except MemoryError:
        raise
    except BaseException:  # calamine panics at a huge number that is formatted as a date
        import openpyxl

        other = openpyxl.load_workbook(file, read_only=True, data_only=True)[sheet.name]
        area = {"min_col": left + 1, "max_col": left + sheet.width, "max_row": sheet.end[0] + 1}
        rows = other.iter_rows(values_only=True, **area)
        return _filled(["" if value is None else value for value in row] for row in rows)


def _filled(rows: Iterable[list[Any]]) -> dict[int, list[Any]]:
    return {line: row for line, row in enumerate(rows, 1) if row.count("") < len(row)}


def parquet_size(file: IO[bytes], batch_rows: str, most_batch: str, most: str) -> tuple[int, int]:
    """The bytes of the largest batch and of all of them. It stops once either is past its limit."""
    import pyarrow.parquet

    largest = total = 0
    for batch in pyarrow.parquet.ParquetFile(file, pre_buffer=False).iter_batches(int(batch_rows)):
        largest, total = max(largest, batch.nbytes), total + batch.nbytes
        if largest >= float(most_batch) or total >= float(most):
            break
    return largest, total


if __name__ == "__main__":
    job, path, result, *arguments = sys.argv[1:]
    value = fault = None
    try:
        with Path(path).open("rb") as opened:
            value = globals()[job](opened, *arguments)
    except MemoryError:
        raise
    except BaseException as error:  # a panic in Rust is no Exception
        what = "a readable spreadsheet" if job == "sheets" else "readable Parquet"
        fault = f"not {what}: {str(error)!r:.200}"
    with Path(result).open("wb") as output:
        pickle.dump((value, fault), output)
