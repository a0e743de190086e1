"""How good a classifier's predictions are."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import Any

import numpy as np

from metacl.prediction.labels import LabelSpace, classes_in

CONFIDENCE_BINS = 15
_CONFUSED_PAIRS, _MOST_MISTAKES = 10, 100
_ACCURACIES = 0.8, 0.9, 0.95, 0.99
# With several labels, most of a row's probabilities are correctly near 0. Counting them would hide
# any calibration error.
_LEAST_JUDGED_PROBABILITY = 0.05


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
        mcc: Matthews' correlation; None with several labels.
        coverage: for some levels of `accuracy`, the largest `share` of all rows that can be given a
            class at that accuracy, and the confidence `threshold` that selects them.
        mistakes: the most confident errors, each with its `row` from 0, `label`, `predicted` and
            `confidence`, and its `text` if that is known.
        trained_rows: how many of the rows the model was fitted on.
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
    coverage: list[dict[str, Any]] = field(default_factory=list)
    mistakes: list[dict[str, Any]] = field(default_factory=list)
    trained_rows: int = 0

    @classmethod
    def of(
        cls, truths: Sequence[Any], predictions: Sequence[Any], confidences: Sequence[float]
    ) -> "Evaluation":
        """Each truth and prediction is a label, None, or a list of labels."""
        multi_label = any(isinstance(truth, list | tuple) for truth in truths)
        pairs = list(zip(truths, predictions, strict=True))
        sets = [(set(a), set(b)) if multi_label else ({a}, {b}) for a, b in pairs]
        right, confidence = np.array([a == b for a, b in sets]), np.array(confidences)
        classes = _figures_by_class(sets)
        errors = Counter(
            (label, predicted)
            for a, b in sets
            for label in sorted(a - b, key=str)
            for predicted in sorted(b - a, key=str)
        )
        answered = np.array([bool(classes_in(prediction)) for prediction in predictions])
        wrong = sorted(np.flatnonzero(~right).tolist(), key=lambda row: -confidence[row])
        hits, labels = (sum(len(a & b) for a, b in sets), sum(len(a) + len(b) for a, b in sets))
        return cls(
            accuracy=float(right.mean()),
            ci95=_wilson_half_width(float(right.mean()), len(right)),
            macro_f1=sum(each["f1"] for each in classes) / max(1, len(classes)),
            rows=len(pairs),
            **_calibration(confidence, right),
            classes=sorted(classes, key=lambda each: each["f1"]),
            confusions=[
                {"label": a, "predicted": b, "rows": rows}
                for (a, b), rows in errors.most_common(_CONFUSED_PAIRS)
            ],
            micro_f1=2 * hits / max(1, labels),
            mcc=None if multi_label else _matthews(truths, predictions),
            coverage=_coverage(confidence[answered], right[answered], len(pairs)),
            mistakes=[
                {"row": row, "label": truths[row], "predicted": predictions[row]}
                | {"confidence": float(confidence[row])}
                for row in wrong[:_MOST_MISTAKES]
            ],
        )

    @classmethod
    def of_probabilities(
        cls,
        label_space: LabelSpace,
        texts: Sequence[str],
        truths: Sequence[Any],
        probabilities: np.ndarray,
    ) -> "Evaluation":
        """From a model's probabilities [N, outcomes] for the texts."""
        answers, confidences = label_space.decide(probabilities), label_space.confidences
        result = cls.of(truths, answers, confidences(probabilities).tolist()).with_texts(texts)
        if not label_space.multi_label:
            return result
        known = set(label_space.classes)
        has_label = label_space.indicators([list(known.intersection(each)) for each in truths])
        judged = probabilities >= _LEAST_JUDGED_PROBABILITY
        return replace(result, **_calibration(probabilities[judged], has_label[judged]))

    def with_texts(self, texts: Sequence[str]) -> "Evaluation":
        mistakes = [each | {"text": texts[each["row"]]} for each in self.mistakes]
        return replace(self, mistakes=mistakes)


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


def _coverage(confidence: np.ndarray, right: np.ndarray, rows: int) -> list[dict[str, Any]]:
    order = np.argsort(-confidence, kind="stable")
    confidence, counts = confidence[order], np.arange(1, len(order) + 1)
    # A threshold cannot separate two rows of equal confidence.
    can_stop = np.diff(confidence, append=-1) < 0
    accuracies, found = right[order].cumsum() / counts, []
    for wanted in _ACCURACIES:
        handled = int(counts[can_stop & (accuracies >= wanted)].max(initial=0))
        threshold = float(confidence[handled - 1]) if handled else None
        found.append({"accuracy": wanted, "share": handled / rows, "threshold": threshold})
    return found


def _figures_by_class(sets: Sequence[tuple[set[Any], set[Any]]]) -> list[dict[str, Any]]:
    rows = Counter(label for truth, _ in sets for label in sorted(truth, key=str))
    predicted = Counter(label for _, answer in sets for label in sorted(answer, key=str))
    right = Counter(label for truth, answer in sets for label in truth & answer)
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


def _matthews(truths: Sequence[Any], predictions: Sequence[Any]) -> float:
    count, actual, predicted = len(truths), Counter(truths), Counter(predictions)
    right = sum(a == b for a, b in zip(truths, predictions, strict=True))
    by_chance = sum(actual[label] * predicted[label] for label in actual)
    spreads = [count**2 - sum(n**2 for n in sizes.values()) for sizes in (actual, predicted)]
    return (right * count - by_chance) / math.sqrt(math.prod(spreads)) if all(spreads) else 0.0


def _wilson_half_width(accuracy: float, rows: int) -> float:
    z = NormalDist().inv_cdf(0.975)
    return z * math.sqrt(rows * accuracy * (1 - accuracy) + z**2 / 4) / (rows + z**2)
