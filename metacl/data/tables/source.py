"""The bytes of a table, unpacked as they are read if the file is compressed."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from metacl.data.tables import limits
from metacl.data.tables.table import quoted
from metacl.errors import InputError

_SPREADSHEET_MEMBERS = {"[Content_Types].xml", "mimetype"}  # in every xlsx and every ods
_BLOCK_BYTES = 1 << 20


@dataclass(frozen=True)
class Source:
    """Bytes that can be read any number of times."""

    path: Path
    """What messages call them."""
    opener: Callable[[], Any]

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with self.opener() as stream:
                yield stream
        except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            cause = getattr(error, "strerror", None) or f"damaged or cut short: {str(error)!r:.200}"
            raise InputError(f"{self.path}: {cause}") from None

    def head(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def too_large_to_load(self) -> bool:
        """Counted by reading, since a compressed file's size says little about its content."""
        size = 0
        with self.open() as stream:
            while size < limits.MAX_LOADED_BYTES and (block := stream.read(_BLOCK_BYTES)):
                size += len(block)
        return size >= limits.MAX_LOADED_BYTES


def open_source(path: Path) -> Source:
    if path.exists() and not path.is_file():
        # A pipe will not do either: the file is read more than once.
        raise InputError(f"{path}: a {'folder' if path.is_dir() else 'pipe or device'}, not a file")
    packed = Source(path, lambda: path.open("rb"))
    head = packed.head(10)
    for signature, unpack in _UNPACKERS.items():
        if head.startswith(signature):
            return Source(path, lambda unpack=unpack: unpack(path))  # type: ignore[misc]
    if head.startswith(b"PK\x03\x04") and zipfile.is_zipfile(path):
        with packed.open() as stream, zipfile.ZipFile(stream) as archive:
            if not _SPREADSHEET_MEMBERS & set(archive.namelist()):
                member = _only_member(path, archive)
                return Source(path, lambda: zipfile.Path(path, member).open("rb"))
    return packed


def _open_zstd(path: Path) -> IO[bytes]:
    import pyarrow

    return io.BufferedReader(pyarrow.input_stream(path, compression="zstd"))


_UNPACKERS: dict[bytes | tuple[bytes, ...], Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)): bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
    b"\x28\xb5\x2f\xfd": _open_zstd,
}


def _only_member(path: Path, archive: zipfile.ZipFile) -> str:
    # macOS adds hidden files to every archive that it makes.
    members = [m for m in archive.infolist() if not (m.is_dir() or Path(m.filename).name[0] == ".")]
    if len(members) != 1:
        names = quoted([member.filename for member in members]) or "nothing"
        raise InputError(f"{path}: a zip archive must hold one table, and this holds {names}")
    try:
        archive.open(members[0]).close()
    except RuntimeError as error:  # a password, or an unusual kind of compression
        raise InputError(f"{path}: cannot be unpacked: {str(error)!r:.200}") from None
    return members[0].filename
