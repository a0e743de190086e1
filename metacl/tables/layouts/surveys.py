"""Survey tools' exports, which have more rows of headings under the header."""

from dataclasses import replace
from itertools import islice

from metacl.errors import warn
from metacl.tables.table import Table, fold

# Qualtrics names these columns in its second row, and has the questions' wording there.
_QUALTRICS_HEADINGS = {"start date", "end date", "response id", "responseid", "recorded date"}
_MONKEY_HEADINGS = {"response", "open-ended response"}


def without_headings(table: Table, label_column: str) -> Table:
    first_rows = list(islice(table, 2))
    extra = 0
    for number, (_, cells) in enumerate(first_rows, 1):
        if any(cell.startswith('{"ImportId":') for cell in cells):
            extra = number
    if first_rows and not extra:
        cells = first_rows[0].cells
        if _is_survey_monkeys(table.columns, cells):
            table, extra = replace(table, columns=_spread(table.columns, cells, label_column)), 1
        elif len(_QUALTRICS_HEADINGS.intersection(map(fold, cells))) > 1:
            extra = 1
    if not extra:
        return table
    warn(f"{table.path}: left out {extra} more row(s) of a survey's headings, under the header")
    return replace(table, read_rows=lambda: islice(table, extra, None))


def _is_survey_monkeys(columns: list[str], cells: list[str]) -> bool:
    """Its second row has the kind of each answer or a choice's name, and no respondent."""
    kinds = _MONKEY_HEADINGS.intersection(map(fold, cells))
    has_no_respondent = fold(columns[0]) in ("respondent id", "respondentid") and not cells[0]
    return len(columns) > 1 and (has_no_respondent or "open-ended response" in kinds)


def _spread(columns: list[str], headings: list[str], label_column: str) -> list[str]:
    """A question with tick boxes has a column for each box, and only the first bears its name."""
    names, question = [], ""
    for name, heading in zip(columns, headings, strict=True):
        question = name or question
        is_box = heading and "please specify" not in fold(heading)
        names.append(question if is_box and fold(question) == fold(label_column) else name)
    return names
