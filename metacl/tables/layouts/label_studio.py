"""Label Studio's exports: a record for each task in JSON, and for each annotation in the others."""

from collections import defaultdict
from typing import Any

from metacl.tables.layouts.annotations import Answers, as_answer, with_answers
from metacl.tables.table import ReadOptions, Table, absent


def adapt(table: Table) -> Table | None:
    # Releases before 1.0 call the annotations completions.
    key = next((name for name in ("annotations", "completions") if name in table.columns), None)
    if not (key and isinstance(table.first_value("data"), dict)):
        return None

    def unpack(task: dict[str, Any]) -> tuple[dict[str, Any], Answers]:
        return task["data"], _answers(task[key] or [])

    return with_answers(table, ["data", key], unpack, "Label Studio")


def adapt_flat(table: Table, options: ReadOptions) -> Table | None:
    """CSV and JSON-MIN do not tell a task's data from its answers, so the user's column is read."""
    texts = next((names for names in options.text_choices if not absent(names, table.columns)), [])
    needed = ["annotation_id", "annotator", options.label_column, "id", *texts]
    if absent(needed, table.columns) or len(table.find_all(options.label_column)) > 1:
        return None
    number, _, question, *task = (table.columns[table.index(name)] for name in needed)

    def unpack(annotation: dict[str, Any]) -> tuple[dict[str, Any], Answers]:
        value = annotation[question]
        if value in ("", None) and annotation[number] in ("", None):
            return {}, {question: []}
        return {}, {question: [_chosen_in_cell(value) or as_answer(value)]}

    return with_answers(table, [number, question], unpack, "Label Studio", task)


def _chosen_in_cell(value: Any) -> list[Any]:
    results = [
        each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)
    ]
    return [name for each in results for name in chosen_in(each) or []]


def _answers(annotations: list[dict[str, Any]]) -> Answers:
    """A skipped task's annotation is cancelled, and one marked as the truth overrules the rest."""
    done = [each for each in annotations if not (each.get("was_cancelled") or each.get("skipped"))]
    answers = defaultdict(list)
    for annotation in [each for each in done if each.get("ground_truth")] or done:
        for result in annotation["result"]:
            value = result.get("value") or {}
            # A choice with a start is about a span of the text, and not the whole.
            if "start" not in value and (names := chosen_in(value)) is not None:
                answers[result.get("from_name", "label")].append(names)
    return answers


def chosen_in(value: dict[str, Any]) -> list[Any] | None:
    """The names in the value of a `Choices` or a `Taxonomy` tag, where each is a path."""
    chosen = value.get("choices", value.get("taxonomy"))
    if not isinstance(chosen, list):
        return None
    return ["/".join(map(str, each)) if isinstance(each, list) else each for each in chosen]
