"""A user's own labelled file: a table, or JSON in FewRel's format."""

import json
from contextlib import suppress
from pathlib import Path

from metacl.data.corpus import Corpus
from metacl.data.fewrel import is_fewrel, parse_fewrel
from metacl.data.tables import read_labelled
from metacl.data.tables.limits import MAX_LOADED_BYTES


def read_corpus(
    path: str | Path,
    text_column: str = "text",
    label_column: str = "label",
    encoding: str | None = None,
) -> Corpus:
    path = Path(path)
    content = None
    # Whatever is wrong with a file that does not parse, the table reader names it.
    with suppress(OSError, ValueError, RecursionError):
        if path.suffix.lower() == ".json" and path.stat().st_size <= MAX_LOADED_BYTES:
            content = json.loads(path.read_bytes())
    if is_fewrel(content):
        return parse_fewrel(content, path)
    return Corpus(*read_labelled(path, text_column, label_column, encoding=encoding))
