"""From a file's bytes to its lines."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import chardet

from metacl.errors import InputError, warn
from metacl.tables import limits
from metacl.tables.source import ByteSource

SURROGATE = re.compile("[\ud800-\udfff]")
_HEAD_BYTES = 4096
_SAMPLE_BYTES = 100_000


@dataclass(frozen=True)
class TextFile:
    source: ByteSource
    encoding: str

    @property
    def path(self) -> Path:
        return self.source.path

    def lines(self) -> Iterator[tuple[int, str]]:
        """Numbered lines with their endings. A line past the length limit is an error."""
        for number, line in enumerate(self.pieces(), 1):
            if len(line) >= limits.MAX_ROW_CHARACTERS:
                raise InputError(
                    f"{self.path}, line {number}: the line reaches the limit of "
                    f"{limits.MAX_ROW_CHARACTERS:,} characters"
                )
            yield number, line

    def pieces(self) -> Iterator[str]:
        """Lines with their endings. A line past the length limit comes in several pieces."""
        number = 1
        try:
            # Bad bytes become surrogates, so that the error can name their line.
            with (
                self.source.open() as stream,
                io.TextIOWrapper(stream, self.encoding, "surrogateescape", newline="") as text,
            ):
                while piece := text.readline(limits.MAX_ROW_CHARACTERS):
                    if not piece.isascii() and SURROGATE.search(piece):
                        raise UnicodeError
                    # Concatenated files have a byte-order mark at the start of each part.
                    yield piece.removeprefix("\ufeff")
                    number += piece.endswith(("\n", "\r"))
        except UnicodeError:
            raise InputError(
                f"{self.path}, line {number}: not {self.encoding} text; unless this is a binary "
                "file, name its encoding with --encoding"
            ) from None
        except LookupError:
            raise InputError(
                f"{self.path}: unknown --encoding {self.encoding!r}; try utf-8 or cp1252"
            ) from None


def detect_encoding(source: ByteSource) -> str:
    """The file's encoding, with a warning where it can only be a guess."""
    if is_legacy(encoding := guess_encoding(source)):
        warn(
            f"{source.path} is not UTF-8, and was read as {encoding}; "
            "if that is wrong, pass --encoding"
        )
    return encoding


def guess_encoding(source: ByteSource) -> str:
    with source.open() as file:
        sample = bytearray(file.read(_HEAD_BYTES) + file.readline(_SAMPLE_BYTES))
        # ASCII lines say nothing about the encoding, and the first other line may be the file's
        # last.
        while len(sample) < _SAMPLE_BYTES and (line := file.readline(_SAMPLE_BYTES)):
            if not line.isascii():
                sample += line
    encoding = chardet.detect(
        sample,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        exclude_encodings=["utf-7", "hz"],  # plain ASCII can look like their escapes
        prefer_superset=not sample.isascii(),
    )["encoding"]
    # chardet calls a short text with a control character binary. Try UTF-8, and let decoding fail
    # if it is wrong.
    return "utf-8" if encoding in (None, "ascii") else str(encoding)


def is_legacy(encoding: str) -> bool:
    return not encoding.lower().startswith("utf")
