"""From a file's bytes to its lines."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, filterfalse
from pathlib import Path

import chardet

from metacl.errors import InputError, warn
from metacl.tables import limits
from metacl.tables.source import ByteSource

SURROGATE = re.compile("[\ud800-\udfff]")
_SAMPLE_BYTES = 200_000


@dataclass(frozen=True)
class TextFile:
    source: ByteSource
    encoding: str
    is_guessed: bool = False

    @property
    def path(self) -> Path:
        return self.source.path

    def warn_if_unsure(self) -> bool:
        """Only UTF is known for sure from the bytes. Returns whether it warned."""
        is_unsure = self.is_guessed and not self.encoding.lower().startswith("utf")
        if is_unsure:
            warn(
                f"{self.path} is not UTF-8, and was read as {self.encoding}; "
                "if that is wrong, pass --encoding"
            )
        return is_unsure

    def lines(self) -> Iterator[tuple[int, str]]:
        """Numbered lines with their endings. A line past the length limit is an error."""
        for number, line in enumerate(self.pieces(), 1):
            limits.ROW.check(len(line), f"{self.path}, line {number}")
            yield number, line

    def pieces(self, by_line: bool = True) -> Iterator[str]:
        """The text in pieces no longer than a row may be. With `by_line`, a line ends a piece."""
        number = 1
        try:
            # Bad bytes become surrogates, so that the error can name their line.
            with (
                self.source.open() as stream,
                io.TextIOWrapper(stream, self.encoding, "surrogateescape", newline="") as text,
            ):
                read = text.readline if by_line else text.read
                while piece := read(limits.ROW.bound):
                    if not piece.isascii() and (bad := SURROGATE.search(piece)):
                        number += piece.count("\n", 0, bad.start())
                        raise UnicodeError
                    # Concatenated files have a byte-order mark at the start of each part.
                    yield piece.removeprefix("\ufeff")
                    number += piece.count("\n") or piece.endswith("\r")
        except UnicodeError:
            advice = "; unless this is a binary file, name its encoding with --encoding"
            raise InputError(
                f"{self.path}, line {number}: not {self.encoding} text"
                + (advice if self.is_guessed else "")
            ) from None
        except LookupError:
            raise InputError(
                f"{self.path}: unknown --encoding {self.encoding!r}; try utf-8 or cp1252"
            ) from None


def open_text(source: ByteSource, encoding: str | None) -> TextFile:
    """The source as text, in the given encoding or else in the one that chardet finds."""
    if encoding:
        return TextFile(source, encoding)
    with source.open() as stream:
        # ASCII says nothing about the encoding, and the first accent may be in the last line.
        first = stream.read(_SAMPLE_BYTES)
        blocks = chain([first], iter(partial(stream.read, _SAMPLE_BYTES), b""))
        sample = next(filterfalse(bytes.isascii, blocks), first)
    found = chardet.detect(
        sample,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        exclude_encodings=["utf-7", "hz"],  # plain ASCII can look like their escapes
        prefer_superset=not sample.isascii(),
    )["encoding"]
    return TextFile(source, "utf-8" if found in (None, "ascii") else str(found), is_guessed=True)
