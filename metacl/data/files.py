"""A user's own labelled file: a table, or JSON in FewRel's format."""

import json
import re
from contextlib import suppress
from pathlib import Path

from metacl.data.corpus import Corpus
from metacl.data.fewrel import is_fewrel, parse_fewrel, read_relation_names
from metacl.data.tables import Row, Table, open_table, read_labelled
from metacl.data.tables.limits import MAX_LOADED_BYTES
from metacl.errors import InputError

DESCRIPTIONS_FILE = "pid2name.json"
_FIRST_BYTES = 10_000
# {"relation": [{ or {"relation": [], so that a long table of JSON lines is not read whole.
_FEWREL_START = re.compile(r'\s*\{\s*"(?:[^"\\]|\\.)*"\s*:\s*\[\s*[{\]]')


def read_corpus(
    path: str | Path,
    text_column: str = "text",
    label_column: str = "label",
    encoding: str | None = None,
) -> Corpus:
    """Relations take their descriptions from a pid2name.json beside the file, if there is one."""
    if fewrel := _as_fewrel(Path(path)):
        names = Path(path).with_name(DESCRIPTIONS_FILE)
        return fewrel.described(read_relation_names(names)) if names.is_file() else fewrel
    return Corpus(*read_labelled(path, text_column, label_column, encoding=encoding))


def open_texts(path: Path, text_column: str = "text", encoding: str | None = None) -> Table:
    """The same files as a stream of rows, which need no labels."""
    if fewrel := _as_fewrel(path):
        rows = [Row(number, list(pair)) for number, pair in enumerate(fewrel, 1)]
        return Table(path, [text_column, "label"], lambda: iter(rows))
    return open_table(path, [text_column], encoding=encoding)


def read_descriptions(path: str | Path | None, encoding: str | None = None) -> dict[str, str]:
    """From the columns `label` and `description`. A label's several rows make one description."""
    described: dict[str, str] = {}
    try:
        rows = read_labelled(path, "description", "label", encoding=encoding) if path else ([], [])
    except InputError as error:
        # The reader's advice names flags that are for the other file.
        raise InputError(str(error).partition("; name the columns")[0]) from error
    for words, label in zip(*rows, strict=True):
        described[label] = f"{described.get(label, '')} {words}".strip()
    return described


def _as_fewrel(path: Path) -> Corpus | None:
    content = None
    # Whatever is wrong with a file that does not parse, the table reader names it.
    with suppress(OSError, ValueError, RecursionError):
        if path.is_file() and path.stat().st_size <= MAX_LOADED_BYTES:
            with path.open("rb") as file:
                start = file.read(_FIRST_BYTES)
                if _FEWREL_START.match(start.decode(json.detect_encoding(start), "ignore")):
                    content = json.loads(start + file.read())
    return parse_fewrel(content, path) if is_fewrel(content) else None
