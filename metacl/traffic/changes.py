"""What changes when one model takes the place of another."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import Any

import numpy as np

from metacl.errors import InputError, warn
from metacl.labels import NOT_LABELLED, Labels, TextRow
from metacl.labels.values import as_rows
from metacl.prediction import Evaluation, Predictor
from metacl.text import comparable
from metacl.traffic.training_rows import training_texts


@dataclass(frozen=True)
class Comparison:
    """Two models' likeliest answers to the same rows, whatever their thresholds.

    Attributes:
        changed: the rows whose answer differs, each with its `row` from 0, `text`, `old` and `new`
            answers and, if it is labelled, its `label` and whether it was `fixed` or `broken`.
        labelled_rows: how many rows the following figures come from. With none, they are None.
        difference: the new accuracy less the old.
        interval: its 95% interval, for paired rows (Agresti and Min, 2005).
        classes: each `label`'s `old_f1`, `new_f1`, `change` and `rows`, the worst change first.
    """

    rows: int
    changed: list[dict[str, Any]]
    labelled_rows: int = 0
    old_accuracy: float | None = None
    new_accuracy: float | None = None
    difference: float | None = None
    interval: tuple[float, float] | None = None
    classes: list[dict[str, Any]] = field(default_factory=list)

    @property
    def is_worse(self) -> bool:
        """Whether the new model is less accurate, beyond what chance explains."""
        return self.interval is not None and self.interval[1] < 0

    @property
    def verdict(self) -> str:
        if self.interval is None:
            return "Without labels, neither model can be called better."
        if self.is_worse or self.interval[0] > 0:
            return f"The new model is {'worse' if self.is_worse else 'better'}."
        return "These rows do not show that either model is better."


def compare(old: Predictor, new: Predictor, texts: Any, labels: Any = None) -> Comparison:
    """The paired difference in accuracy, each class's change, and the rows that changed."""
    return compare_rows(old, new, as_rows(new.label_space, texts, labels))


def compare_rows(old: Predictor, new: Predictor, rows: Sequence[TextRow]) -> Comparison:
    """`compare`, for rows that are parsed already."""
    space = new.label_space
    if old.label_space.kind != space.kind:
        raise InputError("one of these models gives one label a row, and the other several")
    numbered = {number: row for number, row in enumerate(space.own_rows(rows)) if row.text.strip()}
    if not numbered:
        raise InputError("there are no texts to compare the models on")
    truths = _fair_truths(old, new, numbered)
    if old.threshold and not new.threshold:
        warn("the old model has a threshold and the new one has none; run `metacl calibrate` on it")
    texts = [row.text for row in numbered.values()]
    before, after = (dict(zip(numbered, _decisions(m, texts), strict=True)) for m in (old, new))

    changed: list[dict[str, Any]] = []
    for number, row in numbered.items():
        if before[number] != after[number]:
            change: dict[str, Any] = {"row": number, "text": row.text}
            change |= {"old": space.answer(before[number]), "new": space.answer(after[number])}
            if number in truths:
                change["label"] = space.answer(row.labels)
                change["fixed"] = after[number] == row.labels
                change["broken"] = before[number] == row.labels
            changed.append(change)
    comparison = Comparison(len(numbered), changed)
    if not truths:
        return comparison

    def judged(decisions: dict[int, Labels]) -> Evaluation:
        answers, blank = [decisions[number] for number in truths], [""] * len(truths)
        return Evaluation.of_decisions(
            space, blank, [*truths.values()], answers, np.ones(len(blank))
        )

    old_result, new_result = judged(before), judged(after)
    fixed, broken = (sum(row.get(key, 0) for row in changed) for key in ("fixed", "broken"))
    return replace(
        comparison,
        labelled_rows=len(truths),
        old_accuracy=old_result.accuracy,
        new_accuracy=new_result.accuracy,
        difference=(fixed - broken) / len(truths),
        interval=paired_interval(fixed, broken, len(truths)),
        classes=_changes_by_class(old_result, new_result),
    )


def paired_interval(fixed: int, broken: int, rows: int) -> tuple[float, float]:
    """Wald's interval, after adding half a row to each of the four kinds of pair."""
    total = rows + 2
    centre = (fixed - broken) / total
    error = math.sqrt(fixed + broken + 1 - total * centre**2) / total
    margin = NormalDist().inv_cdf(0.975) * error
    return max(-1.0, centre - margin), min(1.0, centre + margin)


def _fair_truths(old: Predictor, new: Predictor, rows: dict[int, TextRow]) -> dict[int, Labels]:
    """The rows' labels, except where only one model was trained on a row, which would favour it."""
    truths = {n: row.labels for n, row in rows.items() if row.labels is not NOT_LABELLED}
    one_sided = training_texts(old) ^ training_texts(new)
    fair = {n: labels for n, labels in truths.items() if comparable(rows[n].text) not in one_sided}
    if truths and not fair:
        raise InputError("one of the models was trained on these rows; compare them on others")
    if left_out := len(truths) - len(fair):
        warn(f"the accuracy leaves out {left_out:,} row(s) that only one model was trained on")
    return fair


def _decisions(model: Predictor, texts: Sequence[str]) -> list[Any]:
    parts = replace(model, threshold=0.0).stream(texts)
    return [labels for part in parts for labels in part.decisions()]


def _changes_by_class(old: Evaluation, new: Evaluation) -> list[dict[str, Any]]:
    old_f1 = {each["label"]: each["f1"] for each in old.classes}
    changes = [
        {
            "label": each["label"],
            "old_f1": old_f1[each["label"]],
            "new_f1": each["f1"],
            "change": each["f1"] - old_f1[each["label"]],
            "rows": each["rows"],
        }
        for each in new.classes
        if each["rows"]
    ]
    return sorted(changes, key=lambda each: each["change"])
