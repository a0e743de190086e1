"""How large a table may be, after decompression."""

from typing import NamedTuple

from metacl.errors import InputError


class Limit(NamedTuple):
    """There must be fewer than `bound` of a `unit`.

    Attributes:
        marks: the bytes by which the unit is counted before a file is parsed; by default all.
    """

    bound: int
    unit: str
    of: str = "a table"
    marks: bytes = b""

    def check(self, count: float, place: object) -> None:
        if count >= self.bound:
            raise InputError(f"{place}: {self.of} reaches the limit of {self.bound:,} {self.unit}")

    def count_in(self, block: bytes) -> int:
        if not self.marks:
            return len(block)
        return sum(block.count(mark) for mark in self.marks if mark in block)  # `in` is far quicker


ROW = Limit(10_000_000, "characters", "a row")
COLUMNS = Limit(100_000, "columns")

# For a table that is held in memory, which is any but the one to predict.
BYTES = Limit(500_000_000, "bytes")
LINES = Limit(5_000_000, "lines", marks=b"\n")
CELLS = Limit(50_000_000, "cells", marks=b",;\t|[{")

_DOCUMENT = "JSON that is not JSON lines"
JSON_BYTES = Limit(250_000_000, "bytes", _DOCUMENT)
# A mark comes before each key and each value, which take far more room when parsed.
JSON_VALUES = Limit(6_000_000, "keys and values", _DOCUMENT, b",:[{")

SPREADSHEET_XML = Limit(1_000_000_000, "bytes", "an unpacked spreadsheet")
PARQUET_BATCH = Limit(100_000_000, "bytes in 64 rows")
RASA_BYTES = Limit(10_000_000, "bytes", "Rasa's data")
RASA_NODES = Limit(200_000, "keys and lists", "Rasa's data", b":[{")
