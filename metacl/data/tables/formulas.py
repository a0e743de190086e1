"""Keeping text inert in a file that a spreadsheet will open."""

import re

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_SIGNED_NUMBER = re.compile(r"[+-](\d+([.,]\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)


def spreadsheet_safe(cell: str) -> str:
    """The cell, behind an apostrophe if a spreadsheet would run it as a formula."""
    if cell.startswith(_FORMULA_STARTS) and not _SIGNED_NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell
