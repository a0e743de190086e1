"""Any number of labels a row: each class has a probability of its own."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from metacl.labels.rows import NONE_OF_THESE, NOT_LABELLED, Labels, NotLabelled
from metacl.labels.space import LabelSpace
from metacl.numerics import Array, log_odds, sigmoid

SEPARATOR = ";"
_USUAL_THRESHOLD = 0.5
# Most of a row's probabilities are correctly near 0. Counting them would hide any calibration
# error.
_LEAST_JUDGED_PROBABILITY = 0.05


class SeveralLabels(LabelSpace):
    """An answer is the list of the classes that reach the threshold, which may be empty."""

    kind, activation = "several-labels", "sigmoid"
    other_separators = ",#|"  # as in Google Forms, doccano and MovieLens
    outlives_its_classes = True

    @property
    def options(self) -> dict[str, Any]:
        return super().options | {"multi_label": True}

    @property
    def accepts_none(self) -> bool:
        return True

    def names_in(self, value: Any) -> list[Any]:
        if isinstance(value, str):
            return [name.strip() for name in value.split(SEPARATOR)]
        return list(value) if isinstance(value, Iterable) else [value]

    def blank_means(self, has_none_marks: bool) -> Labels | NotLabelled:
        return NOT_LABELLED if has_none_marks and not self.means_none("") else NONE_OF_THESE

    def in_order(self, classes: Sequence[Any]) -> Self:
        """An indicator matrix has the user's order of the classes, so that is kept."""
        names_all = set(classes) == set(self.classes)
        return replace(self, column_order=tuple(classes)) if names_all else self

    def probabilities(self, logits: Array) -> Array:
        return sigmoid(logits)

    def logits(self, probabilities: np.ndarray) -> np.ndarray:
        # A probability that was rounded to 1 had log odds of at least this.
        return log_odds(probabilities).clip(max=37)

    def probabilities_of_nothing(self) -> np.ndarray:
        return np.zeros(len(self))

    def decide(
        self, probabilities: np.ndarray, threshold: float | None = None
    ) -> list[Labels | NotLabelled]:
        """The classes that reach `threshold`; None or 0 means a half."""
        return [
            tuple(self.classes[column] for column in np.flatnonzero(row))
            for row in probabilities >= (threshold or _USUAL_THRESHOLD)
        ]

    def answer(self, labels: Labels | NotLabelled) -> Any:
        return [] if labels is NOT_LABELLED else list(labels)

    def confidences(self, probabilities: np.ndarray, threshold: float | None = None) -> np.ndarray:
        return _joint(probabilities, probabilities >= (threshold or _USUAL_THRESHOLD))

    def chances_of(self, probabilities: np.ndarray, rows: Sequence[Labels]) -> np.ndarray:
        return _joint(probabilities, self.indicators(rows) > 0)

    def margins(self, probabilities: np.ndarray) -> np.ndarray:
        return np.abs(log_odds(probabilities)).min(1)

    def ranking_columns(self, top_k: int) -> dict[int, tuple[str, str]]:
        names = [f"likeliest_{rank + 1}" for rank in range(top_k if top_k > 1 else 0)]
        return {rank: (name, f"{name}_probability") for rank, name in enumerate(names)}

    def outcomes_in(self, labels: Labels) -> set[Any]:
        return set(labels)

    def forecasts(
        self, probabilities: np.ndarray, truths: Sequence[Labels]
    ) -> tuple[np.ndarray, np.ndarray]:
        known = set(self.classes)
        has_label = self.indicators([known.intersection(labels) for labels in truths]) > 0
        judged = probabilities >= _LEAST_JUDGED_PROBABILITY
        return probabilities[judged], has_label[judged]


def _joint(probabilities: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """[N] the probability that exactly the `chosen` labels [N, C] hold."""
    return np.where(chosen, probabilities, 1 - probabilities).prod(1)
