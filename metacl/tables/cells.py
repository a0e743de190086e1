"""Cells are text. One that was a number or a list in its file also remembers that value."""

import re
from typing import Any, Self

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_SIGNED_NUMBER = re.compile(r"[+-](\d+([.,]\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)


class TypedCell(str):
    """A cell's text with its original typed value, which typed formats write instead."""

    value: Any

    def __new__(cls, text: str, value: Any) -> Self:
        cell = super().__new__(cls, text)
        cell.value = value
        return cell

    def __getnewargs__(self) -> tuple[str, Any]:  # type: ignore[override]
        return str(self), self.value


MISSING = TypedCell("", None)


def value_of(cell: str) -> Any:
    return cell.value if isinstance(cell, TypedCell) else cell


def as_cell(value: object) -> str:
    """The cell for any value that is to be written. Several labels are joined by ";"."""
    if isinstance(value, str):
        return value
    if value is None:
        return MISSING
    if isinstance(value, tuple):
        value = list(value)
    return TypedCell(";".join(map(str, value)) if isinstance(value, list) else str(value), value)


def spreadsheet_safe(cell: str) -> str:
    """The cell, behind an apostrophe if a spreadsheet would run it as a formula.

    A cell that already looks protected gets one more, so that `unprotected` always undoes this.
    """
    return f"'{cell}" if _is_formula(cell.lstrip("'")) else cell


def unprotected(cell: str) -> str:
    """The cell without the apostrophe that `spreadsheet_safe` adds."""
    return cell[1:] if cell.startswith("'") and _is_formula(cell.lstrip("'")) else cell


def _is_formula(cell: str) -> bool:
    return cell.startswith(_FORMULA_STARTS) and not _SIGNED_NUMBER.fullmatch(cell)
