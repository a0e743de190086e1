"""Escaping cells that a spreadsheet would run as formulas, and unescaping them."""

import re

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_SIGNED_NUMBER = re.compile(r"[+-](\d+([.,]\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)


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
