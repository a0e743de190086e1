"""How good a classifier's predictions are."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

CONFIDENCE_BINS = 15
_CONFUSED_PAIRS = 10


@dataclass(frozen=True)
class Evaluation:
    """Figures as fractions.

    Attributes:
        ci95: half the width of the accuracy's 95% Wilson interval over the rows.
        macro_f1: the mean F1 of the classes that occur as a label or as a prediction.
        calibration_error: the mean gap between confidence and accuracy, over `reliability`.
        reliability: for each of 15 equal bins of confidence that has rows: its mean
            `confidence`, its `accuracy` and its `rows`.
        classes: each `label`'s `precision`, `recall`, `f1` and `rows`, the worst first.
        confusions: the commonest errors: a `label`, what was `predicted`, and in how many `rows`.
    """

    accuracy: float
    ci95: float
    macro_f1: float
    calibration_error: float
    rows: int
    reliability: list[dict[str, Any]]
    classes: list[dict[str, Any]]
    confusions: list[dict[str, Any]]

    @classmethod
    def of(
        cls, truths: Sequence[Any], predictions: Sequence[Any], confidences: Sequence[float]
    ) -> "Evaluation":
        pairs = list(zip(truths, predictions, strict=True))
        right, confidence = np.array([a == b for a, b in pairs]), np.array(confidences)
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

        classes = _figures_by_class(truths, predictions)
        errors = Counter(pair for pair in pairs if pair[0] != pair[1]).most_common(_CONFUSED_PAIRS)
        return cls(
            accuracy=float(right.mean()),
            ci95=_wilson_half_width(float(right.mean()), len(right)),
            macro_f1=sum(each["f1"] for each in classes) / len(classes),
            calibration_error=gaps / len(pairs),
            rows=len(pairs),
            reliability=reliability,
            classes=sorted(classes, key=lambda each: each["f1"]),
            confusions=[{"label": a, "predicted": b, "rows": rows} for (a, b), rows in errors],
        )


def _figures_by_class(truths: Sequence[Any], predictions: Sequence[Any]) -> list[dict[str, Any]]:
    rows, predicted = Counter(truths), Counter(predictions)
    right = Counter(a for a, b in zip(truths, predictions, strict=True) if a == b)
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


def _wilson_half_width(accuracy: float, rows: int) -> float:
    z = NormalDist().inv_cdf(0.975)
    return z * math.sqrt(rows * accuracy * (1 - accuracy) + z**2 / 4) / (rows + z**2)
