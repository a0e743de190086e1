"""A user's own file of texts: a table, or JSON in FewRel's format.

Only `read_corpus` imports torch, so that a model can predict and be evaluated without it.
"""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from metacl.data.fewrel_format import fewrel_rows, is_fewrel
from metacl.errors import InputError
from metacl.tables import (
    MissingColumns,
    Place,
    Row,
    Table,
    TextColumns,
    column_names,
    open_source,
    open_table,
    read_labelled,
)
from metacl.tables.labelled import LabelledRows, LabelRules, labelled_rows
from metacl.tables.labels import as_seen
from metacl.tables.source import ByteSource
from metacl.text import Source

if TYPE_CHECKING:
    from metacl.data.corpus import Corpus

Result = TypeVar("Result")

DESCRIPTIONS_FILE = "pid2name.json"
_FIRST_BYTES = 10_000
# Matches {"relation": [{ or {"relation": []. Checking the start first avoids loading a long JSON
# Lines file whole.
_FEWREL_START = re.compile(r'\s*\{\s*"(?:[^"\\]|\\.)*"\s*:\s*\[\s*[{\]]')


def read_corpus(
    path: Place,
    text_column: TextColumns = "text",
    label_column: str = "label",
    encoding: str | None = None,
    sheet: str | None = None,
) -> "Corpus":
    """Labelled texts from a file in any format, from a folder for each class, or from "-".

    Several text columns are joined. Relations in FewRel's format take their descriptions from a
    pid2name.json beside the file, if there is one.
    """
    source = open_source(path)
    fewrel = _as_fewrel(source)
    rows = fewrel or read_labelled(
        source, text_column, label_column, encoding=encoding, sheet=sheet
    )

    from metacl.data.corpus import Corpus
    from metacl.data.datasets.fewrel import read_relation_names

    names = source.path.parent / DESCRIPTIONS_FILE
    corpus = Corpus(*rows)
    return corpus.described(read_relation_names(names)) if fewrel and names.is_file() else corpus


def read_examples(
    path: Place,
    text_column: TextColumns = "text",
    label_column: str = "label",
    encoding: str | None = None,
    sheet: str | None = None,
    rules: LabelRules | None = None,
) -> LabelledRows:
    """Like `read_corpus`, but gives plain lists: the texts, their labels and their sources."""
    source = open_source(path)
    if fewrel := _as_fewrel(source):
        sources = [Source(source.path.name, number) for number, _ in enumerate(fewrel[0], 1)]
        return LabelledRows(*fewrel, sources)
    return labelled_rows(source, text_column, label_column, encoding, sheet, rules)


def open_texts(
    path: Place,
    text_column: TextColumns = "text",
    encoding: str | None = None,
    sheet: str | None = None,
) -> Table:
    """Open a file as a stream of rows, which need no labels. See `Table.text_reader`.

    Unless another column than `text` is named, the file may also be plain lines with no header.
    """
    source, columns = open_source(path), column_names(text_column)
    if fewrel := _as_fewrel(source):
        rows = [Row(number, list(pair)) for number, pair in enumerate(zip(*fewrel, strict=True), 1)]
        return Table(source.path, [columns[0], "label"], lambda: iter(rows))
    plain_lines = columns == ["text"]
    return open_table(source, columns, encoding=encoding, sheet=sheet, plain_lines=plain_lines)


def read_texts(
    path: Place,
    text_column: TextColumns = "text",
    encoding: str | None = None,
    sheet: str | None = None,
) -> list[str]:
    """The texts of `open_texts`, as a list."""
    table = open_texts(path, text_column, encoding, sheet)
    return list(map(table.text_reader(text_column), (row.cells for row in table)))


def read_for_model(
    read: Callable[[ByteSource, list[str]], Result],
    path: Place,
    given: TextColumns | None,
    remembered: Sequence[str],
) -> tuple[Result, list[str]]:
    """Call `read` on a file and its text columns. Returns the result and the columns used.

    The columns are the `given` ones, or else those that the model was fitted on, or else `text`.
    """
    source, columns = open_source(path), column_names(given or remembered or "text")
    try:
        return read(source, columns), columns
    except MissingColumns:
        if not given and columns != ["text"]:
            with suppress(MissingColumns):
                return read(source, ["text"]), ["text"]
        raise


def read_descriptions(path: Place | None, encoding: str | None = None) -> dict[str, str]:
    """Read the columns `label` and `description`. Rows with the same label are joined."""
    described: dict[str, str] = {}
    try:
        rows = read_labelled(path, "description", "label", encoding=encoding) if path else ([], [])
    except MissingColumns as error:
        raise InputError(error.cause) from error
    for words, label in zip(*rows, strict=True):
        described[label] = f"{described.get(label, '')} {words}".strip()
    return described


def read_classes(path: Place | None, encoding: str | None = None) -> dict[str, str]:
    """{name: description or ""} from the columns `label` and `description`, or one name a line."""
    if path is None:
        return {}
    try:
        table = open_table(path, ["label"], encoding=encoding, plain_lines=True)
    except MissingColumns as error:
        raise InputError(error.cause) from error
    name_at, words_at = table.index("label"), table.find("description")
    classes: dict[str, str] = {}
    for _, cells in table:
        if name := as_seen(cells[name_at]):
            words = "" if words_at is None else cells[words_at].strip()
            classes[name] = f"{classes.get(name, '')} {words}".strip()
    if not classes:
        raise InputError(f"{table.path}: it names no class")
    return classes


def _as_fewrel(source: ByteSource) -> tuple[list[str], list[str]] | None:
    content = None
    # Parse errors are ignored here, because the table reader will report them.
    with suppress(ValueError, RecursionError):
        start = source.head(_FIRST_BYTES)
        start_text = start.decode(json.detect_encoding(start), "ignore")
        if _FEWREL_START.match(start_text) and not source.too_large_to_load():
            content = json.loads(source.read())
    return fewrel_rows(content, source.path) if is_fewrel(content) else None
