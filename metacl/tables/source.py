"""The bytes of a table: from a file or a pipe, and unpacked as they are read."""

import io
import lzma
import shutil
import sys
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import IO, Any

from metacl.errors import InputError
from metacl.tables import limits
from metacl.tables.compression import COMPRESSIONS, ZIP_SIGNATURE
from metacl.tables.table import quoted

STANDARD_STREAM = "-"
_SPREADSHEET_MEMBERS = {"[Content_Types].xml", "mimetype"}  # in every xlsx and every ods
_BLOCK_BYTES = 1 << 20
_READ_ERRORS = (
    OSError,
    EOFError,
    NotImplementedError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
)


@dataclass(frozen=True)
class ByteSource:
    """Bytes that can be read any number of times."""

    path: Path
    """The name to use in messages."""
    opener: Callable[[], Any]
    compressed: bool = False

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with self.opener() as stream:
                yield stream
        except _READ_ERRORS as error:
            cause = getattr(error, "strerror", None) or f"damaged or cut short: {str(error)!r:.200}"
            raise InputError(f"{self.path}: {cause}") from None

    def head(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def read(self) -> bytes:
        return self.head(-1)

    def too_large_to_load(self) -> bool:
        """Whether the content is past the limit. It is read through, since it may be compressed."""
        size = 0
        with self.open() as stream:
            while size < limits.MAX_LOADED_BYTES and (block := stream.read(_BLOCK_BYTES)):
                size += len(block)
        return size >= limits.MAX_LOADED_BYTES


Place = str | PathLike[str] | ByteSource
"""A file, a folder, a pipe, "-" for standard input, or one of them that is already open."""


def open_source(place: Place) -> ByteSource:
    """Open a place. A pipe can be read only once, so reuse the result instead of reopening it."""
    if isinstance(place, ByteSource):
        return place
    if not isinstance(place, str | PathLike):
        raise InputError(f"give the path of a file, not a {type(place).__name__}")
    path = Path(place)
    source = ByteSource(path, partial(path.open, "rb"))
    if str(place) == STANDARD_STREAM:
        source = ByteSource(Path("standard input"), _Copy(sys.stdin.buffer).open)
    elif path.is_dir():
        return source
    elif path.is_fifo():
        with source.open() as pipe:
            source = ByteSource(path, _Copy(pipe).open)
    elif path.exists() and not path.is_file():
        raise InputError(f"{path}: a device, not a file; for standard input, pass -")
    return _unpacked(source)


def _unpacked(packed: ByteSource) -> ByteSource:
    head = packed.head(10)
    unpack = next((c.read for c in COMPRESSIONS.values() if head.startswith(c.signature)), None)
    if head.startswith(ZIP_SIGNATURE) and (member := _zipped_table(packed)):
        unpack = partial(_open_member, member)
    if unpack is None:
        return packed

    @contextmanager
    def open_unpacked() -> Iterator[IO[bytes]]:
        with packed.opener() as outer, unpack(outer) as inner:
            yield inner

    return ByteSource(packed.path, open_unpacked, compressed=True)


def _open_member(name: str, archive: IO[bytes]) -> IO[bytes]:
    return zipfile.ZipFile(archive).open(name)


def _zipped_table(source: ByteSource) -> str | None:
    """The name of an archive's one file. None for a spreadsheet, which is a zip archive too."""
    with source.open() as stream, zipfile.ZipFile(stream) as archive:
        names = archive.namelist()
        if _SPREADSHEET_MEMBERS.intersection(names):
            return None
        # macOS adds hidden files to every archive that it makes.
        names = [name for name in names if not (name.endswith("/") or "/." in f"/{name}")]
        if len(names) != 1:
            raise InputError(
                f"{source.path}: a zip archive must hold one table, and this holds "
                f"{quoted(names) or 'nothing'}; unpack it first"
            )
        try:
            archive.open(names[0]).close()
        except RuntimeError as error:  # a password, or an unusual kind of compression
            raise InputError(f"{source.path}: cannot be unpacked: {str(error)!r:.200}") from None
    return names[0]


class _Copy:
    """A pipe's content, in a temporary file that is deleted however the process ends."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        shutil.copyfileobj(pipe, self.file)

    def open(self) -> IO[bytes]:
        return io.BufferedReader(_CopyReader(self))


class _CopyReader(io.RawIOBase):
    """Reads a `_Copy` with its own offset, since the unnamed file cannot be opened twice."""

    def __init__(self, copy: _Copy) -> None:
        self.copy, self.position = copy, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.copy.file.seek(self.position)
        self.position = self.copy.file.seek(offset, whence)
        return self.position

    def readinto(self, buffer: Any) -> int:
        self.copy.file.seek(self.position)
        size = self.copy.file.readinto(buffer)
        self.position += size
        return size
