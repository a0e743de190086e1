"""Prodigy's `db-out`: a label counts only where the annotator's answer accepted it."""

from collections import Counter, defaultdict
from itertools import islice
from typing import Any

from metacl.errors import warn
from metacl.tables.cells import parsed
from metacl.tables.layouts.annotations import Answers, with_answers
from metacl.tables.table import Table, fold

_VOTES = {"accept": 1, "reject": -1, "ignore": 0}
_HASH = "_input_hash"
_ROWS_JUDGED = 100


def adapt(table: Table) -> Table | None:
    if not _is_prodigys(table):
        return None
    keys = ("answer", "accept", "options", "label", _HASH)
    read = {name: table.columns.index(name) for name in keys if name in table.columns}
    answers = Counter[str]()
    # Each label is asked about in a task of its own, and a text's tasks share their hash.
    leads: dict[str, Counter[str]] = defaultdict(Counter)  # of accepts over rejects
    for _, cells in table:
        task = {name: parsed(cells[at]) for name, at in read.items()}
        answers[answer := fold(str(task["answer"]))] += 1
        if isinstance(name := _proposed(task), str):
            leads[str(task.get(_HASH))][name] += _VOTES.get(answer, 0)
    # If every task asks about the same label, the rejected texts are the only other class.
    proposed = {name for own in leads.values() for name in own}
    has_two_classes = len(proposed) == 1 and answers["reject"] and "accept" not in read
    opposite = f"not {min(proposed)}" if has_two_classes else None
    if opposite:
        warn(f"{table.path}: {answers.pop('reject'):,} rejected row(s) are labelled {opposite!r}")
    if others := answers.total() - answers["accept"]:
        warn(f"{table.path}: {others:,} row(s) were not accepted, so they give no label")

    def unpack(task: dict[str, Any]) -> tuple[dict[str, Any], Answers]:
        accepted = _chosen(task)
        if task.get(_HASH) not in ("", None) and isinstance(_proposed(task), str) and not opposite:
            accepted = list(+leads[str(task[_HASH])]) or None
        chosen = {"accept": accepted, "reject": opposite}.get(fold(str(task["answer"])))
        given = [] if chosen is None else [chosen]
        return {}, {name: given for name in ("accept", "label") if name in task}

    # The same text with other options is another question.
    same = [name for name in (_HASH, "options") if name in read and _HASH in read]
    return with_answers(table, list(read), unpack, "Prodigy", same)


def _is_prodigys(table: Table) -> bool:
    # An `input_` column shows that the table was adapted and then saved, with settled labels.
    asked = {name for name in ("accept", "label") if name in table.columns}
    is_settled = any(f"input_{name}" in table.columns for name in asked)
    if "answer" not in table.columns or not asked or is_settled:
        return False
    if _HASH in table.columns:
        return True
    at = table.columns.index("answer")
    first = [fold(row.cells[at]) for row in islice(table, _ROWS_JUDGED) if row.cells[at]]
    return 2 * sum(answer in _VOTES for answer in first) > len(first)


def _offers_options(task: dict[str, Any]) -> bool:
    ids = task.get("accept", "")
    return isinstance(ids, list) or bool(task.get("options") and ids is None)


def _proposed(task: dict[str, Any]) -> Any:
    return None if _offers_options(task) else task.get("label") or None


def _chosen(task: dict[str, Any]) -> Any:
    """A task proposes one `label`, or offers `options` and lists the chosen ids in `accept`."""
    if not _offers_options(task):
        return task.get("label")
    numbered = (each for each in task.get("options") or [] if isinstance(each["id"], int))
    texts = {each["id"]: each.get("text", each["id"]) for each in numbered}
    return [texts.get(each, each) for each in task.get("accept") or []]
