"""fastText's lines: any word that starts with `__label__` is a label, and the rest is the text."""

import re
from collections.abc import Iterator
from functools import partial

from metacl.errors import InputError
from metacl.tables.cells import UNJUDGED, as_cell
from metacl.tables.table import Row, Table
from metacl.tables.textfile import TextFile

# A comma follows the label in fastText's own data sets.
_LABEL = re.compile(r"(?<!\S)__label__(\S+?),?(?!\S)\s*+(?:, )?")
_COMMA_BEFORE_A_LABEL = re.compile(r",(?=__label__)")
_LABEL_AS_A_CELL = re.compile(r"__label__[^\s,]+,(?![\s_])")
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
# doccano writes its lines as CSV, with its comments last and a space where no label is.
_QUOTED_LABEL, _NO_LABEL = '"__label__', (" ", '" ')
_COMMENT = re.compile(r" __comment__\S.*", re.DOTALL)


def open_lines(file: TextFile, head: str) -> Table | None:
    lines = list(filter(str.strip, head.split("\n")))
    for line in lines:
        if _LABEL.search(line) or (line.startswith(_QUOTED_LABEL) and '",' not in line):
            # The head's last line may be cut short.
            has_cells = all(map(_LABEL_AS_A_CELL.match, lines[:-1] or lines))
            return Table(file.path, ["text", "label"], partial(_rows, file, has_cells))
        if not line.startswith(_NO_LABEL):
            break
    return None


def _rows(file: TextFile, has_cells: bool) -> Iterator[Row]:
    """With `has_cells`, the file was saved as CSV with a label and a text in each row."""
    for number, record in _records(file):
        if has_cells:
            label, _, text = record.partition(",")
            record = f"{label} {_unquoted(text)}"
        elif record.startswith((_QUOTED_LABEL, '" ')):
            record = _unquoted(record)
        words = _COMMA_BEFORE_A_LABEL.sub(" ", _COMMENT.sub("", record))
        names = _LABEL.findall(words)
        yield Row(number, [_LABEL.sub("", words).strip(), as_cell(names) if names else UNJUDGED])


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
