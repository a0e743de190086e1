"""The bytes of a table: from a file or a pipe, and unpacked as they are read."""

import bz2
import gzip
import io
import lzma
import re
import sys
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import IO, Any, NamedTuple

from metacl.errors import InputError
from metacl.storage import temporary_folder
from metacl.tables import limits
from metacl.tables.table import quoted

Place = str | PathLike[str]
"""A file, a folder, a pipe, or "-" for standard input."""

STANDARD_STREAM = "-"
ZIP_SIGNATURE = b"PK\x03\x04"
_SPREADSHEET_MEMBERS = {"[Content_Types].xml", "mimetype"}  # in every xlsx and every ods
_BLOCK_BYTES = 1 << 18
# zipfile raises a RuntimeError for a password, or for a kind of compression that it lacks.
_READ_ERRORS = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


class Compression(NamedTuple):
    signature: bytes
    open: Callable[[IO[bytes], str], Any]


def _open_zstd(stream: IO[bytes], mode: str) -> IO[bytes]:
    import pyarrow

    if mode == "wb":
        return pyarrow.output_stream(stream, compression="zstd")
    return io.BufferedReader(pyarrow.input_stream(stream, compression="zstd"))


COMPRESSIONS = {
    ".gz": Compression(rb"\x1f\x8b", gzip.open),
    ".bz2": Compression(rb"BZh\d1AY&SY", bz2.open),
    ".xz": Compression(rb"\xfd7zXZ\0", lzma.open),
    ".zst": Compression(rb"\x28\xb5\x2f\xfd", _open_zstd),
}


def format_suffix(path: Path) -> str:
    """The suffix that names the format: ".csv" for both `a.csv` and `a.CSV.gz`."""
    if path.suffix.lower() in (*COMPRESSIONS, ".zip"):
        path = path.with_suffix("")
    return path.suffix.lower()


@dataclass(frozen=True)
class ByteSource:
    """Bytes that can be read any number of times."""

    path: Path
    """The name to use in messages."""
    file: Path
    """Where the bytes lie, perhaps compressed."""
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

    def read(self, size: int = -1) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def refuse_past(self, *bounds: limits.Limit) -> None:
        """Refuse content that is too long, without parsing it or holding it."""
        counts = dict.fromkeys(bounds, 0)
        with self.open() as stream:
            while block := stream.read(_BLOCK_BYTES):
                for limit in counts:
                    counts[limit] += limit.count_in(block)
                    limit.check(counts[limit], self.path)


def open_source(place: Place, streamed: bool = False) -> ByteSource:
    path = Path(place)
    source = ByteSource(path, path, partial(path.open, "rb"))
    if str(place) == STANDARD_STREAM:
        source = _copied(Path("standard input"), sys.stdin.buffer, streamed)
    elif path.is_fifo():
        with source.open() as pipe:
            source = _copied(path, pipe, streamed)
    elif path.exists() and not path.is_file():
        raise InputError(f"{path}: a device, not a file; for standard input, pass -")
    head = source.read(10)
    for compression in COMPRESSIONS.values():
        if re.match(compression.signature, head):
            return _unpacked(source, compression.open)
    if head.startswith(ZIP_SIGNATURE) and (member := _zipped_table(source)):
        return _unpacked(source, lambda archive, _: zipfile.ZipFile(archive).open(member))
    return source


def _copied(name: Path, pipe: IO[bytes], streamed: bool) -> ByteSource:
    """A pipe can be read only once, so it goes to a file that lasts as long as the source."""
    cleanup = ExitStack()
    file = cleanup.enter_context(temporary_folder()) / "copy"
    source = ByteSource(name, file, partial(file.open, "rb"))
    weakref.finalize(source, cleanup.close)
    with file.open("wb") as copy:
        while block := pipe.read(_BLOCK_BYTES):
            copy.write(block)
            if not streamed:
                limits.BYTES.check(copy.tell(), name)
    return source


def _unpacked(packed: ByteSource, unpack: Callable[[IO[bytes], str], Any]) -> ByteSource:
    @contextmanager
    def open_unpacked() -> Iterator[IO[bytes]]:
        with packed.opener() as outer, unpack(outer, "rb") as inner:
            yield inner

    return ByteSource(packed.path, packed.file, open_unpacked, compressed=True)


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
    return names[0]
