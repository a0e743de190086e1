"""Prodigy's `db-out`: a label counts only where the annotator's answer accepted it."""

from itertools import islice
from typing import Any

from metacl.errors import warn
from metacl.tables.layouts.annotations import Answers, with_answers
from metacl.tables.table import Table, fold

_ANSWERS = {"accept", "reject", "ignore"}
_ROWS_JUDGED = 100


def adapt(table: Table) -> Table | None:
    read = [name for name in ("answer", "accept", "options", "label") if name in table.columns]
    if "answer" not in read or not {"accept", "label"}.intersection(read):
        return None
    at = table.columns.index("answer")
    first = [fold(row.cells[at]) for row in islice(table, _ROWS_JUDGED) if row.cells[at]]
    if 2 * sum(answer in _ANSWERS for answer in first) <= len(first):
        return None
    if others := sum(fold(row.cells[at]) != "accept" for row in table):
        warn(f"{table.path}: {others:,} row(s) were not accepted, so they are not labelled")
    return with_answers(table, read, _unpack, "Prodigy")


def _unpack(task: dict[str, Any]) -> tuple[dict[str, Any], Answers]:
    """A task proposes one `label`, or offers `options` and lists the chosen ids in `accept`."""
    chosen = task.get("label")
    if isinstance(task.get("accept"), list):
        numbered = (each for each in task.get("options") or [] if isinstance(each["id"], int))
        texts = {each["id"]: each.get("text", each["id"]) for each in numbered}
        chosen = [texts.get(each, each) for each in task["accept"]]
    answers = [chosen] if fold(str(task["answer"])) == "accept" and chosen is not None else []
    return {}, {name: answers for name in ("accept", "label") if name in task}
