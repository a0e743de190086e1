"""fastText's lines: any word that starts with `__label__` is a label, and the rest is the text."""

import re
from collections.abc import Iterator

from metacl.errors import InputError
from metacl.tables.cells import UNJUDGED, as_cell
from metacl.tables.table import Row, Table
from metacl.tables.textfile import TextFile

# A comma follows the label in fastText's own data sets, and in files that were saved as CSV.
_LABEL = re.compile(r"(?<![^\s,])__label__([^\s,]+)\s*+,?\s*")
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
# doccano writes its lines as CSV, with its comments last and a space where no label is.
_QUOTED_LABEL, _COMMENT, _NO_LABEL = '"__label__', " __comment__", (" ", '" ')


def open_lines(file: TextFile, head: str) -> Table | None:
    for line in filter(str.strip, head.split("\n")):
        if _LABEL.search(line) or (line.startswith(_QUOTED_LABEL) and '",' not in line):
            return Table(file.path, ["text", "label"], lambda: _rows(file))
        if not line.startswith(_NO_LABEL):
            break
    return None


def _rows(file: TextFile) -> Iterator[Row]:
    for number, record in _records(file):
        words = _unquoted(record).partition(_COMMENT)[0]
        names = _LABEL.findall(words)
        yield Row(number, [_unquoted(_LABEL.sub("", words)), as_cell(names) if names else UNJUDGED])


def _records(file: TextFile) -> Iterator[tuple[int, str]]:
    """The lines that are not blank. One in quotes goes on until they close."""
    lines = file.lines()
    for number, line in lines:
        parts, is_open = [line], line.startswith(_QUOTED_LABEL) and line.count('"') % 2
        while is_open:
            _, line = next(lines, (0, ""))
            if not line:
                raise InputError(f"{file.path}, line {number}: a quote is not closed")
            parts.append(line)
            is_open = line.count('"') % 2 == 0
        if parts[0].strip():
            yield number, "".join(parts)


def _unquoted(text: str) -> str:
    quoted = _QUOTED.fullmatch(text.strip())
    return (quoted[1].replace('""', '"') if quoted else text).strip()
