"""How good a classifier's predictions are."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from statistics import NormalDist
from typing import Any

import numpy as np

from metacl.labels import Labels, LabelSpace

CONFIDENCE_BINS = 15
_CONFUSED_PAIRS, _MOST_MISTAKES = 10, 100
_Pair = tuple[set[Any], set[Any]]  # the outcomes that a row has, and those that were predicted


@dataclass(frozen=True)
class Evaluation:
    """Figures as fractions. None stands for "no class fits", and counts as one more class.

    Attributes:
        accuracy: with several labels, the share of rows whose whole list is right.
        ci95: half the width of the accuracy's 95% Wilson interval over the rows.
        macro_f1: the mean F1 of the classes that occur as a label or as a prediction.
        calibration_error: the mean gap between confidence and accuracy, over `reliability`.
        reliability: for each of 15 equal bins of confidence that has rows: its mean
            `confidence`, its `accuracy` and its `rows`. With several labels, it bins every
            label's probability from 0.05 up.
        classes: each `label`'s `precision`, `recall`, `f1` and `rows`, the worst first.
        confusions: the commonest errors: a `label`, what was `predicted`, and in how many `rows`.
        micro_f1: the F1 over all labels at once. With one label a row, it is the accuracy.
        mcc: Matthews' correlation; None unless every row has one label and one prediction.
        mistakes: the most confident errors, each with its `row` from 0, `label`, `predicted` and
            `confidence`, and its `text`.
        trained_rows: how many of the rows the model was fitted on.
        confused_with: for each `label` with errors, the `other` that it is most often swapped
            with, and in how many `rows`, either way.
    """

    accuracy: float
    ci95: float
    macro_f1: float
    calibration_error: float
    rows: int
    reliability: list[dict[str, Any]]
    classes: list[dict[str, Any]]
    confusions: list[dict[str, Any]]
    micro_f1: float | None = None
    mcc: float | None = None
    mistakes: list[dict[str, Any]] = field(default_factory=list)
    trained_rows: int = 0
    confused_with: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        space: LabelSpace,
        texts: Sequence[str],
        truths: Sequence[Labels],
        probabilities: Iterable[np.ndarray],
    ) -> "Evaluation":
        """From the texts' probabilities. They come in parts of [n, outcomes], to save memory."""
        decisions: list[Any] = []
        confidences, forecasts = [], []
        for part in probabilities:
            forecasts.append(space.forecasts(part, truths[len(decisions) :][: len(part)]))
            confidences.append(space.confidences(part))
            decisions += space.decide(part)
        chances, came_true = map(np.concatenate, zip(*forecasts, strict=True))
        result = cls.of_decisions(space, texts, truths, decisions, np.concatenate(confidences))
        return replace(result, **_calibration(chances, came_true))

    @classmethod
    def of_decisions(
        cls,
        space: LabelSpace,
        texts: Sequence[str],
        truths: Sequence[Labels],
        decisions: Sequence[Labels],
        confidences: np.ndarray,
    ) -> "Evaluation":
        """From each text's predicted labels, and the confidences [N] that those are right."""
        outcomes = (map(space.outcomes_in, labels) for labels in (truths, decisions))
        pairs = list(zip(*outcomes, strict=True))
        right = np.array([truth == decision for truth, decision in pairs])
        classes = _figures_by_class(pairs)
        hits = sum(len(truth & decision) for truth, decision in pairs)
        named = sum(len(truth) + len(decision) for truth, decision in pairs)
        wrong = sorted(np.flatnonzero(~right).tolist(), key=lambda row: -confidences[row])
        return cls(
            accuracy=float(right.mean()),
            ci95=_wilson_half_width(float(right.mean()), len(right)),
            macro_f1=sum(each["f1"] for each in classes) / max(1, len(classes)),
            rows=len(pairs),
            **_calibration(confidences, right),
            classes=sorted(classes, key=lambda each: each["f1"]),
            **_confusions(pairs),
            micro_f1=2 * hits / max(1, named),
            mcc=_matthews(pairs),
            mistakes=[
                {
                    "row": row,
                    "label": space.answer(truths[row]),
                    "predicted": space.answer(decisions[row]),
                    "confidence": float(confidences[row]),
                    "text": texts[row],
                }
                for row in wrong[:_MOST_MISTAKES]
            ],
        )


def _confusions(pairs: Sequence[_Pair]) -> dict[str, Any]:
    errors: Counter[tuple[Any, Any]] = Counter()
    for truth, decision in pairs:
        errors.update(product(sorted(truth - decision, key=str), sorted(decision - truth, key=str)))
    both_ways = errors + Counter({(other, label): rows for (label, other), rows in errors.items()})
    worst: dict[Any, dict[str, Any]] = {}
    for (label, other), rows in both_ways.most_common():
        worst.setdefault(label, {"label": label, "other": other, "rows": rows})
    commonest = [
        {"label": label, "predicted": predicted, "rows": rows}
        for (label, predicted), rows in errors.most_common(_CONFUSED_PAIRS)
    ]
    return {"confusions": commonest, "confused_with": list(worst.values())}


def _calibration(confidence: np.ndarray, right: np.ndarray) -> dict[str, Any]:
    bins = np.minimum(confidence * CONFIDENCE_BINS, CONFIDENCE_BINS - 1).astype(int)
    reliability = [
        {
            "confidence": float(confidence[inside].mean()),
            "accuracy": float(right[inside].mean()),
            "rows": int(inside.sum()),
        }
        for inside in (bins == number for number in np.unique(bins))
    ]
    gaps = sum(abs(b["confidence"] - b["accuracy"]) * b["rows"] for b in reliability)
    return {"reliability": reliability, "calibration_error": gaps / max(1, len(right))}


def _figures_by_class(pairs: Sequence[_Pair]) -> list[dict[str, Any]]:
    rows = Counter(label for truth, _ in pairs for label in sorted(truth, key=str))
    predicted = Counter(label for _, answer in pairs for label in sorted(answer, key=str))
    right = Counter(label for truth, answer in pairs for label in truth & answer)
    return [
        {
            "label": label,
            "precision": right[label] / max(1, predicted[label]),
            "recall": right[label] / max(1, rows[label]),
            "f1": 2 * right[label] / (predicted[label] + rows[label]),
            "rows": rows[label],
        }
        for label in rows | predicted
    ]


def _matthews(pairs: Sequence[_Pair]) -> float | None:
    if any(len(truth) != 1 or len(decision) != 1 for truth, decision in pairs):
        return None
    actual = Counter(label for (label,), _ in pairs)
    predicted = Counter(label for _, (label,) in pairs)
    count, right = len(pairs), sum(truth == decision for truth, decision in pairs)
    by_chance = sum(actual[label] * predicted[label] for label in actual)
    spreads = [count**2 - sum(n**2 for n in sizes.values()) for sizes in (actual, predicted)]
    return (right * count - by_chance) / math.sqrt(math.prod(spreads)) if all(spreads) else 0.0


def _wilson_half_width(accuracy: float, rows: int) -> float:
    z = NormalDist().inv_cdf(0.975)
    return z * math.sqrt(rows * accuracy * (1 - accuracy) + z**2 / 4) / (rows + z**2)
