"""Writing a table in the format that its file's name asks for."""

import codecs
import csv
import json
import re
import sys
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import IO

from metacl.errors import InputError
from metacl.storage import atomic
from metacl.tables.cells import as_cell, spreadsheet_safe, value_of
from metacl.tables.formats.parquet import write_parquet
from metacl.tables.formats.xlsx import write_xlsx
from metacl.tables.source import COMPRESSIONS, STANDARD_STREAM, format_suffix
from metacl.text import inert

Rows = Iterable[Sequence[str]]
Output = str | PathLike[str] | None

_DESCRIPTOR = re.compile(r"-|/dev/std(out|err)|/dev/fd/\d+|/proc/self/fd/\d+")
# Suffixes of formats that cannot be written, which are refused. Other unknown suffixes get CSV.
_UNWRITTEN = {".xls", ".xlsm", ".xlsb", ".ods", ".arrow", ".feather", ".orc", ".avro", ".pkl"}
_UNWRITTEN |= {".db", ".sqlite", ".html", ".xml", ".pdf", ".tar", ".tgz", ".7z", ".lz4", ".br"}


def write_table(output: Output, rows: Iterable[Sequence[object]]) -> None:
    """Write the header, which is the first row, and then the others, without holding them all.

    A file appears whole or not at all. With no `output`, or "-", CSV goes to standard output.
    Numbers, lists and None keep their types in the formats that have types.
    """
    check_output(output)
    path = Path(output or STANDARD_STREAM)
    cells = (list(map(as_cell, row)) for row in rows)
    with _opened(path) as stream:
        if is_stream(path) and stream.isatty():
            cells = (list(map(inert, row)) for row in cells)
        _WRITERS.get(format_suffix(path), _write_delimited)(stream, next(cells), cells)


def check_output(output: Output) -> None:
    """Refuse, before any slow work, a name that asks for a format that is not written."""
    if output and format_suffix(Path(output)) in _UNWRITTEN:
        raise InputError(f"cannot write {output}: its name should end in {', '.join(_WRITERS)}")


def is_stream(path: Path) -> bool:
    """Whether it is standard output, a pipe or a terminal, where nothing can be replaced."""
    return bool(_DESCRIPTOR.fullmatch(path.as_posix())) or path.is_fifo() or path.is_char_device()


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    if str(path) == STANDARD_STREAM:
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    with ExitStack() as stack:
        # A stream is appended to: /dev/stdout may lead to a file that the shell opened with >>.
        place = path if is_stream(path) else stack.enter_context(atomic(path))
        stream: IO[bytes] = stack.enter_context(place.open("ab" if is_stream(path) else "wb"))
        if compression := COMPRESSIONS.get(path.suffix.lower()):
            stream = stack.enter_context(compression.open(stream, "wb"))
        elif path.suffix.lower() == ".zip":
            archive = stack.enter_context(zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED))
            name = path.stem if format_suffix(path) else f"{path.stem}.csv"
            stream = stack.enter_context(archive.open(name, "w", force_zip64=True))
        yield stream


def _as_text(stream: IO[bytes]) -> codecs.StreamWriter:
    return codecs.getwriter("utf-8")(stream, "backslashreplace")


def _write_delimited(
    stream: IO[bytes], columns: list[str], rows: Rows, separator: str = ","
) -> None:
    writer = csv.writer(_as_text(stream), delimiter=separator)
    writer.writerows(map(spreadsheet_safe, row) for row in chain([columns], rows))


def _json_records(columns: list[str], rows: Rows) -> Iterator[str]:
    keys = _distinct(columns)
    for row in rows:
        record = dict(zip(keys, map(value_of, row), strict=True))
        yield json.dumps(record, ensure_ascii=False, default=str)


def _write_json_lines(stream: IO[bytes], columns: list[str], rows: Rows) -> None:
    text = _as_text(stream)
    for record in _json_records(columns, rows):
        text.write(f"{record}\n")


def _write_json(stream: IO[bytes], columns: list[str], rows: Rows) -> None:
    text = _as_text(stream)
    text.write("[")
    for number, record in enumerate(_json_records(columns, rows)):
        text.write(f"{',' if number else ''}\n{record}")
    text.write("\n]\n")


def _distinct(columns: list[str]) -> list[str]:
    """JSON and Parquet cannot have two columns of one name, so the second `id` is `id_2`."""
    names, taken, numbers = [], set(columns), dict[str, int]()
    for column in columns:
        name = column
        while column in numbers and name in taken:
            numbers[column] += 1
            name = f"{column}_{numbers[column]}"
        numbers.setdefault(column, 1)
        taken.add(name)
        names.append(name)
    return names


_WRITERS: dict[str, Callable[[IO[bytes], list[str], Rows], None]] = {
    ".csv": _write_delimited,
    ".tsv": partial(_write_delimited, separator="\t"),
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".json": _write_json,
    ".xlsx": write_xlsx,
    ".parquet": lambda stream, columns, rows: write_parquet(stream, _distinct(columns), rows),
}
