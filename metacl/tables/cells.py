"""Cells are text. One that was a number or a list in its file also remembers that value."""

import ast
import json
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any, Self

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_SIGNED_NUMBER = re.compile(r"[+-](\d+([.,]\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)
# NumPy prints a list with no commas.
_ITEM = re.compile(r"""'[^']*'|"[^"]*"|[\d.]++|True|False""")
_ARRAY = re.compile(rf"\[\s*+(?:(?:{_ITEM.pattern})\s*+)*+\]")
# NumPy 2 prints each item of a Python list in its type, and PyTorch the whole list.
_NUMPY_ITEM = re.compile(r"""\bnp\.\w+\(('[^']*'|"[^"]*"|[^()]*)\)|\bnp\.(True|False)_""")
_TENSOR = re.compile(r"(?:tensor|array)\((\[[^\]]*\])[^()]*\)")
_LONGEST_LITERAL = 100_000  # Python's parser takes a hundred times the room of its input
_TICK_WORDS = dict.fromkeys(["true", "yes", "y", "x", "✓", "✔"], True)
_TICK_WORDS |= dict.fromkeys(["false", "no", "n"], False)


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
UNJUDGED = TypedCell("", None)
"""The labels of a row that a tool says nobody has settled. It never means "none of these"."""


def value_of(cell: str) -> Any:
    return cell.value if isinstance(cell, TypedCell) else cell


def read_cell(value: Any, spelling: str | None = None) -> str:
    """The cell for a value of a JSON or a Parquet file. NaN is an empty cell."""
    if value is None or value != value:
        return MISSING
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        spelling = value.decode(errors="backslashreplace")
    elif isinstance(value, bool | list | dict):
        spelling = json.dumps(value, ensure_ascii=False, default=str)
    return TypedCell(str(value) if spelling is None else spelling, value)


def parsed(cell: str) -> Any:
    """The cell's value, which may be a list or an object as JSON, Python or NumPy prints it."""
    text = cell.strip()
    if tensor := _TENSOR.fullmatch(text):
        text = tensor[1]
    if isinstance(cell, TypedCell) or not text.startswith(("[", "{", "('", '("')):
        return value_of(cell)
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    if len(text) >= _LONGEST_LITERAL:
        return cell
    text = _NUMPY_ITEM.sub(r"\1\2", text)
    if _ARRAY.fullmatch(text):
        text = f"[{','.join(_ITEM.findall(text))}]"
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        value = ast.literal_eval(text)
        return list(value) if isinstance(value, tuple | set) else value
    return cell


@lru_cache(maxsize=100)
def tick(cell: str) -> bool | None:
    """Whether the cell says yes. None if it says neither yes nor no."""
    with suppress(ValueError):
        return {1.0: True, 0.0: False}.get(float(cell))
    return _TICK_WORDS.get(cell.strip().casefold())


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
