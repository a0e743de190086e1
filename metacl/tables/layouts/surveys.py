"""Survey tools' exports, which have more rows of headings under the header."""

import re
from dataclasses import replace
from itertools import islice

from metacl.errors import warn
from metacl.tables.table import Table, fold

# Qualtrics names these columns in its second row, and has the questions' wording there.
_ID_HEADINGS = {"response id", "responseid"}
_DATE_HEADINGS = {"start date", "end date", "recorded date"}
_IMPORT_ID = re.compile(r"""\{["']ImportId["']:""")
_ROWS_COMPARED = 20


def without_headings(table: Table, label_column: str) -> Table:
    rows = [row.cells for row in islice(table, 2)]
    with_ids = (number for number, cells in enumerate(rows, 1) if any(map(_IMPORT_ID.match, cells)))
    extra = max(with_ids, default=0)
    if rows and not extra:
        if _is_survey_monkeys(table.columns, rows[0]):
            table, extra = replace(table, columns=_spread(table.columns, rows[0], label_column)), 1
        elif _is_wording(table, rows[0], label_column):
            extra = 1
    if not extra:
        return table
    warn(f"{table.path}: left out {extra} more row(s) of a survey's headings, under the header")
    return replace(table, read_rows=lambda: islice(table, extra, None))


def _is_wording(table: Table, cells: list[str], label_column: str) -> bool:
    """Whether the first row has a tool's own headings, or a question where others have labels."""
    headings = {fold(cell) for cell in cells}
    names_the_id = len(cells) > 2 and fold(cells[0]) in _ID_HEADINGS
    if names_the_id or len(headings & (_ID_HEADINGS | _DATE_HEADINGS)) > 1:
        return True
    for at, name in enumerate(table.columns):
        if fold(name) == fold(label_column) and " " in cells[at] and cells[at].endswith("?"):
            below = [row.cells[at] for row in islice(table, 1, _ROWS_COMPARED)]
            return bool(below) and not any(label.endswith("?") for label in below)
    return False


def _is_survey_monkeys(columns: list[str], cells: list[str]) -> bool:
    """Its second row has the kind of each answer or a choice's name, and no respondent."""
    has_no_respondent = fold(columns[0]) in ("respondent id", "respondentid") and not cells[0]
    return len(columns) > 1 and (has_no_respondent or "open-ended response" in map(fold, cells))


def _spread(columns: list[str], headings: list[str], label_column: str) -> list[str]:
    """A question with tick boxes has a column for each box, and only the first bears its name."""
    names, question = [], ""
    for name, heading in zip(columns, headings, strict=True):
        question = name or question
        is_box = heading and "please specify" not in fold(heading)
        names.append(question if is_box and fold(question) == fold(label_column) else name)
    return names
