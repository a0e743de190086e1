"""A model's answers for some texts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from metacl.prediction.arrays import highest_columns
from metacl.prediction.labels import LabelSpace


@dataclass(frozen=True, eq=False)
class Prediction:
    """One row for each text, in the order given.

    Attributes:
        probabilities: [N, C] in the order of the label space's classes.
        best_scores: [N] the head's highest score. It says how well a text fits any class, which
            the probabilities do not, since they are shares among the classes.
        embeddings: [N, D]
        is_empty: [N] whether a text was empty. All classes are then as likely.
        was_cut: [N] whether a text was past the embedder's length limit.
    """

    label_space: LabelSpace
    probabilities: np.ndarray
    best_scores: np.ndarray
    embeddings: np.ndarray
    is_empty: np.ndarray
    was_cut: np.ndarray

    def __len__(self) -> int:
        return len(self.probabilities)

    @property
    def confidences(self) -> np.ndarray:
        """[N] the probability of each text's likeliest class."""
        return self.probabilities.max(1)

    def labels(self, threshold: float | None = None) -> list[Any]:
        """Each text's answer; None for an empty text, or for a confidence below `threshold`."""
        unanswered = (self.is_empty | (self.confidences < (threshold or 0))).tolist()
        answers = self.label_space.decide(self.probabilities)
        return [None if none else label for label, none in zip(answers, unanswered, strict=True)]

    def top_k(self, k: int) -> list[list[tuple[Any, float]]]:
        """For each text, its k likeliest (label, probability)."""
        columns = highest_columns(self.probabilities, k)
        chances = np.take_along_axis(self.probabilities, columns, axis=1)
        classes = self.label_space.classes
        return [
            [(classes[column], chance) for column, chance in pairs]
            for pairs in map(zip, columns.tolist(), chances.tolist())
        ]
