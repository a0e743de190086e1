"""Cells are text. One that was a number or a list in its file also remembers that value."""

from typing import Any, Self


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
