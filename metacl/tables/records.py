"""JSON lines, and JSON documents that hold records."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from metacl.errors import InputError
from metacl.tables import limits
from metacl.tables.cells import MISSING, TypedCell
from metacl.tables.table import Row, Table, absent
from metacl.tables.textfile import SURROGATE, TextFile

# Stricter than a bracket, since a CSV file may start with a title such as "[Draft]".
# JSON under a comment or a code fence matches too, so that it is refused as JSON.
_JSON_START = re.compile(r"""((```|//|#).*\n)?\s*(\{\s*(["'}]|$)|\[\s*([\[\]{"]|$))""")
_TOO_DEEP = f"JSON nested deeper than the limit of {limits.MAX_JSON_DEPTH} levels"


@dataclass
class _Number:
    spelling: str


def is_json(file: TextFile) -> bool:
    return bool(_JSON_START.match("".join(_first_two_lines(file))))


def open_json(file: TextFile, required: Sequence[str]) -> Table:
    first, *others = (line.strip() for line in _first_two_lines(file))
    if others and first[0] + first[-1] == "{}" and others[0][0] not in ",}]":
        return _table(file.path, lambda: _line_records(file), "line")
    if file.source.too_large_to_load():
        raise InputError(
            f"{file.path}: a JSON file must be under {limits.MAX_LOADED_BYTES:,} bytes; "
            "JSON lines may be of any size"
        )
    records = _document_records(file.path, _parse(file.path, "".join(file.pieces()), 1), required)
    return _table(file.path, lambda: enumerate(records, 1), "record")


def _first_two_lines(file: TextFile) -> list[str]:
    return list(islice(filter(str.strip, file.pieces()), 2))


def _line_records(file: TextFile) -> Iterator[tuple[int, Any]]:
    for number, line in file.lines():
        if line.strip():
            yield number, _parse(file.path, line.rstrip(), number)


def _document_records(path: Path, document: Any, required: Sequence[str]) -> list[Any]:
    if isinstance(document, list):
        return document
    values = list(document.values())
    lists = [value for value in values if isinstance(value, list)]
    wrapped = [items for items in lists if items and isinstance(items[0], dict)]
    if len(wrapped) == 1 and absent(required, list(document)):
        return wrapped[0]
    if len(lists) == len(values):
        if len(set(map(len, lists))) > 1:
            raise InputError(f"{path}: the lists that hold the columns differ in length")
        return [dict(zip(document, cells, strict=True)) for cells in zip(*lists, strict=True)]
    if all(isinstance(value, dict) and value.keys() == values[0].keys() for value in values):
        # pandas saves a frame as columns that map the index to the cells.
        return [{name: cells[key] for name, cells in document.items()} for key in values[0]]
    if lists and not absent(required, [k for k, v in document.items() if isinstance(v, list)]):
        raise InputError(f"{path}: some columns are lists and others are not")
    return [document]


def _table(path: Path, records: Callable[[], Iterator[tuple[int, Any]]], noun: str) -> Table:
    # Any record may bring a new key, so a first pass collects them.
    keys: dict[str, None] = {}
    for number, record in records():
        if not isinstance(record, dict):
            raise InputError(f"{path}, {noun} {number}: not a JSON object with named columns")
        keys |= dict.fromkeys(record)
        if len(keys) > limits.MAX_JSON_KEYS:
            raise InputError(f"{path}, {noun} {number}: over {limits.MAX_JSON_KEYS:,} columns")

    def read_rows() -> Iterator[Row]:
        for number, record in records():
            try:
                yield Row(number, [_cell(record.get(key)) for key in keys])
            except ValueError as error:
                raise InputError(f"{path}, {noun} {number}: {error}") from None

    return Table(path, list(map(_cell, keys)), read_rows, noun)


def _parse(path: Path, text: str, line: int) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        line += error.lineno - 1
        cause = f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
    except InputError as error:
        cause = str(error)
    except RecursionError:
        cause = _TOO_DEEP
    raise InputError(f"{path}, line {line}: {cause}")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = {}
    for key, value in pairs:
        if key in record:
            raise InputError(f"an object has the key {key!r:.60} twice")
        record[key] = value
    return record


_DECODER = json.JSONDecoder(
    object_pairs_hook=_object,
    parse_int=_Number,
    parse_float=_Number,
    parse_constant=lambda name: None if name == "NaN" else _Number(name),
    strict=False,  # a tab typed into a string can mean only one thing
)


def _cell(value: Any) -> str:
    if value is None:
        return MISSING
    typed = not isinstance(value, str)
    if isinstance(value, _Number):
        value = value.spelling
    elif typed:
        _check_depth(value, limits.MAX_JSON_DEPTH)
        value = json.dumps(value, ensure_ascii=False, default=lambda n: json.loads(n.spelling))
    if len(value) >= limits.MAX_ROW_CHARACTERS:
        raise InputError(f"a cell reaches the limit of {limits.MAX_ROW_CHARACTERS:,} characters")
    # Half an emoji, left where a text was cut short, could be neither tokenised nor written.
    text = SURROGATE.sub("\ufffd", value)
    with suppress(ValueError):  # a number with thousands of digits stays text
        return TypedCell(text, json.loads(text)) if typed else text
    return text


def _check_depth(value: Any, levels: int) -> None:
    if isinstance(value, dict | list):
        if not levels:
            raise InputError(_TOO_DEEP)
        for item in value.values() if isinstance(value, dict) else value:
            _check_depth(item, levels - 1)
