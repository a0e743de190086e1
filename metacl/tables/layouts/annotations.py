"""What annotation tools share: texts inside an object, and several people's answers."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from metacl.errors import InputError, warn
from metacl.labels.spelling import as_seen
from metacl.tables import limits
from metacl.tables.cells import MISSING, UNJUDGED, TypedCell, as_cell, parsed, read_cell
from metacl.tables.table import Row, Table, fold

Answers = Mapping[str, Sequence[Any]]
"""For each question, the answer of each person who gave one: a name, a list or a cell."""

Unpack = Callable[[dict[str, Any]], tuple[Mapping[str, Any], Answers]]
"""From a record to the fields that were shown, and its answers."""

_Record = tuple[Row, Mapping[str, Any], Answers]


def with_answers(
    table: Table, read: Sequence[str], unpack: Unpack, tool: str, task: Sequence[str] = ()
) -> Table:
    """Add a column for each field and each question. The only question's is also `label`.

    Args:
        read: the columns that make up the record for `unpack`.
        task: the columns whose values are shared by the rows that answer about the same text. Only
            the first of those rows is kept, with the answers of all.
    """
    positions = {name: table.columns.index(name) for name in read}

    def unpacked() -> Iterator[_Record]:
        for row in table:
            try:
                yield row, *unpack({name: parsed(row.cells[at]) for name, at in positions.items()})
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                cause = f"not as {tool} exports it: {error!r:.80}"
                raise InputError(f"{table.place(row.line)}: {cause}") from None

    records = _pooled(unpacked, list(map(table.columns.index, task))) if task else unpacked
    fields: dict[str, None] = {}
    questions: dict[str, str] = {}
    disputed = 0
    for _, shown, answers in records():
        fields |= dict.fromkeys(shown)
        questions |= {name: name for name in answers}
        disputed += any(given and _agreed(given) is UNJUDGED for given in answers.values())
        limits.COLUMNS.check(len(fields) + len(questions), table.path)
    # A table that was adapted and then saved has these columns, which the user may have edited.
    added = {f"input_{name}" if name in read else name for name in [*fields, *questions]}
    if added and added <= set(table.columns):
        return table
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
    answered = [*questions, "label"] if questions else []
    own = _apart(table.columns, [*fields, *answered])
    columns = [*own, *_apart(list(fields), answered), *questions]
    return replace(table, columns=columns, read_rows=read_rows)


def _pooled(
    records: Callable[[], Iterator[_Record]], task: list[int]
) -> Callable[[], Iterator[_Record]]:
    first_lines: dict[tuple[str, ...], int] = {}
    pools: dict[int, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for (line, cells), _, answers in records():
        key = tuple(cells[at] for at in task)
        pool = pools[first_lines.setdefault(key, line) if key[0].strip() else line]
        for question, given in answers.items():
            pool[question] += given
    return lambda: (
        (row, shown, pools[row.line]) for row, shown, _ in records() if row.line in pools
    )


def as_answer(value: Any) -> Any:
    """A table's cell as an answer. Unlike a name, its text may join several labels."""
    if isinstance(value, str):
        return TypedCell(as_seen(value), as_seen(value))
    return value if isinstance(value, list) else read_cell(value)


def _apart(names: Sequence[str], others: Sequence[str]) -> list[str]:
    taken = set(map(fold, others))
    return [f"input_{name}" if fold(name) in taken else name for name in names]


def _agreed(answers: Sequence[Any]) -> str:
    """The answer that more than half gave."""
    for cell, count in Counter(map(_as_vote, answers)).most_common(1):
        if 2 * count > len(answers):
            return cell
    return UNJUDGED


def _as_vote(answer: Any) -> str:
    if isinstance(answer, TypedCell):
        return answer
    return as_cell(sorted(map(as_cell, answer if isinstance(answer, list) else [answer])))
