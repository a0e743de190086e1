"""fastText's lines: any word that starts with `__label__` is a label, and the rest is the text."""

import re
from collections.abc import Iterator

from metacl.tables.cells import UNJUDGED, as_cell
from metacl.tables.table import Row, Table
from metacl.tables.textfile import TextFile

_LABEL = re.compile(r"(?<!\S)__label__(\S+)\s*")


def open_lines(file: TextFile, head: str) -> Table | None:
    if not _LABEL.search(head.lstrip().partition("\n")[0]):
        return None

    def read_rows() -> Iterator[Row]:
        for number, line in file.lines():
            if line.strip():
                # fastText's own data sets have a comma after the label.
                text = _LABEL.sub("", line).strip().removeprefix(", ")
                names = _LABEL.findall(line)
                yield Row(number, [text, as_cell(names) if names else UNJUDGED])

    return Table(file.path, ["text", "label"], read_rows)
