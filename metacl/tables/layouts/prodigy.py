"""Prodigy's `db-out`: a label counts only where the annotator's answer accepted it."""

from collections import Counter, defaultdict
from itertools import islice
from typing import Any

from metacl.errors import warn
from metacl.tables.cells import parsed
from metacl.tables.layouts.annotations import Answers, with_answers
from metacl.tables.table import Table, fold

_ANSWERS = {"accept", "reject", "ignore"}
_ROWS_JUDGED = 100


def adapt(table: Table) -> Table | None:
    if not _is_prodigys(table):
        return None
    keys = ("answer", "accept", "options", "label", "_input_hash")
    read = {name: table.columns.index(name) for name in keys if name in table.columns}
    proposed, answers = set[str](), Counter[str]()
    accepted: dict[str, set[str]] = defaultdict(set)
    for _, cells in table:
        task = {name: cells[at] for name, at in read.items()}
        answers[fold(task["answer"])] += 1
        if "accept" not in read and task["label"] and isinstance(parsed(task["label"]), str):
            proposed.add(task["label"])
            # Each label is asked about in a task of its own, and a text's tasks share this hash.
            if fold(task["answer"]) == "accept" and task.get("_input_hash"):
                accepted[task["_input_hash"]].add(task["label"])
    # If every task asks about the same label, the rejected texts are the only other class.
    opposite = f"not {min(proposed)}" if len(proposed) == 1 and answers["reject"] else None
    if opposite:
        warn(f"{table.path}: {answers.pop('reject'):,} rejected row(s) are labelled {opposite!r}")
    if others := answers.total() - answers["accept"]:
        warn(f"{table.path}: {others:,} row(s) were not accepted, so they are not labelled")

    def unpack(task: dict[str, Any]) -> tuple[dict[str, Any], Answers]:
        own = list(accepted.get(str(task.get("_input_hash")), ()))
        meanings = {"accept": own or _chosen(task), "reject": opposite}
        chosen = meanings.get(fold(str(task["answer"])))
        given = [] if chosen is None else [chosen]
        return {}, {name: given for name in ("accept", "label") if name in task}

    return with_answers(table, list(read), unpack, "Prodigy")


def _is_prodigys(table: Table) -> bool:
    # An `input_` column shows that the table was adapted and then saved, with settled labels.
    asked = {name for name in ("accept", "label") if name in table.columns}
    is_settled = any(f"input_{name}" in table.columns for name in asked)
    if "answer" not in table.columns or not asked or is_settled:
        return False
    if "_input_hash" in table.columns:
        return True
    at = table.columns.index("answer")
    first = [fold(row.cells[at]) for row in islice(table, _ROWS_JUDGED) if row.cells[at]]
    return 2 * sum(answer in _ANSWERS for answer in first) > len(first)


def _chosen(task: dict[str, Any]) -> Any:
    """A task proposes one `label`, or offers `options` and lists the chosen ids in `accept`."""
    options, ids = task.get("options") or [], task.get("accept", "")
    if not (isinstance(ids, list) or (options and ids is None)):
        return task.get("label")
    numbered = (each for each in options if isinstance(each["id"], int))
    texts = {each["id"]: each.get("text", each["id"]) for each in numbered}
    return [texts.get(each, each) for each in ids or []]
