"""What annotation tools share: texts inside an object, and several people's answers."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from metacl.errors import InputError, warn
from metacl.tables import limits
from metacl.tables.cells import MISSING, UNJUDGED, as_cell, parsed
from metacl.tables.table import Row, Table, fold

Answers = Mapping[str, Sequence[Any]]
"""For each question, the answer of each person who gave one: a name or a list of names."""

Unpack = Callable[[dict[str, Any]], tuple[Mapping[str, Any], Answers]]
"""From a record to the fields that were shown, and its answers."""


def with_answers(table: Table, read: Sequence[str], unpack: Unpack, tool: str) -> Table:
    """Add a column for each field and each question. The only question's is also `label`.

    Args:
        read: the columns that make up the record for `unpack`.
    """
    positions = {name: table.columns.index(name) for name in read}

    def records() -> Iterator[tuple[Row, Mapping[str, Any], Answers]]:
        for row in table:
            try:
                yield row, *unpack({name: parsed(row.cells[at]) for name, at in positions.items()})
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                cause = f"not as {tool} exports it: {error!r:.80}"
                raise InputError(f"{table.place(row.line)}: {cause}") from None

    fields: dict[str, None] = {}
    questions: dict[str, str] = {}
    disputed = 0
    for _, shown, answers in records():
        fields |= dict.fromkeys(shown)
        questions |= {name: name for name in answers}
        disputed += any(given and _agreed(given) is UNJUDGED for given in answers.values())
        limits.COLUMNS.check(len(fields) + len(questions), table.path)
    if len(questions) == 1 and "label" not in map(fold, questions):
        questions["label"] = next(iter(questions))
    if disputed:
        warn(f"{table.path}: {disputed:,} row(s) are not labelled, as no answer has a majority")

    def read_rows() -> Iterator[Row]:
        for row, shown, answers in records():
            texts = [as_cell(shown.get(name, MISSING)) for name in fields]
            labels = [_agreed(answers.get(name, ())) for name in questions.values()]
            yield Row(row.line, [*row.cells, *texts, *labels])

    # A column that was imported into the tool must not be taken for the answers of the same name.
    own = _apart(table.columns, [*fields, *questions])
    columns = [*own, *_apart(list(fields), list(questions)), *questions]
    return replace(table, columns=columns, read_rows=read_rows)


def _apart(names: Sequence[str], others: Sequence[str]) -> list[str]:
    taken = set(map(fold, others))
    return [f"input_{name}" if fold(name) in taken else name for name in names]


def _agreed(answers: Sequence[Any]) -> str:
    """The answer that more than half gave."""
    as_lists = (each if isinstance(each, list) else [each] for each in answers)
    votes = Counter(tuple(sorted(map(as_cell, names))) for names in as_lists)
    for names, count in votes.most_common(1):
        if 2 * count > len(answers):
            return as_cell(names)
    return UNJUDGED
