"""Survey tools' exports, which have more rows of headings under the header."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, takewhile

from metacl.errors import warn
from metacl.tables.cells import UNJUDGED
from metacl.tables.table import Row, Table, fold

# Qualtrics names these columns in its second row, and has the questions' wording there.
_ID_HEADINGS = {"response id", "responseid"}
_RESPONDENTS = {"respondent id", "respondentid"}
_ID_COLUMNS = _ID_HEADINGS | _RESPONDENTS
_DATE_HEADINGS = {"start date", "end date", "recorded date"}
_IMPORT_ID = re.compile(r"""\{["']ImportId["']:""")
_DATE_COLUMNS, _WORDS = ("StartDate", "EndDate", "RecordedDate"), re.compile(r"\D+")
_ASKS = ("?", " - Selected Choice")
_ROWS_COMPARED, _VALUES_COMPARED = 20, 1000
_UNNAMED = re.compile(r"(Unnamed: \d+)?")  # as pandas calls a column with no name
_BOX_NUMBER = re.compile(r"_\d+$")
_CODE = re.compile(r"\d+(\.0)?")
_ONE_CHOICE = "Response"  # SurveyMonkey's heading for a question that has no boxes
_UNANSWERED = "-99"  # Qualtrics' code for a question that was seen
_NOT_TICKED = ("", "0", "0.0", _UNANSWERED)


def adapt(table: Table, label_column: str, reads_labels: bool) -> Table:
    """Leave the headings out. With `reads_labels`, a ticked box gets its choice's name."""
    may_be_a_survey = table.has_header_row or _ID_COLUMNS.intersection(map(fold, table.columns))
    if not (may_be_a_survey and (rows := [row.cells for row in islice(table, 2)])):
        return table
    with_ids = (number for number, cells in enumerate(rows, 1) if any(map(_IMPORT_ID.match, cells)))
    extra = max(with_ids, default=0)
    is_monkeys = not extra and _is_survey_monkeys(table.columns, rows[0])
    if not (extra or is_monkeys or _is_wording(table, rows[0], label_column)):
        return table
    extra = extra or 1
    warn(f"{table.path}: left out {extra} more row(s) of a survey's headings, under the header")
    answers = replace(table, read_rows=lambda: islice(table, extra, None))
    return _with_choices(answers, rows[0], label_column, is_monkeys) if reads_labels else answers


def _is_wording(table: Table, cells: list[str], label_column: str) -> bool:
    """Whether the first row has a tool's own headings, or a question where others have labels."""
    headings = {fold(cell) for cell in cells}
    names_the_id = len(cells) > 2 and fold(cells[0]) in _ID_HEADINGS
    if names_the_id or len(headings & (_ID_HEADINGS | _DATE_HEADINGS)) > 1:
        return True
    # Qualtrics translates its headings, but not its columns' names.
    dates = [cell for name, cell in zip(table.columns, cells, strict=True) if name in _DATE_COLUMNS]
    if len(dates) > 1 and "ResponseId" in table.columns and all(map(_WORDS.fullmatch, dates)):
        return True
    for at, name in enumerate(table.columns):
        if fold(name) == fold(label_column) and " " in cells[at] and cells[at].endswith(_ASKS):
            below = [row.cells[at] for row in islice(table, 1, _ROWS_COMPARED)]
            return bool(below) and not any(label.endswith(_ASKS) for label in below)
    return False


def _is_survey_monkeys(columns: list[str], cells: list[str]) -> bool:
    """Its second row has the kind of each answer or a choice's name, and no respondent."""
    has_no_respondent = fold(columns[0]) in _RESPONDENTS and not cells[0]
    return len(columns) > 1 and (has_no_respondent or "open-ended response" in map(fold, cells))


def _with_choices(table: Table, headings: list[str], label_column: str, is_monkeys: bool) -> Table:
    """A question with tick boxes has a column for each box, which is headed by its choice."""
    own = _columns_of(label_column, table.columns, is_monkeys)
    values: dict[int, set[str]] = {at: set() for at in own}
    for _, cells in table:
        for at in own:
            if len(values[at]) < _VALUES_COMPARED and cells[at].strip() not in _NOT_TICKED:
                values[at].add(fold(cells[at]))
    # Qualtrics heads a box with "question - choice".
    parts = {at: headings[at].strip().split(" - ") for at in own}
    shared = takewhile(lambda each: len(set(each)) == 1, zip(*parts.values(), strict=False))
    start = 0 if is_monkeys else len(list(shared))
    choices = {at: " - ".join(parts[at][start:]) for at in own if headings[own[0]] != _ONE_CHOICE}
    boxes = {at: name for at, name in choices.items() if own[1:] and _is_box(values[at], name)}
    # A column of free text is no box, and shares no answer with the question's first column.
    labelled = [at for at in own if at in boxes or values[at] & values[own[0]]]
    names = list(table.columns)
    for at in labelled if is_monkeys else ():
        names[at] = names[own[0]]

    def read_rows() -> Iterator[Row]:
        for line, cells in table:
            changed = {at: _choice(cells[at].strip(), name) for at, name in boxes.items()}
            unanswered = [at for at in own if cells[at].strip() == _UNANSWERED]
            changed |= dict.fromkeys(unanswered, UNJUDGED if unanswered == own else "")
            yield Row(line, [changed.get(at, cell) for at, cell in enumerate(cells)])

    return replace(table, columns=names, read_rows=read_rows)


def _columns_of(question: str, columns: list[str], is_monkeys: bool) -> list[int]:
    """Qualtrics numbers a question's columns, and SurveyMonkey names only the first."""
    owners: list[str] = []
    for name in columns:
        if is_monkeys:
            owners.append(owners[-1] if owners and _UNNAMED.fullmatch(name) else name)
        else:
            owners.append(name if name == question else _BOX_NUMBER.sub("", name))
    return [at for at, owner in enumerate(owners) if fold(owner) == fold(question)]


def _is_box(values: set[str], choice: str) -> bool:
    """A ticked box holds its choice, or always the same code."""
    is_coded = len(values) == 1 and _CODE.fullmatch(min(values))
    return bool(choice and (is_coded or any(map(fold(choice).endswith, values))))


def _choice(cell: str, name: str) -> str:
    if cell in _NOT_TICKED:
        return ""
    return name if _CODE.fullmatch(cell) else cell
