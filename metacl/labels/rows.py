"""Rows: what files and Python values are parsed into, once."""

from collections.abc import Iterable
from enum import Enum
from typing import Any, Final, NamedTuple

from metacl.text import Source

Labels = tuple[Any, ...]
"""The classes that a text belongs to, in sorted order."""

NONE_OF_THESE: Final[Labels] = ()
"""The labels of a text that was judged to fit no class."""

NONE_LABEL = "none of these"
"""How a file or a page spells `NONE_OF_THESE`."""


class NotLabelled(Enum):
    NOT_LABELLED = "not labelled"


NOT_LABELLED: Final = NotLabelled.NOT_LABELLED
"""In place of the labels of a text that nobody has judged, or on which a model abstains."""


class TextRow(NamedTuple):
    """A text and what is known of it.

    Attributes:
        source: where it was read, if it came from a file.
        weight: how much it counts in a fit.
        id: the row id that a model gave it, if one has.
    """

    text: str
    labels: Labels | NotLabelled = NOT_LABELLED
    source: Source | None = None
    weight: float = 1.0
    id: int | None = None


def in_words(answer: Any) -> str:
    """For people to read: a row's labels, one class, or None for "none of these"."""
    if not isinstance(answer, list | tuple):
        answer = [] if answer is None else [answer]
    return "; ".join(map(str, answer)) or f"({NONE_LABEL})"


def sorted_labels(labels: Iterable[Any]) -> Labels:
    """The distinct labels, with numbers before strings."""
    return tuple(sorted(set(labels), key=lambda label: (isinstance(label, str), label)))
