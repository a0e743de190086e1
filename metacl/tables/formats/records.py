"""JSON lines, and JSON documents that hold records."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from metacl.errors import InputError
from metacl.tables import limits
from metacl.tables.cells import MISSING, read_cell
from metacl.tables.layouts import rasa
from metacl.tables.layouts.fewrel_json import fewrel_rows, is_fewrel
from metacl.tables.table import Choices, Row, Table, satisfies
from metacl.tables.textfile import SURROGATE, TextFile

MAX_DEPTH = 100
_RECORDS_SEARCHED = 10_000

# Stricter than a bracket, since a CSV file may start with a title such as "[Draft]".
# JSON under a comment or a code fence matches too, so that it is refused as JSON.
_JSON_START = re.compile(r"""((```|//|#).*\n)?\s*(\{\s*(["'}]|$)|\[\s*([\[\]{"]|$))""")
_TOO_DEEP = f"JSON nested deeper than the limit of {MAX_DEPTH} levels"


def is_json(file: TextFile) -> bool:
    return bool(_JSON_START.match("".join(_first_two_lines(file))))


def open_json(file: TextFile, choices: Choices) -> Table:
    first, *others = (line.strip() for line in _first_two_lines(file))
    if others and first[0] + first[-1] == "{}" and others[0][0] not in ",}]":
        return _table(file.path, lambda: _line_records(file), "line", choices)
    file.source.refuse_past(limits.JSON_BYTES, limits.JSON_VALUES)
    document = _parse(file.path, "".join(file.pieces(by_line=False)), 1)
    records = _document_records(file.path, document, choices)
    return _table(file.path, lambda: enumerate(records, 1), "record", choices)


def _first_two_lines(file: TextFile) -> list[str]:
    return list(islice(filter(str.strip, islice(file.pieces(), _RECORDS_SEARCHED)), 2))


def _line_records(file: TextFile) -> Iterator[tuple[int, Any]]:
    for number, line in file.lines():
        if line.strip():
            yield number, _parse(file.path, line.rstrip(), number)


def _document_records(path: Path, document: Any, choices: Choices) -> Sequence[Any]:
    if isinstance(document, list):
        return list(map(_as_record, document))
    if examples := rasa.json_records(document):
        return examples
    if is_fewrel(document):
        document = dict(zip([choices[0][0], "label"], fewrel_rows(document, path), strict=True))
    values = list(document.values())
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    wrapped = [items for items in lists.values() if items and isinstance(items[0], dict)]
    if len(wrapped) == 1 and not satisfies(choices, list(document)):
        return wrapped[0]
    if len(lists) == len(values):
        if len(set(map(len, values))) > 1:
            raise InputError(f"{path}: the lists that hold the columns differ in length")
        return [dict(zip(document, cells, strict=True)) for cells in zip(*values, strict=True)]
    if all(isinstance(value, dict) and value.keys() == values[0].keys() for value in values):
        # pandas saves a frame as columns that map the index to the cells.
        return [{name: cells[key] for name, cells in document.items()} for key in values[0]]
    if satisfies(choices, list(lists)):
        raise InputError(f"{path}: some columns are lists and others are not")
    return [document]


def _as_record(item: Any) -> Any:
    """spaCy's training data may be pairs of a text and its annotations."""
    match item:
        case [str(text), {"cats": cats}]:
            return {"text": text, "cats": cats}
    return item


def _table(
    path: Path, records: Callable[[], Iterator[tuple[int, Any]]], noun: str, choices: Choices
) -> Table:
    # Any record may bring a new key, so a first pass collects them.
    keys: dict[str, None] = {}
    for number, record in records():
        if not isinstance(record, dict):
            raise InputError(f"{path}, {noun} {number}: not a JSON object with named columns")
        keys |= dict.fromkeys(record)
        limits.COLUMNS.check(len(keys), path)
        if number == _RECORDS_SEARCHED and not satisfies(choices, list(keys)):
            break
    positions = {key: at for at, key in enumerate(keys)}

    def read_rows() -> Iterator[Row]:
        for number, record in records():
            if _is_deeper(record, MAX_DEPTH):
                raise InputError(f"{path}, {noun} {number}: {_TOO_DEEP}")
            cells: list[str] = [MISSING] * len(keys)
            for key in record.keys() & positions.keys():
                cells[positions[key]] = _cell(record[key])
            yield Row(number, cells)

    return Table(path, list(map(_cell, keys)), read_rows, noun)


def _parse(path: Path, text: str, line: int) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        line += error.lineno - 1
        cause = f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
    except ValueError as error:
        cause = str(error)
    except RecursionError:
        cause = _TOO_DEEP
    raise InputError(f"{path}, line {line}: {cause}")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"an object has the key {key!r:.60} twice")
    return record


# Not strict, since a tab that is typed into a string can mean only one thing.
_DECODER = json.JSONDecoder(object_pairs_hook=_object, strict=False)


def _cell(value: Any) -> str:
    cell = read_cell(value)
    if cell.isascii() or not SURROGATE.search(cell):
        return cell
    # Half an emoji, left where a text was cut short, could be neither tokenised nor written.
    return SURROGATE.sub("\ufffd", cell)


def _is_deeper(value: Any, levels: int) -> bool:
    items = value.values() if isinstance(value, dict) else value
    nested = [item for item in items if isinstance(item, dict | list)]
    return levels < 0 or any(_is_deeper(item, levels - 1) for item in nested)
