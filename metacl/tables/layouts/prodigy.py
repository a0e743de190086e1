"""Prodigy's `db-out`: a label counts only where the annotator's answer accepted it."""

from typing import Any

from metacl.errors import warn
from metacl.tables.layouts.annotations import Answers, with_answers
from metacl.tables.table import Table, fold

_ANSWERS = {"accept", "reject", "ignore", ""}


def adapt(table: Table) -> Table | None:
    read = [name for name in ("answer", "accept", "options", "label") if name in table.columns]
    if "answer" not in read or not {"accept", "label"}.intersection(read):
        return None
    at, accepted, others = table.columns.index("answer"), 0, 0
    for _, cells in table:
        if fold(cells[at]) not in _ANSWERS:
            return None
        accepted += fold(cells[at]) == "accept"
        others += fold(cells[at]) in ("reject", "ignore")
    if others:
        warn(f"{table.path}: {others:,} row(s) were rejected or ignored, so are not labelled")
    return with_answers(table, read, _unpack, "Prodigy") if accepted or others else None


def _unpack(task: dict[str, Any]) -> tuple[dict[str, Any], Answers]:
    """A task proposes one `label`, or offers `options` and lists the chosen ids in `accept`."""
    chosen = task.get("label")
    if isinstance(task.get("accept"), list):
        numbered = (each for each in task.get("options") or [] if isinstance(each["id"], int))
        texts = {each["id"]: each.get("text", each["id"]) for each in numbered}
        chosen = [texts.get(each, each) for each in task["accept"]]
    answers = [chosen] if fold(task["answer"] or "") == "accept" and chosen is not None else []
    return {}, {name: answers for name in ("accept", "label") if name in task}
