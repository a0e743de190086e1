"""Argilla's records, nested as in JSON or flat as in a data set. Suggestions are not labels."""

from typing import Any

from metacl.tables.layouts.annotations import Answers, as_answer, with_answers
from metacl.tables.table import Table

_COUNTED = ("submitted", None)  # the others are drafts and discarded responses


def adapt(table: Table) -> Table | None:
    if "responses" in table.columns and isinstance(table.first_value("fields"), dict):
        return with_answers(table, ["fields", "responses"], _unpack_nested, "Argilla")
    if {"annotation", "status", "multi_label"} <= set(
        table.columns
    ) and "label" not in table.columns:
        return with_answers(table, ["annotation", "status"], _unpack_first_release, "Argilla")
    flat = [name for name in table.columns if name.endswith((".responses", ".responses.status"))]
    if any(f"{name}.users" in table.columns for name in flat):
        return with_answers(table, flat, _unpack_flat, "Argilla")
    return None


def _unpack_nested(record: dict[str, Any]) -> tuple[dict[str, Any], Answers]:
    answers = {
        question: [each["value"] for each in responses or [] if each.get("status") in _COUNTED]
        for question, responses in (record["responses"] or {}).items()
    }
    return record["fields"], answers


def _unpack_first_release(record: dict[str, Any]) -> tuple[dict[str, Any], Answers]:
    counts = record["annotation"] not in ("", None) and record["status"] != "Discarded"
    return {}, {"annotation": [as_answer(record["annotation"])] if counts else []}


def _unpack_flat(record: dict[str, Any]) -> tuple[dict[str, Any], Answers]:
    answers = {}
    for column in filter(lambda name: name.endswith(".responses"), record):
        values = record[column] or []
        statuses = record.get(f"{column}.status") or [None] * len(values)
        answers[column.removesuffix(".responses")] = [
            value for value, status in zip(values, statuses, strict=True) if status in _COUNTED
        ]
    return {}, answers
