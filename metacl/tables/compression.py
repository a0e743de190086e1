"""The kinds of compression that tables are read from and written with."""

import bz2
import gzip
import io
import lzma
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, NamedTuple

ZIP_SIGNATURE = b"PK\x03\x04"


class Compression(NamedTuple):
    signature: bytes | tuple[bytes, ...]
    read: Callable[[IO[bytes]], Any]
    write: Callable[[IO[bytes]], Any]


def _read_zstd(stream: IO[bytes]) -> IO[bytes]:
    import pyarrow

    return io.BufferedReader(pyarrow.input_stream(stream, compression="zstd"))


def _write_zstd(stream: IO[bytes]) -> IO[bytes]:
    import pyarrow

    return pyarrow.output_stream(stream, compression="zstd")


COMPRESSIONS = {
    # With no name and no time in the gzip header, the same table gives the same bytes.
    ".gz": Compression(b"\x1f\x8b", gzip.open, lambda to: gzip.GzipFile("", "wb", 6, to, mtime=0)),
    ".bz2": Compression(
        tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)),
        bz2.open,
        lambda to: bz2.open(to, "wb"),  # noqa: SIM115
    ),
    ".xz": Compression(b"\xfd7zXZ\x00", lzma.open, lambda to: lzma.open(to, "wb")),  # noqa: SIM115
    ".zst": Compression(b"\x28\xb5\x2f\xfd", _read_zstd, _write_zstd),
}


def format_suffix(path: Path) -> str:
    """The suffix that names the format: ".csv" for both `a.csv` and `a.CSV.gz`."""
    if path.suffix.lower() in (*COMPRESSIONS, ".zip"):
        path = path.with_suffix("")
    return path.suffix.lower()
