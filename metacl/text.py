"""Texts are plain strings. One that marks entities is a string that also carries their spans."""

import unicodedata
from collections.abc import Iterable
from typing import NamedTuple, Self

from metacl.errors import InputError

Span = tuple[int, int]
_DIRECTION_OVERRIDES = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"


class SpannedText(str):
    """A string with entity spans: (start, end) character offsets, the head before the tail.

    Spans may touch, overlap or nest. Two texts are equal only if their spans are too.
    """

    spans: tuple[Span, ...]

    def __new__(cls, content: str, spans: Iterable[Span]) -> Self:
        text = super().__new__(cls, content)
        text.spans = tuple((int(start), int(end)) for start, end in spans)
        for start, end in text.spans:
            if not 0 <= start < end <= len(text):
                raise InputError(f"the span {start}:{end} lies outside {content[:60]!r}")
        return text

    def __getnewargs__(self) -> tuple[str, tuple[Span, ...]]:  # type: ignore[override]
        return str(self), self.spans

    def __eq__(self, other: object) -> bool:
        return str.__eq__(self, other) is True and self.spans == spans_of(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__


def spans_of(text: object) -> tuple[Span, ...]:
    """A text's entity spans; none for a plain string."""
    return getattr(text, "spans", ())


def comparable(text: str) -> str:
    """A key that is equal for texts that differ only in case, spacing or Unicode normal form."""
    plain = " ".join(unicodedata.normalize("NFC", text).casefold().split())
    return f"{plain} {spans_of(text)}" if spans_of(text) else plain


class Source(NamedTuple):
    """Where a text was read: the file's name, the line, and the row's own id if it has one."""

    file: str
    line: int
    id: str | None = None


def inert(text: object) -> str:
    """The text with its control characters escaped, so that a terminal cannot act on them."""
    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) == "Cc" or c in _DIRECTION_OVERRIDES else c
        for c in str(text)
    )
